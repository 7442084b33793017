from warpmix.pipeline.job import Job
from warpmix.plots.pages.cubes.samples import write_samples_report


def run(job: Job) -> None:
    results = {name: job.read(name) for name in job.input if name != "segmentations"}
    write_samples_report(job.name, results, job.read_each("segmentations"), job.settings, job.folder)
