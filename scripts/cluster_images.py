from warpmix.pipeline.groups import map_classes
from warpmix.pipeline.job import Job
from warpmix.settings.images import Matching, Template
from warpmix.warp.learning.clustering import cluster_images


def run(job: Job) -> None:
    matching, template = Matching.parse(job.settings["matching"]), Template.parse(job.settings["template"])
    n_clusters, seed = job.settings["n_clusters"], job.settings["seed"]
    job.write(map_classes(job, lambda images: cluster_images(images, n_clusters, matching, template, seed)))
