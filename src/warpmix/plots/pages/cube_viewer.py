"""The data behind the map and the spectra that a cube's report lets its reader explore."""

import base64
import math
import zlib
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from warpmix.palette import class_colours
from warpmix.plots.maps import MapFrame, overview_picture
from warpmix.plots.pixels import data_uri, thin
from warpmix.plots.spectra import axis_label, is_wavenumber, value_label

MAP_PIXELS = 640
MAP_VALUES = 6_000_000
SPECTRUM_VALUES = 250_000
MISSING = 2**16 - 1


def viewer_content(segmentation: xr.Dataset) -> dict[str, Any]:
    """What `templates/cube.js` draws: the map and the class spectra for each K, at a bounded resolution."""
    chosen = segmentation.sizes["class"]
    maps = {int(k): segmentation["labels_by_k"].sel(n_classes=k) for k in segmentation["n_classes"]}
    spectra = {k: segmentation["mean_spectrum_by_k"].sel(n_classes=k).values[:k] for k in maps}
    maps[chosen], spectra[chosen] = segmentation["labels"], segmentation["mean_spectrum"].values
    ks = sorted(maps)

    longest = min(MAP_PIXELS, math.isqrt(MAP_VALUES // len(ks)))
    small, shares = zip(*(_thin_and_count(maps[k].values, k, longest) for k in ks), strict=True)

    band = segmentation["band"]
    step = math.ceil(band.size / np.clip(SPECTRUM_VALUES // sum(ks), 200, 2000))
    order = np.argsort(band.values)
    mean, spread = spectra[chosen], segmentation["spread"].values
    curves = np.concatenate([*(spectra[k] for k in ks), mean - spread, mean + spread])
    curves = _average_bands(curves[:, order], step)
    low, high = float(np.nanmin(curves)), float(np.nanmax(curves))
    unit = (high - low) / (MISSING - 1) or 1.0

    return {
        "overview": data_uri(overview_picture(segmentation["overview"], longest)),
        "frame": asdict(MapFrame.of(segmentation["labels"])),
        "band_step": step,
        "data": {
            "ks": ks,
            "chosen": chosen,
            "colours": class_colours(max(ks)),
            "shares": shares,
            "shape": small[0].shape,
            "maps": _pack(np.array(small)),
            "band": _average_bands(band.values[order], step).tolist(),
            "falling": is_wavenumber(band),
            "xLabel": axis_label(band, "Band"),
            "yLabel": value_label(segmentation["mean_spectrum"]),
            "curves": _pack(np.nan_to_num(np.rint((curves - low) / unit), nan=MISSING)),
            "low": low,
            "unit": unit,
            "missing": MISSING,
            "marks": [row[np.isfinite(row)].tolist() for row in segmentation["distinctive_bands"].values],
        },
    }


def _thin_and_count(labels: np.ndarray, k: int, longest: int) -> tuple[np.ndarray, list[float]]:
    """The map at the page's size, and each class's share of the pixels of the whole map."""
    pixels = np.bincount(labels.ravel().astype(int), minlength=k + 1)[1:]
    return thin(labels, longest).copy(), (pixels / pixels.sum()).round(6).tolist()


def _average_bands(values: np.ndarray, step: int) -> np.ndarray:
    """The means of each `step` bands along the last axis, over those that are not NaN."""
    starts, known = np.arange(0, values.shape[-1], step), np.isfinite(values)
    sums = np.add.reduceat(np.where(known, values, 0), starts, -1, dtype=float)
    with np.errstate(invalid="ignore"):
        return sums / np.add.reduceat(known, starts, -1, dtype=float)


def _pack(values: np.ndarray) -> str:
    """Whole numbers as text: 16 bits each, deflated, in base 64."""
    return base64.b64encode(zlib.compress(values.astype("<u2").tobytes(), 4)).decode()
