from warpmix.io.export.analyses import export_particles
from warpmix.mixture.describe.particles import measure_particles
from warpmix.pipeline.job import Job
from warpmix.settings.study import Particles


def run(job: Job) -> None:
    particles = measure_particles(job.read("segmentation"), Particles.parse(job.settings["particles"]))
    job.write(particles)
    export_particles(particles, job.output.result.with_name("exports"))
