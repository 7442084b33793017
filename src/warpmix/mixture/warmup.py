"""Compiles every kernel of the cube branch, by running it on a tiny map."""

from typing import get_args

import numpy as np
import xarray as xr

from warpmix.mixture.select.sweep import sweep_block
from warpmix.settings.cubes import ProportionsName, Sweep


def warm_up() -> None:
    values = np.random.default_rng(0).normal(size=(12, 12, 2))
    values[:6] += 5
    features = xr.Dataset({"features": (("y", "x", "component"), values)})
    for proportions in get_args(ProportionsName):
        sweep_block(features, [1, 2], Sweep(structures=("VVE",), proportions=proportions), seed=0)
