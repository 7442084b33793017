from warpmix.pipeline.groups import gather
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    parts = job.read_all("parts")
    job.write(gather(parts) if len(parts) > 1 else parts[0])
