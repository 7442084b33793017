from warpmix.io.export.analyses import export_identification
from warpmix.io.read.spectra import read_spectra
from warpmix.mixture.describe.identification import identify_spectra
from warpmix.pipeline.job import Job
from warpmix.settings.study import Identification


def run(job: Job) -> None:
    library = read_spectra(job.settings["library"])
    settings = Identification.parse(job.settings["identification"])
    identification = identify_spectra(job.read_all("results"), library, settings)
    job.write(identification)
    export_identification(identification, job.output.result.with_name("exports"))
