import json
from pathlib import Path

from warpmix.pipeline.job import Job
from warpmix.io.read.images import read_images
from warpmix.pipeline.groups import pixels_by_class

with Job(snakemake) as job:
    images = read_images(job.settings["images"], **job.settings_without("images"))
    job.write(images.to_dataset().assign_attrs(title="The images, as read"))
    Path(job.output.classes).write_text(json.dumps(pixels_by_class(images)))
