from warpmix.pipeline.groups import map_classes
from warpmix.pipeline.job import Job
from warpmix.settings.images import Matching
from warpmix.warp.template.direct_mean import compute_direct_mean


def run(job: Job) -> None:
    matching = Matching.parse(job.settings["matching"])
    job.write(map_classes(job, lambda images: compute_direct_mean(images, matching)))
