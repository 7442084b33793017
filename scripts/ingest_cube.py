from warpmix.pipeline.job import Job
from warpmix.io.read.cubes import read_cube

with Job(snakemake) as job:
    cube = read_cube(job.settings["cube"], **job.settings_without("cube"))
    job.write(cube.to_dataset().assign_attrs(title="The cube, as read"))
