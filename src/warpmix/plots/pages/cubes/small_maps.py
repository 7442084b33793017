"""Maps beside the main one: as figures, and as small pictures with a scale bar."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from warpmix.plots.maps import MapFrame, legend_inches, marked_labels
from warpmix.plots.pages.report import Report
from warpmix.plots.pixels import colour_labels, data_uri, thin
from warpmix.plots.style import Margins

SMALL_MAP_PIXELS = 320
LEAST_INCHES = 1.2


def map_figure(
    report: Report, stem: str, labels: xr.DataArray, legend: Sequence[str]
) -> AbstractContextManager[Any]:
    """The Axes of a figure that fits the map, with room for a legend of these entries."""
    width, height = (max(side, LEAST_INCHES) for side in MapFrame.of(labels).inches(3.6))
    margins = Margins(left=0.05, right=0.1 + legend_inches(legend, height), top=0.05, bottom=0.25)
    return report.figure(stem, size=(width + 0.05 + margins.right, height + 0.3), margins=margins)


def small_map(result: xr.Dataset) -> dict[str, Any]:
    """What the macro `map` of `templates/cubes/parts.html` shows, and the shares of the classes."""
    labels = marked_labels(result)
    unknown, _, *pixels = np.bincount(labels.values.ravel() + 1, minlength=result.sizes["class"] + 2).tolist()
    return {
        "src": data_uri(colour_labels(thin(labels, SMALL_MAP_PIXELS)), exact=True),
        "frame": asdict(MapFrame.of(labels)),
        "shares": np.divide(pixels, max(1, sum(pixels))),
        "unknown": unknown / max(1, unknown + sum(pixels)),
    }
