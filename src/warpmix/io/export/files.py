"""What the exports share: safe file names, and TIFF that keeps the pixel size and the place on Earth."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import tifffile
import xarray as xr

from warpmix.io import georeference
from warpmix.io.units import METRES

_GDAL_METADATA = 42112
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
    if not axes or any(axis.attrs.get("units") not in METRES for axis in axes):
        return None
    steps = [float(np.ptp(axis.values)) / (len(axis) - 1) * METRES[axis.attrs["units"]] for axis in axes]
    return steps[0], steps[-1]


def tiff_options(data: xr.Dataset | xr.DataArray) -> dict[str, Any]:
    """The arguments of `tifffile.imwrite` that give the pixel size of `data`."""
    if pixel := pixel_metres(data):
        return {"resolution": (0.01 / pixel[0], 0.01 / pixel[1]), "resolutionunit": "CENTIMETER"}
    return {}


def write_raster(path: Path, values: np.ndarray, grid: xr.Dataset | xr.DataArray, **options: Any) -> None:
    """A map (y, x) or (band, y, x) as TIFF, with the place on Earth or the pixel size of `grid`.

    `options` are those of `tifffile.imwrite`.
    """
    defaults: dict[str, Any] = {"photometric": "minisblack"}
    if values.ndim == 3 and len(values) > 1:
        defaults["planarconfig"] = "separate"
    place = georeference.Georeference.from_attrs(grid.attrs) if georeference.is_installed() else None
    tifffile.imwrite(
        path, values, **(defaults | ({} if place and place.system else tiff_options(grid)) | options)
    )
    if place:
        place.add_to_tiff(path)


def gdal_metadata(names: Iterable[str] = (), **items: str) -> tuple[int, str, int, bytes, bool]:
    """The TIFF tag in which GDAL and QGIS find the `names` of the bands, and other named `items`."""
    root = Element("GDALMetadata")
    for key, text in items.items():
        SubElement(root, "Item", name=key).text = text
    for band, name in enumerate(names):
        SubElement(root, "Item", name="DESCRIPTION", sample=str(band), role="description").text = name
    return _GDAL_METADATA, "s", 0, tostring(root, encoding="utf-8"), True
