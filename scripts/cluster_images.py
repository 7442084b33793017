from warpmix.pipeline.groups import map_classes
from warpmix.pipeline.job import Job
from warpmix.settings.images import ImageSettings
from warpmix.warp.learning.clustering import cluster_images


def run(job: Job) -> None:
    settings = ImageSettings.among(job.settings)
    job.write(map_classes(job, lambda images: cluster_images(images, job.settings["n_clusters"], settings)))
