from pathlib import Path

from warpmix.pipeline.job import Job
from warpmix.plots.pages.cubes.report import write_cube_report


def run(job: Job) -> None:
    results = {f"applied/{Path(file).parent.name}": job.open(file) for file in job.input["others"]}
    results |= {name: job.read(name) for name in job.input if name != "others"}
    write_cube_report(job.name, results, job.settings, job.folder)
