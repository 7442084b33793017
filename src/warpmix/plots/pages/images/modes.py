"""The modes of shape in a report of images."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from warpmix.plots.pages.html import percent
from warpmix.plots.pages.images.image_set import ImageSet, draw_mosaic
from warpmix.plots.pages.report import Report
from warpmix.plots.pixels import grey_limits, image_uri
from warpmix.plots.views import View
from warpmix.warp.morphometry.modes import mode_warp

STEPS = (-2, -1, 0, 1, 2)
MOST_MODES = 3
MOST_GROUPS = 16
WARPED_PIXELS = 2**21
"""How many pixels the section may warp, unless those of one class are more."""


def add_modes(report: Report, images: ImageSet) -> None:
    """Draw the first class's modes, and show those of as many classes as are quick to deform."""
    view = images.view()
    shares = np.nan_to_num(images.result["explained_variance"].values[:, :MOST_MODES])
    pixels = math.prod(view.picture(images.mean("template", 0)).shape[:2]) * len(STEPS) * MOST_MODES
    groups: list[dict[str, Any]] = []
    for group in np.flatnonzero(shares.any(axis=1))[: np.clip(WARPED_PIXELS // pixels, 1, MOST_GROUPS)]:
        own = images.result[["mode_coefficients"]].isel(group=group)
        names = [f"Mode {mode}, {percent(share)}" for mode, share in enumerate(shares[group], 1) if share]
        template = images.mean("template", group)
        rows = [along_mode(own, template, view, mode) for mode in range(1, len(names) + 1)]
        limits = grey_limits(rows[0][STEPS.index(0)])
        if not groups:
            steps = ["−2 sd", "Template", "+2 sd"]
            draw_mosaic(
                report, "modes", [row[::2] for row in rows], names, column_labels=steps, limits=limits
            )
        frames = [[image_uri(frame, limits) for frame in row] for row in rows]
        groups.append({"label": str(own["group"].item()), "names": names, "frames": frames})
    if groups:
        height, width = rows[0][0].shape[:2]
        n_groups = images.result.sizes["group"]
        report.add("images/modes.html", groups=groups, steps=STEPS, n_groups=n_groups, ratio=width / height)


def along_mode(result: xr.Dataset, template: np.ndarray, view: View, mode: int) -> list[np.ndarray]:
    """Pictures of one group's `template`, moved by each of `STEPS` standard deviations of a mode."""
    unit = mode_warp(result, mode, 1)
    last = np.array(unit.shape) - 1

    def moved(sd: int) -> np.ndarray:
        warp = replace(unit, coefficients=sd * unit.coefficients)
        return view.picture(template, lambda points: warp.positions(points).clip(0, last))

    return [moved(sd) if sd else view.picture(template) for sd in STEPS]
