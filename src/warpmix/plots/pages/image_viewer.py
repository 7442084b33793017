"""The deformations in a report of images: examples of alignment, and the modes of variation."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from warpmix.plots.images import Grid, grid_lines, mosaic_size, plot_mosaic
from warpmix.plots.pages.html import percent
from warpmix.plots.pages.report import Report
from warpmix.plots.pixels import Limits, grey_limits, image_uri, shrink
from warpmix.plots.style import literal
from warpmix.warp.deformation.warps import Warp, Warps
from warpmix.warp.morphometry.frames import group_of_each
from warpmix.warp.morphometry.modes import mode_warp
from warpmix.warp.pose.similarity import homogeneous

PICTURE_PIXELS = 400
WARPED_PIXELS = 2**22
"""How many pixels a section may warp, unless its least number of pictures holds more."""
MODE_STEPS = (-2, -1, 0, 1, 2)
MOST_MODES = 3


@dataclass(frozen=True)
class Example:
    """One image, before and after alignment, at the size of the page's pictures."""

    name: str
    group: int
    original: np.ndarray
    aligned: np.ndarray
    grid: Grid
    squares: np.ndarray
    """Its sum of squared differences from the naive mean, and from the template warped onto it."""


def align_examples(images: xr.DataArray, template: xr.Dataset) -> list[Example]:
    """Align a bounded selection of `images`, the members of `template`, evenly spaced over the set."""
    wanted = np.clip(WARPED_PIXELS // (images.sizes["y"] * images.sizes["x"]), 8, 20)
    groups = group_of_each(template)
    warps = Warps.from_dataset(template)
    examples = []
    for i in np.unique(np.linspace(0, len(images) - 1, wanted).round().astype(int)):
        image, warp = images[i], warps[i]
        group, original = int(groups[i]), image.values
        if "naive_mean" in template:
            naive, sharp = (template[name][group].values for name in ("naive_mean", "template"))
            # The template is moved, not the image, whose noise interpolation would smooth.
            gaps = naive - original, warp.inverse.apply(sharp) - original
            known = np.isfinite(sum(gaps))
            squares = np.array([np.square(gap[known], dtype=float).sum() for gap in gaps])
        else:  # An atlas has another grid, to which the pose brings the image.
            original = replace(warp, coefficients=0 * warp.coefficients).apply(original)
            warp = warp.flow
            squares = np.zeros(2)
        small = shrink(original, PICTURE_PIXELS)
        warp = _resized(warp, small)
        grid = grid_lines(warp.displacement)
        examples.append(Example(name_of(image), group, small, warp.apply(small), grid, squares))
    return examples


def name_of(image: xr.DataArray) -> str:
    """An image's file, or else its number."""
    return image["file"].item() or f"image {image['image'].item()}"


def alignment_section(report: Report, examples: list[Example], template: xr.Dataset) -> dict[str, Any]:
    """Draw the figure of the deformations, and return what `templates/images.js` shows."""
    limits = grey_limits([example.original for example in examples])
    shape = template.sizes["y"], template.sizes["x"]
    drawn = examples[:: -(-len(examples) // 6)]
    with report.figure("alignment", size=mosaic_size(shape, 3, len(drawn))) as ax:
        originals, aligned = [example.original for example in drawn], [example.aligned for example in drawn]
        plot_mosaic(
            ax,
            [originals, originals, aligned],
            row_labels=["Image", "Deformation", "Aligned"],
            column_labels=[example.name for example in drawn],
            limits=limits,
            grids={(1, column): example.grid for column, example in enumerate(drawn)},
        )
    return {
        "templates": {
            group: image_uri(template["template"][group], limits, PICTURE_PIXELS)
            for group in {example.group for example in examples}
        },
        "examples": [
            {
                "name": example.name,
                "group": example.group,
                "original": image_uri(example.original, limits, PICTURE_PIXELS),
                "aligned": image_uri(example.aligned, limits, PICTURE_PIXELS),
                "grid": "".join("M" + " ".join(f"{v:.3f}" for v in line.flat) for line in example.grid),
            }
            for example in examples
        ],
    }


def modes_section(report: Report, template: xr.Dataset, limits: Limits) -> list[dict[str, Any]]:
    """Draw the first class's modes, and return those of as many classes as are quick to deform."""
    pixels = min(template.sizes["y"] * template.sizes["x"], PICTURE_PIXELS**2) * len(MODE_STEPS) * MOST_MODES
    varying = np.flatnonzero(template["explained_variance"].fillna(0).sum("mode").values > 0)
    section: list[dict[str, Any]] = []
    for group in varying[: np.clip(WARPED_PIXELS // pixels, 1, 16)]:
        label = template["group"].values[group]
        one = template.isel(group=group, image=group_of_each(template) == group)
        shares = [share for share in one["explained_variance"].values[:MOST_MODES] if share > 1e-6]
        names = [f"Mode {mode + 1}, {percent(share)}" for mode, share in enumerate(shares)]
        rows = [_along_mode(one, mode + 1) for mode in range(len(shares))]
        if not section:
            with report.figure("modes", size=mosaic_size(rows[0][0].shape, len(rows), len(MODE_STEPS))) as ax:
                steps = [f"{sd:+} sd".replace("-", "−") if sd else "Template" for sd in MODE_STEPS]
                plot_mosaic(ax, rows, row_labels=names, column_labels=steps, limits=limits)
                ax.set_xlabel(f"Class {literal(label)}" if label else "")
        frames = [[image_uri(frame, limits, PICTURE_PIXELS) for frame in row] for row in rows]
        section.append({"label": str(label), "names": names, "frames": frames})
    return section


def _along_mode(group: xr.Dataset, mode: int) -> list[np.ndarray]:
    image = shrink(group["template"], PICTURE_PIXELS)
    warp = _resized(mode_warp(group, mode, 1), image)
    return [replace(warp, coefficients=sd * warp.coefficients).apply(image, fill=None) for sd in MODE_STEPS]


def _resized(warp: Warp, image: np.ndarray) -> Warp:
    """The same warp on the grid of a smaller `image`: its coefficients are in image sides, not pixels."""
    shape = image.shape[:2]
    if warp.pose is not None:
        factors = np.divide(warp.shape, shape)
        enlarging = homogeneous(np.diag(factors), (factors - 1) / 2)
        warp = replace(warp, pose=np.linalg.solve(enlarging, warp.pose @ enlarging))
    return replace(warp, basis=replace(warp.basis, shape=shape), image_shape=None)
