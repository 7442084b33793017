from warpmix.io.read.cube_maps import read_map
from warpmix.io.read.spectra import with_spectra
from warpmix.mixture.preprocess.stage import preprocess
from warpmix.pipeline.job import Job
from warpmix.settings.preprocessing import Preprocessing


def run(job: Job) -> None:
    cube = job.read("cube")["cube"]
    mask = job.settings["mask"] and read_map(job.settings["mask"], cube.shape)
    settings = with_spectra(Preprocessing.parse(job.settings["preprocessing"]))
    job.write(preprocess(cube, settings, mask))
