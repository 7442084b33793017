from warpmix.io.read.cubes import read_cube
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    cube = read_cube(job.params.cube, **job.settings)
    job.write(cube.to_dataset().assign_attrs(title="The sample, as read"))
