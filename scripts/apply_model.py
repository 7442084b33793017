from warpmix.io.export.segmentation import export_segmentation
from warpmix.io.read.cubes import read_cube
from warpmix.mixture.segmentation import label_cube
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    labelled = label_cube(job.read("segmentation"), read_cube(job.params.cube, **job.settings))
    job.write(labelled)
    export_segmentation(labelled, job.output.result.with_name("exports"))
