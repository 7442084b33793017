from warpmix.annotations import Annotations
from warpmix.mixture.select.stage import select_classes
from warpmix.pipeline.job import Job
from warpmix.settings.cubes import CubeSettings


def run(job: Job) -> None:
    settings = CubeSettings.parse(job.settings)
    annotations = None
    if job.input.get("annotations"):
        annotations = Annotations.from_variable(job.read("annotations")["annotations"])
    job.write(select_classes(job.read("features"), settings, job.read_all("blocks"), annotations))
