import json
from pathlib import Path

from warpmix.io.read.images import read_images
from warpmix.pipeline.groups import pixels_by_class
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    leave_out = tuple(Path(job.settings["images"], name) for name in job.params.leave_out)
    images = read_images(job.settings["images"], leave_out=leave_out, **job.settings_without("images"))
    job.write(images.to_dataset().assign_attrs(title="The images, as read"))
    job.output.classes.write_text(json.dumps(pixels_by_class(images)))
