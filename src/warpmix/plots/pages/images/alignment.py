"""Examples of alignment in a report of images, from the best fit to the worst."""

from typing import NamedTuple

import numpy as np

from warpmix.plots.images import Grid, mapped_grid
from warpmix.plots.pages.images.image_set import ImageSet, draw_mosaic
from warpmix.plots.pages.report import Report
from warpmix.plots.pixels import grey_limits, image_uri, to_unit_range

MOST_EXAMPLES = 12
MOST_DRAWN = 5
GRID_UNITS = 2000
"""The side of a picture in the whole numbers in which the page is given its grid."""
UNIT_RANGE = (0.0, 1.0)


class Example(NamedTuple):
    """Its pictures have black at 0 and white at 1, since images may differ in brightness."""

    name: str
    group: int
    given: np.ndarray
    aligned: np.ndarray
    grid: Grid


def spread_by_fit(images: ImageSet, most: int) -> np.ndarray:
    """The indices of images that are evenly spread from the best fit to the worst, whatever their names."""
    ranked = np.lexsort((images.distance, images.outlier))
    return ranked[np.unique(np.linspace(0, len(images) - 1, most).round().astype(int))]


def add_alignment(report: Report, images: ImageSet) -> None:
    examples = [_example(images, index) for index in spread_by_fit(images, MOST_EXAMPLES)]
    _draw(report, examples, images.is_atlas)
    view = images.view()
    templates = {
        group: image_uri(view.picture(images.mean("template", group)))
        for group in sorted({example.group for example in examples})
    }
    shown = [
        {
            "name": example.name,
            "group": example.group,
            "given": image_uri(example.given, UNIT_RANGE),
            "aligned": image_uri(example.aligned, UNIT_RANGE),
            "grid": [np.rint(GRID_UNITS * line).astype(int).ravel().tolist() for line in example.grid],
        }
        for example in examples
    ]
    height, width = examples[0].aligned.shape[:2]
    report.add(
        "images/alignment.html",
        data={"templates": templates, "examples": shown},
        images=images,
        ratio=width / height,
        grid_units=GRID_UNITS,
    )


def _example(images: ImageSet, index: int) -> Example:
    image = images.image(index)
    warp = images.warps[index]
    given = images.own_view().picture(image)
    aligned = images.view().picture(image, warp.positions)
    limits = grey_limits(given)
    return Example(
        name=images.names[index],
        group=int(images.groups[index]),
        given=to_unit_range(given, limits),
        aligned=to_unit_range(aligned, limits),
        grid=[] if images.is_volume else mapped_grid(warp.positions, warp.shape, warp.source_shape),
    )


def _draw(report: Report, examples: list[Example], is_atlas: bool) -> None:
    """The pictures of one mosaic have one size, which an atlas and its images need not have."""
    drawn = [
        examples[i] for i in np.unique(np.linspace(0, len(examples) - 1, MOST_DRAWN).round().astype(int))
    ]
    rows = {} if is_atlas else {"As given": [example.given for example in drawn]}
    rows["Aligned"] = [example.aligned for example in drawn]
    draw_mosaic(
        report,
        "alignment",
        list(rows.values()),
        list(rows),
        column_labels=[example.name for example in drawn],
        limits=UNIT_RANGE,
        grids={} if is_atlas else {(0, column): example.grid for column, example in enumerate(drawn)},
    )
