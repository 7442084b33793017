"""Whatever a user did before, a run gives what a fresh one gives, and keeps the user's files.

`WARPMIX_HISTORIES=20 ./run pytest tests/workflow/test_histories.py` tries more histories, and longer ones.
"""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import yaml
from PIL import Image

SNAKEFILE = Path(__file__).parents[2] / "Snakefile"
N_HISTORIES = int(os.environ.get("WARPMIX_HISTORIES", 1))
N_RUNS = 3 if N_HISTORIES == 1 else 6
STARTED = re.compile(r"^localrule | \.\.\.$", re.MULTILINE)
SETTINGS = {
    "images": {"n_clusters": 2, "matching": {"stiffness": 100}, "classes_per_job": 1, "per_class": 3},
    "cube": {"n_classes": 2, "reduction": {"kind": "pca"}, "seed": 1, "preprocessing": [{"cut": [0, 2]}]},
}
FREE_NAMES = [
    "figures/poster.svg",
    "exports/notes.csv",
    "exports/aligned/mine.tif",
    "logs/mine.txt",
    "mine.nc",
]
TAKEN_NAMES = ["report.html", "summary.json", "template.nc", "features.nc", "exports/labels.tif"]


class History:
    """One data set in a project, and the things that a user may do to it."""

    def __init__(self, folder, seed):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.kind = ("images", "cube")[seed % 2]
        self.folder, self.name, self.place = folder / "project", "one", "data"
        self.settings = {"classification": False} if self.kind == "images" else {}
        self.planted, self.done = {}, []
        self.edit_the_data(count=8)

    @property
    def source(self):
        return self.folder / self.place / ("photos" if self.kind == "images" else "scan.npy")

    @property
    def results(self):
        return self.folder / "results" / self.name

    def edit_the_data(self, count=1):
        self.source.parent.mkdir(parents=True, exist_ok=True)
        if self.kind == "cube":
            labels = np.indices((12, 12))[1] * self.rng.integers(2, 5) // 12
            np.save(self.source, self.rng.normal(self.rng.uniform(1, 9, (4, 10))[labels], 0.1))
            return
        classes = sorted(self.source.glob("*")) or [self.source / "a", self.source / "b"]
        for number in range(count):
            y, x = np.indices((20, 20)) - self.rng.uniform(8, 12, (2, 1, 1))
            (folder := classes[number % len(classes)]).mkdir(parents=True, exist_ok=True)
            name = number // 2 if count > 1 else self.rng.integers(6)
            Image.fromarray((250 * np.exp(-(x * x + y * y) / 20)).astype("u1")).save(folder / f"{name}.png")

    def rename_a_class(self):
        for folder in sorted(self.source.glob("*"))[:1]:
            folder.rename(folder.with_name(f"class {len(self.done)}"))

    def change_a_setting(self):
        key, value = self.random.choice(list(SETTINGS[self.kind].items()))
        if self.settings.pop(key, None) is None:
            self.settings[key] = value

    def move_the_data(self):
        """Moved and also edited, it would be another source."""
        self.finish()
        self.place = (self.folder / self.place).rename(self.folder / f"data {len(self.done)}").name
        self.finish()

    def rename_the_results(self):
        if self.results.exists():
            self.name = self.results.rename(self.results.with_name(f"result {len(self.done)}")).name

    def copy_the_project(self):
        """Without Snakemake's records, and with dates in any order, also in the future."""
        copy = self.folder.with_name(f"copy {len(self.done)}")
        self.folder = Path(shutil.copytree(self.folder, copy, ignore=shutil.ignore_patterns(".snakemake")))
        for file in self.folder.rglob("*"):
            os.utime(file, (time.time() + self.random.uniform(-3600, 3600),) * 2)

    def delete_a_result(self):
        files = [file for file in sorted(self.results.rglob("*.*")) if file.suffix in (".csv", ".nc")]
        for file in self.random.sample(files, min(1, len(files))):
            self.planted.pop(file.relative_to(self.results).as_posix(), None)
            file.unlink()

    def plant_a_file(self):
        name = self.random.choice(FREE_NAMES + TAKEN_NAMES)
        (self.results / name).parent.mkdir(parents=True, exist_ok=True)
        self.planted[name] = f"mine {len(self.done)}"
        (self.results / name).write_text(self.planted[name])

    def kill_a_trial(self):
        usual = dict(self.settings)
        self.change_a_setting()
        with self.start(start_new_session=True) as trial:
            n_jobs, delay = self.random.randint(1, 4), self.random.uniform(0, 0.3)
            while (
                trial.poll() is None and len(STARTED.findall((self.folder / "output").read_text())) < n_jobs
            ):
                time.sleep(0.02)
            time.sleep(delay)
            if trial.poll() is None:
                self.random.choice([os.kill, os.killpg])(trial.pid, signal.SIGKILL)
        self.settings = usual

    def start(self, entry=None, **options):
        dataset = {"name": self.name, self.kind: str(self.source.relative_to(self.folder)), **self.settings}
        (self.folder / "my.yaml").write_text(yaml.safe_dump({"datasets": [dataset]}))
        verb = ["template" if self.kind == "images" else "segment", dataset[self.kind], "--name", self.name]
        commands = {
            "command": ["warpmix", *verb, *(f"--set={key}={value}" for key, value in self.settings.items())],
            "run": ["warpmix", "run", "--configfile", "my.yaml"],
            "snakemake": ["snakemake", "-s", SNAKEFILE, "--configfile", "my.yaml", "--cores=2"],
        }
        entry = entry or self.random.choice(list(commands))
        self.done.append(entry)
        with (self.folder / "output").open("w") as output:
            command = [sys.executable, "-m", *commands[entry]]
            return subprocess.Popen(command, cwd=self.folder, stdout=output, stderr=output, **options)

    def finish(self, entry=None):
        """Run to the end, and take away each of the user's files that a run says is in its way."""
        while True:
            status = self.start(entry).wait()
            output = (self.folder / "output").read_text()
            assert {name: (self.results / name).read_text() for name in self.planted} == self.planted, (
                self.done
            )
            if status == 0:
                return
            in_the_way = [name for name in self.planted if f"{self.results.resolve() / name} " in output]
            assert in_the_way, (self.done, output)
            assert "Traceback" not in output
            for name in in_the_way:
                del self.planted[name]
                (self.results / name).unlink()

    def contents(self):
        """The results that are not the user's. Sweeps of other settings may be kept, and logs differ."""
        named = {file.relative_to(self.results).as_posix(): file for file in self.results.rglob("*.*")}
        left_out = (".warpmix", "logs/", "sweep/", "config.yaml", *self.planted)
        return {name: file for name, file in named.items() if not name.startswith(left_out)}


