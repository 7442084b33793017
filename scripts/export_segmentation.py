from warpmix.io.export.segmentation import export_segmentation
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    export_segmentation(job.read("segmentation"), job.folder / "exports")
