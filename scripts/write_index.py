import json
from pathlib import Path

from warpmix.pipeline.job import Job
from warpmix.plots.pages.index import write_index

with Job(snakemake) as job:
    # Data sets that other configs or commands put in the same folder stay listed, after this config's.
    files = dict.fromkeys(
        [*map(Path, job.input.summaries), *sorted(Path(job.output.page).parent.glob("*/summary.json"))]
    )
    summaries = [json.loads(file.read_text(encoding="utf-8")) for file in files]
    write_index(summaries, job.input.galleries, job.output.page)
