"""The data behind spectra that a reader can zoom and read off: see `templates/cubes/chart.js`."""

import base64
import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from warpmix.mixture.preprocess.spectral_axis import gaps
from warpmix.plots.pages.cubes.levels import band_decimals
from warpmix.plots.spectra import axis_label, is_wavenumber, pretty_units, value_label

MOST_VALUES = 500_000
LEAST_BANDS = 200
MISSING = 2**16 - 1


def chart_of(spectra: xr.DataArray, names: Sequence[str], colours: Sequence[str]) -> dict[str, Any]:
    """What the macro `chart` of `templates/cubes/parts.html` shows: `spectra` (spectrum, band)."""
    return {"spectra": [packed_spectra("", spectra, spectra.values)], "names": names, "colours": colours}


def packed_spectra(title: str, like: xr.DataArray, rows: np.ndarray) -> dict[str, Any]:
    """`rows` (row, band), on the axis and in the units of `like`, each to one part in 65,000 of its range.

    Nested maps share most of their classes, so equal rows are sent once.
    """
    band = like[like.dims[1]]
    order = np.argsort(band.values)
    rows = rows.astype(np.float32)
    seen: dict[bytes, int] = {}
    first = [seen.setdefault(row.tobytes(), index) for index, row in enumerate(rows)]
    kept, curve_of_row = np.unique(first, return_inverse=True)

    step = math.ceil(band.size / max(LEAST_BANDS, MOST_VALUES // len(kept)))
    axis = _average_bands(band.values[order], step)
    curves = _average_bands(rows[kept][:, order], step)
    lows = np.nan_to_num(np.fmin.reduce(curves, axis=1, keepdims=True))
    scales = np.nan_to_num(np.fmax.reduce(curves, axis=1, keepdims=True) - lows) / (MISSING - 1)
    return {
        "title": title,
        "step": step,
        "band": axis.tolist(),
        "gaps": (np.flatnonzero(gaps(axis)) + 1).tolist(),
        "decimals": band_decimals(axis),
        "falling": is_wavenumber(band),
        "units": pretty_units(band),
        "xLabel": axis_label(band, "Band"),
        "yLabel": value_label(like),
        "curves": pack(np.nan_to_num(np.rint((curves - lows) / np.where(scales, scales, 1)), nan=MISSING)),
        "lows": lows.ravel().tolist(),
        "scales": scales.ravel().tolist(),
        "rows": curve_of_row.tolist(),
    }


def _average_bands(values: np.ndarray, step: int) -> np.ndarray:
    """The means of each `step` bands along the last axis, over those that are not NaN."""
    starts = np.arange(0, values.shape[-1], step)
    known = np.isfinite(values)
    sums = np.add.reduceat(np.where(known, values, 0), starts, -1, dtype=float)
    with np.errstate(invalid="ignore"):
        return sums / np.add.reduceat(known, starts, -1, dtype=float)


def pack(values: np.ndarray) -> str:
    """Whole numbers as text: 16 bits each, deflated, in base 64."""
    return base64.b64encode(zlib.compress(values.astype("<u2").tobytes(), 3)).decode()
