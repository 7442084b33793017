from warpmix.mixture.select.selection import select_model
from warpmix.pipeline.job import Job
from warpmix.settings.cubes import CubeSettings


def run(job: Job) -> None:
    settings = CubeSettings.parse(job.settings)
    features, blocks = job.read("features"), job.read_all("blocks")
    job.write(select_model(features, blocks, settings.n_classes, settings.sweep, settings.selection))
