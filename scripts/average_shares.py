from warpmix.pipeline.groups import class_of, map_classes
from warpmix.pipeline.job import Job
from warpmix.settings.images import ImageSettings
from warpmix.warp.template.shared_rounds import average_shares, joined_shares


def run(job: Job) -> None:
    settings = ImageSettings.among(job.settings)
    last = job.read("last")
    shares = joined_shares(job.read_all("shares"))
    job.write(
        map_classes(job, lambda images: average_shares(images, class_of(last, images), shares, settings))
    )
