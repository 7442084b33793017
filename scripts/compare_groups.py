from warpmix.io.export.measurements import export_comparison
from warpmix.pipeline.comparisons import compare_as_set
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    template = job.read("template")
    comparison = compare_as_set(template, job.read("images")["images"], job.settings)
    job.write(comparison)
    export_comparison(comparison, template, job.folder / "exports" / "comparison")
