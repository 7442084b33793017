from warpmix.pipeline.job import Job
from warpmix.io.export.segmentation import export_segmentation

with Job(snakemake) as job:
    export_segmentation(job.read("segmentation"), job.output.folder)
