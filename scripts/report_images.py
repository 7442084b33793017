from warpmix.pipeline.job import Job
from warpmix.plots.pages.images.report import write_image_report


def run(job: Job) -> None:
    results = {stage: job.read(stage) for stage in job.input}
    write_image_report(job.name, results, job.settings, job.folder)
