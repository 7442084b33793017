from warpmix.io.read.annotations import read_annotations
from warpmix.io.read.cube_maps import read_map
from warpmix.mixture.samples.excerpts import take_excerpt
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    cube = job.read("cube")["cube"]
    mask = job.settings["mask"] and read_map(job.settings["mask"], cube.shape)
    annotations = job.settings["annotations"] and read_annotations(job.settings["annotations"], cube)
    job.write(take_excerpt(cube, job.params.n_samples, mask, annotations))
