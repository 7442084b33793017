from importlib import import_module
from pathlib import Path

from warpmix.pipeline.job import Job

with Job(snakemake) as job:
    import_module(f"warpmix.experiments.{job.wildcards.experiment}").run(Path(job.output.folder))