ACTIONS = [
    History.edit_the_data,
    History.rename_a_class,
    History.change_a_setting,
    History.change_a_setting,
    History.move_the_data,
    History.rename_the_results,
    History.copy_the_project,
    History.delete_a_result,
    History.plant_a_file,
    History.kill_a_trial,
]


@pytest.mark.parametrize("seed", range(N_HISTORIES))
def test_any_history_ends_as_a_fresh_run(tmp_path, seed):
    history = History(tmp_path, seed)
    for _ in range(N_RUNS):
        for action in history.random.choices(ACTIONS, k=3):
            history.done.append(action.__name__)
            action(history)
        history.finish()
    found, planted = history.contents(), history.planted

    history.name, history.planted = "fresh", {}
    history.finish("command")
    expected = {name: file for name, file in history.contents().items() if name not in planted}
    assert found.keys() == expected.keys(), history.done
    for name, file in expected.items():
        if file.suffix == ".nc":
            ours, fresh = xr.load_dataset(found[name]), xr.load_dataset(file)
            xr.testing.assert_equal(ours, fresh)
            assert ours.attrs["key"] == fresh.attrs["key"], (name, history.done)
        elif file.suffix in (".csv", ".tif"):
            assert found[name].read_bytes() == file.read_bytes(), (name, history.done)
