from pathlib import Path

from warpmix.experiments import varnish
from warpmix.pipeline.job import Job

with Job(snakemake) as job:
    segmentations = {Path(file).parent.name: job.open(file) for file in job.input.segmentations}
    varnish.run(Path(job.output.folder), segmentations)
