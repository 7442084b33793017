import xarray as xr

from warpmix.io.read.annotations import read_annotations
from warpmix.pipeline.job import Job


def run(job: Job) -> None:
    annotations = read_annotations(job.settings["annotations"], job.read("cube")["cube"])
    job.write(xr.Dataset({"annotations": annotations.to_variable()}, attrs={"title": "Annotated pixels"}))
