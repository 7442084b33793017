from warpmix.pipeline.groups import class_of, map_classes
from warpmix.pipeline.job import Job
from warpmix.settings.images import Matching, Template
from warpmix.warp.template.refinement import estimate_template


def run(job: Job) -> None:
    matching, template = Matching.parse(job.settings["matching"]), Template.parse(job.settings["template"])
    starts = job.read("start")
    job.write(
        map_classes(
            job, lambda images: estimate_template(images, class_of(starts, images), matching, template)
        )
    )
