from warpmix.pipeline.groups import map_classes
from warpmix.pipeline.job import Job
from warpmix.settings.images import ImageSettings
from warpmix.warp.template.direct_mean import compute_direct_mean


def run(job: Job) -> None:
    settings = ImageSettings.among(job.settings)
    job.write(map_classes(job, lambda images: compute_direct_mean(images, settings)))
