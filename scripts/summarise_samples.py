from warpmix.io.export.samples import export_samples
from warpmix.mixture.samples.summary import summarise_samples, with_analyses
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    analyses = {name: job.read_each(name) for name in job.input if name != "segmentations"}
    study = with_analyses(summarise_samples(job.read_each("segmentations")), analyses)
    job.write(study)
    export_samples(study, job.output.result.with_name("exports"))
