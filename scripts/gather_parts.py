from warpmix.pipeline.groups import gather
from warpmix.pipeline.job import Job

with Job(snakemake) as job:
    job.write(gather(job.read_all("parts")))
