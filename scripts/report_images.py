from pathlib import Path

from warpmix.pipeline.job import Job
from warpmix.plots.pages.image_report import write_image_report

with Job(snakemake) as job:
    results = {stage: job.read(stage) for stage in job.input.keys()}  # noqa: SIM118
    write_image_report(job.name, results, job.settings, Path(job.output.page).parent)
