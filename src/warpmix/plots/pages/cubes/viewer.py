"""The data behind the map and the spectra that a cube's report lets its reader explore."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from warpmix.mixture.preprocess.chain import settings_from
from warpmix.palette import UNKNOWN, class_colours
from warpmix.plots.maps import MapFrame, overview_picture
from warpmix.plots.pages.cubes.charts import MISSING, pack, packed_spectra
from warpmix.plots.pages.cubes.levels import Level
from warpmix.plots.pixels import data_uri, thin
from warpmix.plots.spectra import dead_bands

MAP_PIXELS = 640
MAP_VALUES = 6_000_000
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
        "data": {
            "levels": [_level(level) for level in levels],
            "colours": class_colours(levels[-1].k),
            "unknown": UNKNOWN,
            "shape": maps.shape[1:],
            "maps": pack(maps),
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
        "present": np.flatnonzero(level.shares).tolist(),
        "marks": [row[has].tolist() for row, has in zip(bands, present, strict=True)],
    }


def _spectra(segmentation: xr.Dataset, levels: Sequence[Level], title: str) -> dict[str, Any]:
    """For each level in turn, its classes' means and then their spreads."""
    mean, spread = VERSIONS[title]
    rows = np.concatenate([level.statistics[name] for level in levels for name in (mean, spread)])
    rows[:, dead_bands(levels[-1].statistics[mean], levels[-1].statistics[spread])] = np.nan
    return packed_spectra(title, segmentation[mean], rows)
