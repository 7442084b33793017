from importlib import import_module

from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    import_module(f"warpmix.experiments.{job.wildcards.experiment}").run(job.output.captions.parent)
