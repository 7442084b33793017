from warpmix.mixture.select.stage import select_classes
from warpmix.pipeline.job import Job
from warpmix.settings.cubes import CubeSettings


def run(job: Job) -> None:
    job.write(select_classes(job.read("features"), CubeSettings.parse(job.settings), job.read_all("blocks")))
