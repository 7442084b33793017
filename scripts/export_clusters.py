from warpmix.io.export.image_tables import export_image_table
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    export_image_table(job.read("clusters"), job.output.table)
