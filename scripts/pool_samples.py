from pathlib import Path

from warpmix.mixture.samples.pooling import pool_excerpts
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    excerpts = {Path(file).parent.name: job.open(file) for file in job.input["excerpts"]}
    job.write(pool_excerpts(excerpts, **job.settings))
