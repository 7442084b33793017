from warpmix.pipeline.job import Job
from warpmix.io.tables import write_table
from warpmix.warp.scores import summarise_splits

with Job(snakemake) as job:
    summary = summarise_splits(job.read_all("splits"))
    job.write(summary)
    write_table(summary[["error", "error_sd"]].round(6).to_dataframe().reset_index(), job.output.table)
