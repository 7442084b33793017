from warpmix.io.export.segmentation import export_segmentation
from warpmix.io.read.cubes import read_cube
from warpmix.mixture.segmentation import apply_model
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    labelled = apply_model(job.read("segmentation"), read_cube(job.params.cube, **job.settings))
    job.write(labelled)
    export_segmentation(labelled, job.output.result.with_name("exports"))
