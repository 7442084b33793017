from warpmix.io.read.cube_maps import read_map
from warpmix.mixture.describe.interpretation import describe_classes
from warpmix.pipeline.job import Job
from warpmix.settings.study import ClassEdits


def run(job: Job) -> None:
    cube = job.read("cube")["cube"]
    reference = job.settings["reference"] and read_map(job.settings["reference"], cube.shape)
    edits = ClassEdits.parse(job.settings_without("reference"))
    job.write(describe_classes(cube, job.read("preprocessed"), job.read("selection"), reference, edits))
