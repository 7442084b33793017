"""Compiles every kernel of the cube branch, by running it on a tiny map."""

from typing import get_args

import numpy as np
import xarray as xr

from warpmix.mixture.classes.stage import find_classes
from warpmix.mixture.reduce.features import reduce_cube
from warpmix.mixture.select.sweep import sweep_block
from warpmix.settings.cubes import ProportionsName, Reduction, Sweep


def warm_up() -> None:
    values = np.random.default_rng(0).normal(size=(12, 12, 2)).astype(np.float32)
    values[:6] += 5
    spectra = {"spectra": (("y", "x", "band"), values), "valid": (("y", "x"), np.ones((12, 12), bool))}
    features = reduce_cube(xr.Dataset(spectra), Reduction(), seed=0)
    find_classes(features, 2, seed=0)
    for proportions in get_args(ProportionsName):
        sweep_block(features, [1, 2], Sweep(structures=("VVE",), proportions=proportions), seed=0)
