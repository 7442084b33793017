from warpmix.io.read.image_sets.atlases import read_atlas
from warpmix.pipeline.groups import map_classes
from warpmix.pipeline.job import Job
from warpmix.settings.images import ImageSettings
from warpmix.warp.morphometry.atlases import register_to


def run(job: Job) -> None:
    ndim = 3 if "z" in job.read("images").dims else 2
    atlas = read_atlas(job.input.get("atlas", job.settings["atlas"]), ndim, job.settings["max_side"])
    job.write(map_classes(job, lambda images: register_to(images, atlas, ImageSettings.among(job.settings))))
