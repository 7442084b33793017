"""Speed and accuracy of the segmentation, beside scikit-learn's mixture and, with R, mclust.

python benchmarks/segmentation.py [kinds] [constants] [sizes] [step] [selection] [models] [threads] [mclust]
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
from unittest import mock

from timing import print_table, timed  # isort: skip

import numpy as np
import xarray as xr
from cube_kinds import KINDS, pines
from scipy import ndimage
from scipy.linalg import eigh
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import warpmix
from warpmix.mixture.describe.agreement import adjusted_rand_index, error_rate
from warpmix.mixture.preprocess.stage import preprocess
from warpmix.mixture.reduce.features import reduce_cube
from warpmix.mixture.select.stage import select_classes
from warpmix.mixture.select.sweep import sweep_block
from warpmix.mixture.smoothing import diffuse, steps
from warpmix.mixture.warmup import warm_up
from warpmix.settings.cubes import CubeSettings, ProportionsName, StructureName, Sweep
from warpmix.settings.tuning import TUNED

SEEDS = range(2)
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


def ours(features: np.ndarray, k: int, n_steps: int, **options: Any) -> Any:
    return warpmix.SpatialMixture(k, max_iter=n_steps, tol=0, **options).fit(features)


def theirs(features: np.ndarray, k: int, n_steps: int) -> GaussianMixture:
    return GaussianMixture(k, max_iter=n_steps, tol=0, random_state=0).fit(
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


def diffused_kmeans(cube: np.ndarray, k: int) -> np.ndarray:
    """The usual recipe: ten minimum noise fractions, edge-stopping diffusion and k-means."""
    valid = np.ones(cube.shape[:2], bool)
    scores = PCA(min(40, cube.shape[2]), random_state=0).fit_transform(cube[valid].astype(float))
    noise = np.cov(steps(scores.reshape(*valid.shape, -1), valid).T)
    axes = eigh(np.cov(scores.T), noise + 1e-9 * np.trace(noise) * np.eye(len(noise)))[1][:, -10:]
    smooth = diffuse((scores @ axes).reshape(*valid.shape, -1), valid)
    return 1 + KMeans(k, n_init=5, random_state=0).fit_predict(smooth[valid]).reshape(valid.shape)


def n_classes(labels: np.ndarray) -> int:
    return len(np.setdiff1d(labels, [0]))


def score(labels: np.ndarray, truth: np.ndarray) -> float:
    """The adjusted Rand index; with one true class, whether the map has one too."""
    return adjusted_rand_index(labels, truth) if n_classes(truth) > 1 else float(n_classes(labels) == 1)


def scores(result: xr.Dataset, truth: np.ndarray) -> tuple[float, float, bool]:
    """With the true number of classes, with the chosen one, and whether they are the same."""
    given = result["labels_by_k"].sel(n_classes=n_classes(truth)).values
    return (
        score(given, truth),
        score(result["labels"].values, truth),
        result.sizes["class"] == n_classes(truth),
    )


def kinds() -> Iterator[tuple]:
    yield "Kind of cube", "ARI, K given", "ARI, K chosen", "Share with the true K", "The recipe, K given"
    rows = []
    for name, make in KINDS.items():
        scenes = [make(np.random.default_rng(seed)) for seed in SEEDS]
        found = [
            (*scores(warpmix.segment(cube), truth), score(diffused_kmeans(cube, n_classes(truth)), truth))
            for cube, truth in scenes
        ]
        rows.append(np.mean(found, axis=0))
        yield name, *rows[-1].round(2)
    yield "Mean", *np.mean(rows, axis=0).round(2)


def constants() -> Iterator[tuple]:
    yield "Constant", "Value", "Halved: mean ARI, K given / chosen", "Doubled"
    settings = CubeSettings()
    scenes = []
    for make in KINDS.values():
        for cube, truth in (make(np.random.default_rng(seed)) for seed in SEEDS):
            scenes.append(
                (preprocess(xr.DataArray(cube, dims=("y", "x", "band")), settings.preprocessing), truth)
            )

    def mean_scores(name: str, value: float) -> str:
        with mock.patch.object(TUNED, name, value):
            results = (
                select_classes(reduce_cube(scene[0], settings.reduction, 0), settings) for scene in scenes
            )
            means = np.mean([scores(r, scene[1]) for r, scene in zip(results, scenes, strict=True)], axis=0)
        return f"{means[0]:.2f} / {means[1]:.2f}"

    yield "As they are", "", mean_scores("least_gap", TUNED.least_gap), ""
    for name, value in list(vars(TUNED).items()):
        yield f"`{name}`", value, mean_scores(name, type(value)(value / 2)), mean_scores(name, 2 * value)


def sizes() -> Iterator[tuple]:
    yield "Cube", "CPU s", "Classes, of 4"
    rng = np.random.default_rng(0)
    shapes = [(100, 100, 200), (316, 316, 200), (1, 40_000, 50), (40_000, 1, 50)]
    for shape in shapes + [(21, 21, bands) for bands in (500, 5000, 50_000)]:
        labels = np.arange(shape[0] * shape[1]).reshape(shape[:2]) * 4 // (shape[0] * shape[1])
        spectra = ndimage.gaussian_filter1d(rng.normal(size=(4, shape[2])), shape[2] / 50).astype("f4")
        cube = 1 + spectra[labels] / spectra.std() / 4 + 0.05 * rng.standard_normal(shape, np.float32)
        found, seconds = timed(labels_of, cube)
        yield " x ".join(f"{n:,}" for n in shape), seconds, found.max()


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
    cube, truth = pines()
    methods = {
        "warpmix": labels_of,
        "warpmix, 16 classes given": partial(labels_of, n_classes=16),
        "warpmix, method: paper": partial(labels_of, method="paper"),
        "scikit-learn, 4 structures, K = 2..20, BIC": partial(bic_sweep, top=20),
    }
    for name, method in methods.items():
        labels, seconds = timed(method, cube)
        yield name, seconds, labels.max(), adjusted_rand_index(labels, truth)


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
    cube, truth = pines()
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
    tables = {
        table.__name__: table for table in (kinds, constants, sizes, step, selection, models, threads, mclust)
    }
    for name in sys.argv[1:] or tables:
        rows = tables[name]()
        print_table(next(rows), rows)
