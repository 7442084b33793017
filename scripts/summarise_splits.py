from warpmix.io.export.csv_table import write_table
from warpmix.pipeline.job import Job
from warpmix.warp.learning.scores import confused_images, summarise_splits


def run(job: Job) -> None:
    summary = summarise_splits(job.read_all("splits"))
    job.write(summary)
    write_table(summary[["error", "error_sd"]].round(6).to_dataframe().reset_index(), job.output.table)
    write_table(confused_images(summary), job.output.confused)
