from pathlib import Path

from warpmix.experiments import varnish
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    segmentations = {Path(file).parent.name: job.open(file) for file in job.input["segmentations"]}
    varnish.run(job.output.captions.parent, segmentations)
