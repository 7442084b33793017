from warpmix.pipeline.job import Job
from warpmix.io.export.image_tables import export_image_table

with Job(snakemake) as job:
    export_image_table(job.read("clusters"), job.output.table)
