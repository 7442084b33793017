"""CPU time of every preprocessing step and of `describe_classes`, on a cube and on one ten times as large.

python benchmarks/preprocessing.py
"""

from timing import print_table, timed  # isort: skip

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from warpmix.lazy import row_blocks
from warpmix.mixture.describe.interpretation import describe_classes
from warpmix.mixture.preprocess.stage import apply_preprocessing, preprocess
from warpmix.mixture.simulation import varnish
from warpmix.settings.preprocessing import Preprocessing

SIDES = (100, 316)
# pybaselines fits one spectrum at a time, so its cubes are smaller.
BASELINE_SIDES = (20, 63)
STEPS: dict[str, Any] = {
    "keep": {"keep": [900, 1800]},
    "cut": {"cut": [1900, 2700]},
    "absorbance": "absorbance",
    "despike (the default)": "despike",
    "savgol": {"savgol": {"derivative": 2}},
    "snv": "snv",
    "normalise": "normalise",
    "normalise to an area": {"normalise": "area"},
    "bin": {"bin": 4},
    "threshold": {"threshold": {"band": 1730, "above": 0.2}},
    "emsc": "emsc",
}


def cube_of(side: int) -> xr.DataArray:
    """The varnish at 8 scans, tiled, with a spike in one pixel of a hundred."""
    tile, rng = varnish(8)["cube"], np.random.default_rng(0)
    values = tile.values[np.ix_(*(np.arange(side) % length for length in tile.shape[:2]))]
    values.ravel()[rng.integers(values.size, size=side**2 // 100)] += 20
    return xr.DataArray(values, {"band": tile["band"]}, tile.dims)


def read_all(preprocessed: xr.Dataset) -> None:
    spectra = preprocessed["spectra"]
    for rows in row_blocks(spectra.shape):
        spectra[rows].load()


def seconds_of_steps(cube: xr.DataArray, *steps: Any) -> float:
    settings = Preprocessing.parse({"steps": steps, "despike": False})
    return timed(lambda: read_all(preprocess(cube, settings)))[1]


def seconds_with_gaps(cube: xr.DataArray) -> float:
    holed = cube.copy()
    holed.values.ravel()[::997] = np.nan
    return seconds_of_steps(holed)


def seconds_of_resampling(cube: xr.DataArray) -> float:
    state = preprocess(cube[:10, :10].assign_coords(band=cube["band"] + 1), Preprocessing(despike=False))
    return timed(lambda: read_all(apply_preprocessing(cube, state)))[1]


def seconds_of_description(cube: xr.DataArray) -> float:
    """With 20 maps that have nothing in common, which is the worst case."""
    classes = np.arange(1, 21)
    maps = 1 + np.random.default_rng(0).integers(classes[:, None, None], size=(20, *cube.shape[:2]))
    variables = {
        "labels": (("y", "x"), maps[-1]),
        "posterior": (("y", "x", "class"), np.eye(20)[maps[-1] - 1]),
        "labels_by_k": (("n_classes", "y", "x"), maps),
    }
    selection = xr.Dataset(variables, {"class": classes, "n_classes": classes})
    return timed(describe_classes, cube, preprocess(cube[:10, :10], Preprocessing()), selection)[1]


def rows() -> Iterator[tuple]:
    usual, small = ([cube_of(side) for side in sides] for sides in (SIDES, BASELINE_SIDES))
    cases = [("no step", usual, seconds_of_steps), ("a gap in every pixel", usual, seconds_with_gaps)]
    cases += [(name, usual, lambda c, step=step: seconds_of_steps(c, step)) for name, step in STEPS.items()]
    cases += [
        (f"baseline: {method}", small, lambda c, method=method: seconds_of_steps(c, {"baseline": method}))
        for method in ("arpls", "modpoly")
    ]
    cases += [
        ("resampling", usual, seconds_of_resampling),
        ("describe_classes", usual, seconds_of_description),
    ]
    for name, cubes, measure in cases:
        measure(cubes[0][:10, :10])  # Imports.
        first, second = map(measure, cubes)
        yield name, f"{cubes[0][..., 0].size:,}", first, second, second / first


if __name__ == "__main__":
    print_table(("1,024 bands", "Pixels", "CPU s", "CPU s, 10× the pixels", "Ratio"), rows())
