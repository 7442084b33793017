from warpmix.mixture.reduce.features import reduce_cube
from warpmix.pipeline.job import Job
from warpmix.settings.cubes import Reduction


def run(job: Job) -> None:
    reduction = Reduction.parse(job.settings["reduction"])
    job.write(reduce_cube(job.read("preprocessed"), reduction, job.settings["seed"]))
