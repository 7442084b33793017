from warpmix.io.export.analyses import export_band_images
from warpmix.mixture.describe.band_images import integrate_bands
from warpmix.pipeline.job import Job
from warpmix.settings.study import StudySettings


def run(job: Job) -> None:
    images = integrate_bands(job.read("preprocessed"), StudySettings.parse(job.settings).band_images)
    job.write(images)
    export_band_images(images, job.output.result.with_name("exports"))
