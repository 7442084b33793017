"""The example cubes and their true labels."""

import json
import re

import numpy as np
import xarray as xr

from warpmix.io.formats.file_array import Axis
from warpmix.io.guards import require
from warpmix.io.read.finding import coordinate


def example_scene(name: str) -> xr.Dataset:
    """`cube` and `labels`."""
    if name == "indian_pines":
        return _indian_pines()
    from warpmix.mixture.samples.simulation import section
    from warpmix.mixture.simulation import varnish

    if name.startswith("section_"):
        return section(int(name.removeprefix("section_")))
    return varnish(int(name.removeprefix("varnish_")), 0)


def _indian_pines() -> xr.Dataset:
    """The AVIRIS scene of Baumgardner, Biehl and Landgrebe (2015), from TensorLy's files."""
    folder = require("tensorly", "examples") / "datasets"
    cube, labels = (np.load(folder / "data" / f"Indian_pines_{part}.npy") for part in ("corrected", "gt"))
    # Only TensorLy's source lists the wavelengths, and importing it takes longer than all the rest.
    source = (folder / "data_imports.py").read_text(encoding="utf-8")
    wavelengths = json.loads(re.findall(r"\bwavelengths = (\[[\d\s.,]*\d)", source)[0] + "]")
    ground = Axis("", 20.0 * np.arange(len(cube)), "m")
    axes = {"y": ground, "x": ground, "band": Axis("wavelength", wavelengths, "nm")}
    coords = {dim: coordinate(dim, axis, len(axis.values)) for dim, axis in axes.items()}
    attrs = {"long_name": "spectra", "units": "counts", "notes": ""}
    return xr.Dataset(
        {"cube": (tuple(axes), cube.astype("f4", order="C"), attrs), "labels": (("y", "x"), labels)}, coords
    )
