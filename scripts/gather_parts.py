from warpmix.pipeline.job import Job
from warpmix.pipeline.groups import gather

with Job(snakemake) as job:
    job.write(gather(job.read_all("parts")))
