import json
from pathlib import Path

from warpmix.pipeline.job import Job
from warpmix.plots.pages.index import write_index


def run(job: Job) -> None:
    files = list(map(Path, job.input["summaries"]))
    files += [files[0].parents[1] / name / "summary.json" for name in job.params.other_summaries]
    summaries = [json.loads(file.read_bytes()) | {"name": file.parent.name} for file in files]
    write_index(summaries, [Path(file).parent for file in job.input["galleries"]], job.output.page)
