from warpmix.io.read.cube_maps import read_map
from warpmix.mixture.samples.labelling import preprocess_sample
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    cube = job.read("cube")["cube"]
    mask = job.settings["mask"] and read_map(job.settings["mask"], cube.shape)
    job.write(preprocess_sample(cube, job.wildcards.sample, job.read("pool"), job.read("state"), mask))
