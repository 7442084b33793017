"""Unmixing beside N-FINDR, the time of each analysis, and the memory of a study as its samples grow.

python benchmarks/study.py            # unmixing and the analyses
python benchmarks/study.py 8 32 100   # studies of so many samples of 100,000 pixels, through the command
"""

from timing import print_table, timed  # isort: skip

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage
from scipy.optimize import linear_sum_assignment, nnls

import warpmix
from warpmix.mixture.preprocess.corrections import normalise
from warpmix.mixture.samples.simulation import section, substances

SEEDS = range(5)
# Each case: how sharply the substances are parted, the spread of log brightness, and the noise in absorbance.
MIXTURES = {
    "Pure regions": (6, 0.2, 0.02),
    "No pure pixel": (1, 0.0, 0.005),
    "No pure pixel, uneven thickness": (1, 0.3, 0.005),
    "No pure pixel, noisy": (1, 0.1, 0.03),
}
PURE = substances().values[:4, ::4]


def mixture(
    side: int, sharpness: float, spread: float, noise: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """A cube of four of the varnish's substances, and its abundances."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(side, side, len(PURE))), (3, 3, 0))
    shares = np.exp(sharpness * fields / fields.std())
    shares /= shares.sum(axis=2, keepdims=True)
    cube = (rng.lognormal(0, spread, (side, side, 1)) * shares).astype("f4") @ PURE.astype("f4")
    return cube + noise * rng.standard_normal(cube.shape, "f4"), shares


def nfindr(cube: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Winter's N-FINDR, then SciPy's least squares with abundances that sum to 1."""
    spectra = cube.reshape(-1, cube.shape[2]).astype(float)
    axes = np.linalg.eigh(np.cov(spectra.T)).eigenvectors[:, 1 - len(PURE) :]
    points = np.column_stack([spectra @ axes, np.ones(len(spectra))])
    corners = np.random.default_rng(0).choice(len(points), len(PURE), replace=False)
    for k in list(range(len(PURE))) * 4:
        corners[k] = abs(points @ np.linalg.inv(points[corners])[:, k]).argmax()
    lifted = np.column_stack([spectra, np.full(len(spectra), 1e3)])
    frame, triangle = np.linalg.qr(lifted[corners].T)
    return np.array([nnls(triangle, point)[0] for point in lifted @ frame]), spectra[corners]


def ours(cube: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    result = warpmix.unmix(cube, len(PURE))
    return result["abundances"].values.reshape(-1, len(PURE)), result["endmembers"].values


def errors(abundances: np.ndarray, endmembers: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    """The abundances' RMSE in per cent, and the mean spectral angle in degrees."""
    angles = np.degrees(np.arccos((normalise(PURE) @ normalise(endmembers).T).clip(-1, 1)))
    rows, order = linear_sum_assignment(angles)
    misfit = abundances[:, order] - shares.reshape(abundances.shape)
    return 100 * float(np.sqrt(np.mean(misfit**2))), float(angles[rows, order].mean())


def accuracy() -> Iterator[list[Any]]:
    for name, case in MIXTURES.items():
        cubes = [mixture(64, *case, seed) for seed in SEEDS]
        means = [np.mean([errors(*fit(cube), shares) for cube, shares in cubes], 0) for fit in (ours, nfindr)]
        right = sum(warpmix.unmix(cube).sizes["component"] == len(PURE) for cube, _ in cubes)
        yield [name, *(f"{first:.1f} / {second:.1f}" for first, second in zip(*means, strict=True)), right]


def seconds() -> Iterator[list[Any]]:
    columns = []
    for side in (100, 500):
        values = mixture(side, *MIXTURES["Pure regions"], 0)[0]
        cube = xr.DataArray(values, {"band": substances()["band"][::4]}, ("y", "x", "band"))
        result = warpmix.segment(cube, 4)
        calls = {
            "`unmix`": (ours, values),
            "N-FINDR and least squares": (nfindr, values),
            "`band_images`, two": (warpmix.band_images, cube, {"a": [1690, 1780], "b": [2800, 3000]}),
            "`find_particles`": (warpmix.find_particles, result),
            "`identify`, 6,000 spectra": (warpmix.identify, result, substances()[np.arange(6000) % 6]),
        }
        columns.append([timed(*call)[1] for call in calls.values()])
    yield from map(list, zip(calls, *columns, strict=True))


def large_section(number: int) -> xr.DataArray:
    """316 × 316 × 113: the example's layers, enlarged and tiled, with their mean spectra and fresh noise."""
    rng = np.random.default_rng(number)
    scene = section(number).interp(band=np.arange(900, 3600, 24.0))
    labels = scene["labels"].values
    means = np.array([scene["cube"].values[labels == k].mean(axis=0) for k in np.unique(labels)])
    spectra = means[labels[np.ix_(*(np.arange(316) // 3 % size for size in labels.shape))] - 1]
    spectra = spectra * rng.lognormal(0, 0.05, (316, 316, 1)) + rng.normal(0, 0.015, spectra.shape)
    return xr.DataArray(spectra.astype("f4"), {"band": scene["band"]}, ("y", "x", "band"), "cube")


def study(n_samples: int) -> list[Any]:
    with TemporaryDirectory() as folder:
        maps = Path(folder, "maps")
        maps.mkdir()
        for number in range(n_samples):
            file = maps / f"{number}.nc"
            if number < 4:
                large_section(number + 1).to_netcdf(file)
            else:
                file.hardlink_to(maps / f"{number % 4}.nc")
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "warpmix", "segment", maps, "-o", Path(folder, "out")], check=True
        )
        wall = time.perf_counter() - start
        logs = "".join(log.read_text() for log in Path(folder).glob("out/maps/logs/*.log"))
    cpu, peaks = (list(map(float, re.findall(rf"{key}: (\S+)", logs))) for key in ("cpu_seconds", "peak_mb"))
    return [n_samples, wall, sum(cpu), f"{max(peaks):,.0f}"]


if __name__ == "__main__":
    if sys.argv[1:]:
        rows = [study(int(count)) for count in sys.argv[1:]]
        print_table(["Samples", "Wall seconds", "CPU seconds of the jobs", "Peak MB of any job"], rows)
    else:
        print_table(["Mixture", "Abundance RMSE, %", "Spectral angle, °", "Number found, of 5"], accuracy())
        print_table(["Seconds, 256 bands", "10,000 pixels", "250,000 pixels"], seconds())
