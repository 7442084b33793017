"""Writing ENVI: maps with their place on Earth, and spectral libraries."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from warpmix.io.export.files import pixel_metres
from warpmix.io.formats.envi import DATA_TYPES
from warpmix.io.georeference import envi_entries

_AXIS_UNITS = {"cm-1": "Wavenumber", "nm": "Nanometers", "µm": "Micrometers"}


def write_envi(stem: Path, bands: np.ndarray, grid: xr.Dataset, entries: Mapping[str, Any]) -> None:
    """`stem`.hdr and `stem`.img of `bands` (band, y, x) on `grid`. `entries` join the header."""
    place: dict[str, Any] = {key: _braced(text) for key, text in envi_entries(grid.attrs).items() if text}
    if not place and (pixel := pixel_metres(grid)):
        place["pixel size"] = [f"{side:.9g}" for side in pixel]
    _write(stem.with_suffix(".img"), bands, {"file type": "ENVI Standard", **entries, **place})


def write_envi_library(stem: Path, spectra: xr.DataArray, names: Iterable[str]) -> None:
    """`stem`.hdr and `stem`.sli of `spectra` (spectrum, band)."""
    band = spectra[spectra.dims[1]]
    units = band.attrs.get("units", "")
    entries = {
        "file type": "ENVI Spectral Library",
        "wavelength units": _AXIS_UNITS.get(units, units),
        "spectra names": list(names),
        "wavelength": [f"{position:.10g}" for position in band.values],
    }
    _write(stem.with_suffix(".sli"), spectra.values[None].astype(np.float32), entries)


def _write(data: Path, bands: np.ndarray, entries: Mapping[str, Any]) -> None:
    bands = bands.astype(bands.dtype.newbyteorder("<"), copy=False)
    layout = {
        "samples": bands.shape[2],
        "lines": bands.shape[1],
        "bands": len(bands),
        "header offset": 0,
        "data type": next(code for code, kind in DATA_TYPES.items() if bands.dtype == f"<{kind}"),
        "interleave": "bsq",
        "byte order": 0,
    }
    given = {
        key: _listed(value) if isinstance(value, list) else value for key, value in entries.items() if value
    }
    lines = ["ENVI", *(f"{key} = {value}" for key, value in (layout | given).items())]
    data.with_suffix(".hdr").write_text("\n".join(lines) + "\n", encoding="utf-8")
    with data.open("wb") as file:
        for band in bands:
            file.write(band.tobytes())


def _listed(items: list) -> str:
    """ENVI has no quoting, so an item's commas, braces and line ends become spaces."""
    return _braced(", ".join(re.sub(r"[\s,{}]+", " ", str(item)).strip() for item in items))


def _braced(text: str) -> str:
    return f"{{{text.strip('{}')}}}"
