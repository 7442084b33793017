from warpmix.pipeline.job import Job
from warpmix.settings.images import Simulation
from warpmix.warp.simulation import simulate


def run(job: Job) -> None:
    simulation = Simulation.parse(job.settings["simulate"])
    job.write(simulate(job.read("images")["images"], simulation, job.settings["seed"]))
