from warpmix.io.export.analyses import export_unmixing
from warpmix.mixture.unmix.unmixing import apply_unmixing
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    unmixing = apply_unmixing(job.read("preprocessed"), job.read("model"))
    job.write(unmixing)
    export_unmixing(unmixing, job.output.result.with_name("exports"))
