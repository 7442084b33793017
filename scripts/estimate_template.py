from warpmix.pipeline.groups import class_of, map_classes
from warpmix.pipeline.job import Job
from warpmix.settings.images import ImageSettings
from warpmix.warp.template.refinement import estimate_template


def run(job: Job) -> None:
    settings = ImageSettings.among(job.settings)
    starts = job.read("start")
    job.write(map_classes(job, lambda images: estimate_template(images, class_of(starts, images), settings)))
