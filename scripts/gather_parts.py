from warpmix.pipeline.groups import gather
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    if len(job.input["parts"]) == 1:
        job.copy(job.input["parts"][0])
    else:
        job.write(gather(job.read_all("parts")))
