"""The data behind the map and the spectra that a cube's report lets its reader explore."""

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from warpmix.mixture.preprocess.chain import settings_from
from warpmix.mixture.preprocess.spectral_axis import gaps
from warpmix.palette import UNKNOWN, class_colours
from warpmix.plots.maps import MapFrame, overview_picture
from warpmix.plots.pages.cubes.levels import Level, band_decimals
from warpmix.plots.pixels import data_uri, thin
from warpmix.plots.spectra import axis_label, dead_bands, is_wavenumber, pretty_units, value_label

MAP_PIXELS = 640
MAP_VALUES = 6_000_000
SPECTRUM_VALUES = 500_000
LEAST_BANDS = 200
MISSING = 2**16 - 1
"""In a packed curve, no value; in a packed map, a pixel that fits no class."""
VERSIONS = {
    "As measured": ("mean_spectrum", "spread"),
    "After preprocessing": ("preprocessed_spectrum", "preprocessed_spread"),
}


def viewer_content(segmentation: xr.Dataset, levels: Sequence[Level]) -> dict[str, Any]:
    """What `templates/cubes/viewer.js` draws: the map and the spectra of each level, at a bounded size."""
    longest = min(MAP_PIXELS, math.isqrt(MAP_VALUES // len(levels)))
    maps = np.array([thin(level.labels.values, longest).astype(np.uint16) for level in levels])
    if "unknown" in segmentation:
        maps[(maps == 0) & thin(segmentation["unknown"].values.astype(bool), longest)] = MISSING
    versions = list(VERSIONS)[: 2 if settings_from(segmentation).steps else 1]
    spectra = [_spectra(segmentation, levels, title) for title in versions]
    return {
        "overview": data_uri(overview_picture(segmentation["overview"], longest)),
        "frame": asdict(MapFrame.of(segmentation["labels"])),
        "band_step": spectra[0]["step"],
        "data": {
            "levels": [_level(level) for level in levels],
            "colours": class_colours(levels[-1].k),
            "unknown": UNKNOWN,
            "missing": MISSING,
            "shape": maps.shape[1:],
            "maps": _pack(maps),
            "spectra": spectra,
        },
    }


def _level(level: Level) -> dict[str, Any]:
    bands = level.statistics["distinctive_bands"]
    present = level.statistics["distinctive_contrast"] > 0
    return {
        "k": level.k,
        "isChosen": level.is_chosen,
        "names": level.names,
        "marks": [row[has].tolist() for row, has in zip(bands, present, strict=True)],
    }


def _spectra(segmentation: xr.Dataset, levels: Sequence[Level], title: str) -> dict[str, Any]:
    """One version of the spectra. Nested maps share most of their classes, so each curve is sent once."""
    mean, spread = VERSIONS[title]
    band = segmentation[segmentation[mean].dims[1]]
    order = np.argsort(band.values)
    rows = np.concatenate([level.statistics[name] for level in levels for name in (mean, spread)])
    rows = rows.astype(np.float32)
    rows[:, dead_bands(levels[-1].statistics[mean], levels[-1].statistics[spread])] = np.nan
    seen: dict[bytes, int] = {}
    first = [seen.setdefault(row.tobytes(), index) for index, row in enumerate(rows)]
    kept, curve_of_row = np.unique(first, return_inverse=True)

    step = math.ceil(band.size / max(LEAST_BANDS, SPECTRUM_VALUES // len(kept)))
    axis = _average_bands(band.values[order], step)
    curves = _average_bands(rows[kept][:, order], step)
    lows = np.nan_to_num(np.fmin.reduce(curves, axis=1, keepdims=True))
    units = np.nan_to_num(np.fmax.reduce(curves, axis=1, keepdims=True) - lows) / (MISSING - 1)
    return {
        "title": title,
        "step": step,
        "band": axis.tolist(),
        "gaps": (np.flatnonzero(gaps(axis)) + 1).tolist(),
        "decimals": band_decimals(axis),
        "falling": is_wavenumber(band),
        "units": pretty_units(band),
        "xLabel": axis_label(band, "Band"),
        "yLabel": value_label(segmentation[mean]),
        "curves": _pack(np.nan_to_num(np.rint((curves - lows) / np.where(units, units, 1)), nan=MISSING)),
        "lows": lows.ravel().tolist(),
        "scales": units.ravel().tolist(),
        "rows": curve_of_row.tolist(),
    }


def _average_bands(values: np.ndarray, step: int) -> np.ndarray:
    """The means of each `step` bands along the last axis, over those that are not NaN."""
    starts = np.arange(0, values.shape[-1], step)
    known = np.isfinite(values)
    sums = np.add.reduceat(np.where(known, values, 0), starts, -1, dtype=float)
    with np.errstate(invalid="ignore"):
        return sums / np.add.reduceat(known, starts, -1, dtype=float)


def _pack(values: np.ndarray) -> str:
    """Whole numbers as text: 16 bits each, deflated, in base 64."""
    return base64.b64encode(zlib.compress(values.astype("<u2").tobytes(), 3)).decode()
