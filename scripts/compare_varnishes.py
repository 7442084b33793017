from pathlib import Path

from warpmix.pipeline.job import Job
from warpmix.experiments import varnish

with Job(snakemake) as job:
    segmentations = {Path(file).parent.name: job.open(file) for file in job.input.segmentations}
    varnish.run(Path(job.output.folder), segmentations)
