from warpmix.pipeline.job import Job
from warpmix.mixture.reduce.features import reduce_cube
from warpmix.settings.cubes import Reduction

with Job(snakemake) as job:
    reduction = Reduction.parse(job.settings["reduction"])
    job.write(reduce_cube(job.read("preprocessed"), reduction, job.settings["seed"]))
