import shutil

from warpmix.pipeline.job import Job

with Job(snakemake) as job:
    if len(job.input.parts) == 1:  # The usual case need not wait for xarray to load.
        shutil.copyfile(job.input.parts[0], job.output.result)
    else:
        from warpmix.pipeline.groups import gather

        job.write(gather(job.read_all("parts")))
