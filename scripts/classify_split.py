from warpmix.pipeline.job import Job
from warpmix.settings.classification import Classification
from warpmix.settings.images import ImageSettings
from warpmix.warp.learning.evaluation import classify_split


def run(job: Job) -> None:
    classification = Classification.parse(job.settings["classification"])
    split = int(job.wildcards.part) - 1
    settings = ImageSettings.among(job.settings)
    job.write(classify_split(job.read("images")["images"], split, classification, settings))
