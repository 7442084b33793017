from warpmix.io.export.segmentation import export_segmentation
from warpmix.io.read.cube_maps import read_map
from warpmix.mixture.samples.labelling import label_sample
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    cube = job.read("cube")["cube"]
    reference = job.settings["reference"] and read_map(job.settings["reference"], cube.shape)
    segmentation = label_sample(cube, job.read("preprocessed"), job.read("model"), reference)
    job.write(segmentation)
    export_segmentation(segmentation, job.output.result.with_name("exports"))
