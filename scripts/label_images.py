from warpmix.io.export.image_tables import export_image_table
from warpmix.io.read.images import read_images
from warpmix.pipeline.job import Job
from warpmix.settings.images import ImageSettings
from warpmix.warp.learning.evaluation import label_images


def run(job: Job) -> None:
    images = job.read("images")["images"]
    others = read_images(job.settings["apply_to"], variable=job.settings["variable"], like=images)
    predictions = label_images(images, others, ImageSettings.among(job.settings))
    job.write(predictions)
    export_image_table(predictions, job.output.table)
