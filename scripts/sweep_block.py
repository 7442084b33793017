from warpmix.mixture.select.sweep import sweep_block
from warpmix.pipeline.job import Job
from warpmix.settings.cubes import Sweep


def run(job: Job) -> None:
    ks = range(int(job.wildcards.first), int(job.wildcards.last) + 1)
    job.write(sweep_block(job.read("features"), ks, Sweep.parse(job.settings["sweep"]), job.settings["seed"]))
