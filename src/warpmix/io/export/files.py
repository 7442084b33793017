"""What the exports share: safe file names, and TIFF that keeps the pixel size and the place on Earth."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from warpmix.io.georeference import Georeference

_METRES = {"nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3}
_WINDOWS_DEVICES = r"con|prn|aux|nul|com\d|lpt\d"
_STEM_CHARACTERS = 60  # At four bytes each, still within any file system's limit.


def safe_stems(names: Iterable[str]) -> list[str]:
    """A file name without suffix for each name. None leaves its folder, and no two collide, in any case."""
    stems = []
    last_number: dict[str, int] = {}
    for name in names:
        base = re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFC", name)).strip("_-")[-_STEM_CHARACTERS:]
        stem = base = base if base and not re.fullmatch(_WINDOWS_DEVICES, base.lower()) else f"{base}_"
        while stem.casefold() in last_number:
            last_number[base.casefold()] += 1
            stem = f"{base}_{last_number[base.casefold()]}"
        last_number[stem.casefold()] = 1
        stems.append(stem)
    return stems


def pixel_metres(data: xr.Dataset | xr.DataArray) -> tuple[float, float] | None:
    """A pixel's width and height, if they are known. Those of a single line are taken as square."""
    axes = [data[dim] for dim in ("x", "y") if data.sizes[dim] > 1]
    if not axes or any(axis.attrs.get("units") not in _METRES for axis in axes):
        return None
    steps = [float(np.ptp(axis.values)) / (len(axis) - 1) * _METRES[axis.attrs["units"]] for axis in axes]
    return steps[0], steps[-1]


def tiff_options(data: xr.Dataset | xr.DataArray) -> dict[str, Any]:
    """The arguments of `tifffile.imwrite` that describe the grid of `data`."""
    if map_info := data.attrs.get("map_info"):
        place = Georeference.from_envi(map_info, data.attrs.get("coordinate_system", ""))
        return {"extratags": place.geotiff_tags()}
    if pixel := pixel_metres(data):
        return {"resolution": (0.01 / pixel[0], 0.01 / pixel[1]), "resolutionunit": "CENTIMETER"}
    return {}
