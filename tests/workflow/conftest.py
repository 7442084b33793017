"""A small project, with a folder of images and an ENVI cube, that is run once and then copied."""

import copy
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import yaml
from PIL import Image

ROOT = Path(__file__).parents[2]
DATASETS = [
    {
        "name": "shapes",
        "images": "my data/shapes",
        "n_clusters": 2,
        "apply_to": "my data/unknown",
        "classification": {"methods": ["naive", "warpmix"], "n_splits": 2},
    },
    {
        "name": "scan",
        "cube": "my data/scan.hdr",
        "apply_to": "my data/second scan (2).npy",
        "sweep": {"structures": ["EII", "VVV"]},
        "block_size": 10,
    },
]


def shape(kind, rng):
    """A disc or a bar, shifted a little, with noise."""
    y, x = np.indices((24, 24)) - 12 + rng.uniform(-2, 2, (2, 1, 1))
    distance = np.hypot(y, x) - 6 if kind == "disc" else np.maximum(abs(y) - 2, abs(x) - 8)
    return Image.fromarray((40 + 160 / (1 + np.exp(2 * distance)) + rng.normal(0, 3, y.shape)).astype("u1"))


def stripes(rng):
    """A cube of three materials, of 14, 10 and 6 columns."""
    spectra = 5 + np.sin(np.outer([1, 2, 3], np.linspace(0, 3, 12)))
    labels = np.tile(np.repeat([0, 1, 2], [14, 10, 6]), (20, 1))
    return (spectra[labels] + rng.normal(0, 0.1, (20, 30, 12))).astype("<f4")


def write_data(folder):
    rng = np.random.default_rng(0)
    for kind in ("bar", "disc"):
        for name in [*(f"shapes/{kind}/{number}.png" for number in range(6)), f"unknown/a {kind}.png"]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shape(kind, rng).save(folder / name)
    stripes(rng).tofile(folder / "scan.img")
    header = "ENVI\nsamples = 30\nlines = 20\nbands = 12\ndata type = 4\ninterleave = bip\nbyte order = 0\n"
    (folder / "scan.hdr").write_text(header)
    np.save(folder / "second scan (2).npy", stripes(rng)[:, ::-1])


class Project:
    """A working directory with data, and the datasets of its config, which a test may change."""

    def __init__(self, folder):
        self.folder, self.data, self.results = folder, folder / "my data", folder / "results"
        self.datasets = copy.deepcopy(DATASETS)
        self.shapes, self.scan = self.datasets
        self.root, self.environment = ROOT, {}

    def start(self, *options, **popen):
        (self.folder / "my.yaml").write_text(yaml.safe_dump({"datasets": self.datasets}))
        command = [sys.executable, "-m", "snakemake", "--snakefile", self.root / "Snakefile"]
        command += [
            "--configfile",
            self.folder / "my.yaml",
            "--directory",
            self.folder,
            "--cores=2",
            *options,
        ]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, env=os.environ | self.environment, **pipes, **popen)

    def run(self, *options, succeeds=True, **popen):
        process = self.start(*options, **popen)
        output = process.communicate(timeout=600)[0]
        assert (process.returncode == 0) == succeeds, output
        return output

    def pending(self):
        """How many jobs of each rule would run, beside those that any change leads to."""
        jobs = Counter(re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):", self.run("--dry-run"), re.M))
        return {rule: count for rule, count in jobs.items() if rule not in ("all", "write_index")}

    def open(self, name):
        return xr.load_dataset(self.results / name)

    def assert_same_results(self, other):
        for dataset in self.datasets:
            files = sorted((other.results / dataset["name"]).glob("*.nc"))
            assert len(files) >= 5
            for name in (file.relative_to(other.results) for file in files):
                xr.testing.assert_equal(self.open(name), other.open(name))


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The project after a run. Tests only read it."""
    project = Project(tmp_path_factory.mktemp("a finished project"))
    write_data(project.data)
    project.output = project.run()
    return project


@pytest.fixture
def rerun(finished, tmp_path):
    """A copy of the finished project."""
    project = Project(tmp_path / "a copy")
    shutil.copytree(finished.folder, project.folder)
    return project


@pytest.fixture
def fresh(tmp_path):
    """The same project before any run, with data of its own."""
    project = Project(tmp_path / "a project")
    write_data(project.data)
    return project
