from warpmix.io.export.analyses import export_endmembers
from warpmix.io.read.spectra import unmixing_with_spectra
from warpmix.mixture.unmix.unmixing import unmix_cube
from warpmix.pipeline.job import Job
from warpmix.settings.study import Unmixing


def run(job: Job) -> None:
    settings = unmixing_with_spectra(Unmixing.parse(job.settings["unmixing"]))
    unmixing = unmix_cube(job.read("preprocessed"), settings, job.settings["seed"])
    job.write(unmixing.drop_dims(["y", "x"]).drop_vars(["mean_abundance", "lack_of_fit"]))
    export_endmembers(unmixing, job.output.result.with_name("exports"))
