from warpmix.io.export.image_tables import export_image_table
from warpmix.io.read.images import read_images
from warpmix.pipeline.job import Job
from warpmix.settings.images import ImageSettings
from warpmix.warp.learning.evaluation import label_images


def run(job: Job) -> None:
    images = job.read("images")["images"]
    reading = {key: job.settings[key] for key in ("variable", "pixel_size")}
    others = read_images(job.settings["apply_to"], like=images, **reading)
    predictions = label_images(images, others, ImageSettings.among(job.settings))
    job.write(predictions)
    export_image_table(predictions, job.output.table)
