"""Speed and accuracy of the segmentation, beside scikit-learn's mixture and, with R, mclust.

python benchmarks/segmentation.py [step] [selection] [scenes] [models] [threads] [mclust]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, get_args

from timing import print_table, timed  # isort: skip

import numpy as np
import xarray as xr
from scipy import ndimage
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import warpmix
from warpmix.io.read.cube_maps import read_map
from warpmix.mixture.describe.agreement import adjusted_rand_index, error_rate
from warpmix.mixture.select.sweep import sweep_block
from warpmix.mixture.simulation import varnish
from warpmix.mixture.warmup import warm_up
from warpmix.settings.cubes import ProportionsName, StructureName, Sweep

MCLUST = """
suppressMessages(library(mclust)); set.seed(0); files <- commandArgs(TRUE); x <- read.table(files[1])
seconds <- system.time(fit <- Mclust(x, G = 1:9, verbose = FALSE))
write(fit$classification, files[2], 1); cat(seconds[1] + seconds[2])
"""


def patches(side: int, d: int, k: int, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Features with unit noise on random patches, and their labels. Class means lie about 3 apart."""
    rng = np.random.default_rng(0)
    labels = ndimage.gaussian_filter(rng.normal(size=(k, side, side)), (0, width, width)).argmax(0)
    means = rng.normal(0, 3 / np.sqrt(2 * d), (k, d))
    return means[labels] + rng.normal(size=(side, side, d)), labels + 1


def step_time(fit: Callable[[int], Any], many: int) -> tuple[Any, float]:
    """The longer of two fits, and the milliseconds of a step from their difference."""
    (first, short), (second, long) = timed(fit, 2), timed(fit, 2 + many)
    return second, 1e3 * (long - short) / (second.n_iter_ - first.n_iter_)


def ours(features: np.ndarray, k: int, steps: int, **options: Any) -> Any:
    return warpmix.SpatialMixture(k, max_iter=steps, tol=0, **options).fit(features)


def theirs(features: np.ndarray, k: int, steps: int) -> GaussianMixture:
    return GaussianMixture(k, max_iter=steps, tol=0, random_state=0).fit(
        features.reshape(-1, features.shape[2])
    )


def components(cube: np.ndarray) -> np.ndarray:
    scores = PCA(10, random_state=0).fit_transform(cube.reshape(-1, cube.shape[2]).astype(float))
    return scores / scores.std()


def bic_sweep(cube: np.ndarray, top: int) -> np.ndarray:
    table, kinds = components(cube), ("spherical", "diag", "tied", "full")
    fits = (
        GaussianMixture(k, covariance_type=c, random_state=0).fit(table)
        for k in range(2, top + 1)
        for c in kinds
    )
    return 1 + min(fits, key=lambda fit: fit.bic(table)).predict(table).reshape(cube.shape[:2])


def labels_of(cube: np.ndarray, **options: Any) -> np.ndarray:
    return warpmix.segment(cube, **options)["labels"].values


def indian_pines() -> tuple[np.ndarray, np.ndarray]:
    cube = warpmix.read_cube("example:indian_pines").values
    return cube, np.asarray(read_map("example:indian_pines", cube.shape[:2]))


def step() -> Iterator[tuple]:
    yield "Pixels x features, K", "warpmix, ms", "scikit-learn, ms", "Times faster", "Gain in nats a pixel"
    for side, d, k in ((145, 10, 16), (316, 20, 10)):
        features, _ = patches(side, d, k, width=0)
        _, fast = step_time(partial(ours, features, k, proportions="constant"), 100)
        other, slow = step_time(partial(theirs, features, k), 20)
        gain = ours(features, k, other.n_iter_, proportions="constant").log_likelihood_ / side**2
        yield f"{side**2:,} x {d}, {k}", fast, slow, slow / fast, gain - other.score(features.reshape(-1, d))


def selection() -> Iterator[tuple]:
    yield "Indian Pines", "CPU s", "Classes", "ARI"
    cube, truth = indian_pines()
    methods = {
        "warpmix": labels_of,
        "warpmix, 16 classes given": partial(labels_of, n_classes=16),
        "warpmix, method: paper": partial(labels_of, method="paper"),
        "scikit-learn, 4 structures, K = 2..20, BIC": partial(bic_sweep, top=20),
    }
    for name, method in methods.items():
        labels, seconds = timed(method, cube)
        yield name, seconds, labels.max(), adjusted_rand_index(labels, truth)


def scenes() -> Iterator[tuple]:
    yield "Varnish (4 layers), scans", "Method", "CPU s", "Classes", "% wrong"
    methods = {"warpmix": labels_of, "scikit-learn, K = 2..8, BIC": partial(bic_sweep, top=8)}
    for scans in (64, 8, 1):
        sample = varnish(scans)
        for name, method in methods.items():
            labels, seconds = timed(method, sample["cube"].values)
            yield scans, name, seconds, labels.max(), 100 * error_rate(labels, sample["labels"].values)


def models() -> Iterator[tuple]:
    yield (
        "8 features, 6 classes, from the true labels",
        "ms a step, 10,000 px",
        "% wrong",
        "ms a step, 99,856 px",
        "% wrong",
    )
    maps = [patches(side, 8, 6, width=6) for side in (100, 316)]
    options = [{"structure": name, "proportions": "constant"} for name in get_args(StructureName)]
    for option in options + [
        {"structure": "VVV", "proportions": name} for name in get_args(ProportionsName)[1:]
    ]:
        row = [", ".join(option.values())]
        for features, truth in maps:
            fit, milliseconds = step_time(partial(ours, features, 6, init=truth - 1, **option), 30)
            row += [milliseconds, 100 * error_rate(fit.labels_ + 1, truth)]
        yield tuple(row)


def threads() -> Iterator[tuple]:
    yield "Threads", "Sweep of 99,856 px x 8, K = 1..20, wall s"
    features = xr.Dataset({"features": (("y", "x", "component"), patches(316, 8, 6, width=6)[0])})
    for count in ("2", "1"):
        os.environ["OMP_NUM_THREADS"], start = count, time.perf_counter()
        sweep_block(features, range(1, 21), Sweep(), seed=0)
        yield count, time.perf_counter() - start


def mclust() -> Iterator[tuple]:
    yield "Indian Pines", "CPU s", "Classes", "ARI"
    probe = ["Rscript", "-e", "library(mclust)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        yield "R's mclust is not installed", "", "", ""
        return
    cube, truth = indian_pines()
    with tempfile.TemporaryDirectory() as folder:
        table, answer = Path(folder, "features.txt"), Path(folder, "labels.txt")
        np.savetxt(table, components(cube))
        seconds = float(
            subprocess.check_output(["Rscript", "-e", MCLUST.strip().replace("\n", ";"), table, answer])
        )
        labels = np.loadtxt(answer, int).reshape(truth.shape)
    yield "mclust, 14 structures, K = 1..9, BIC", seconds, labels.max(), adjusted_rand_index(labels, truth)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    warm_up()
    tables = {table.__name__: table for table in (step, selection, scenes, models, threads, mclust)}
    for name in sys.argv[1:] or tables:
        rows = tables[name]()
        print_table(next(rows), rows)
