from warpmix.pipeline.job import Job
from warpmix.plots.pages.cubes.samples import write_samples_report


def run(job: Job) -> None:
    results = {name: job.read(name) for name, files in job.input.items() if not isinstance(files, list)}
    images = job.read_each("band_images") if "band_images" in job.input else None
    write_samples_report(job.name, results, job.read_each("segmentations"), job.settings, job.folder, images)
