"""The images of a report with their templates and warps, as its sections look at them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from warpmix.geometry import spatial_dims
from warpmix.lazy import BLOCK_VALUES
from warpmix.plots.images import LONGEST_ROW_LABEL, mosaic_size, plot_mosaic
from warpmix.plots.pages.report import Report
from warpmix.plots.pixels import image_uri
from warpmix.plots.style import LETTER_INCHES, Margins
from warpmix.plots.views import View, shown_channel
from warpmix.warp.deformation.warps import Warps
from warpmix.warp.morphometry.frames import group_of_each

PICTURE_PIXELS = 400
THUMBNAIL_PIXELS = 160


class ImageSet:
    """Indices count the images of `result`, which may be fewer than `everything` that was read."""

    def __init__(self, everything: xr.DataArray, result: xr.Dataset) -> None:
        self.everything = everything
        self.result = result
        self.warps = Warps.from_dataset(result)
        self.groups = group_of_each(result)
        self.names = names_of(result)
        self.numbers = result["image"].values
        self.distance = result["distance"].values
        self.outlier = result["outlier"].values.astype(bool)
        self.is_volume = len(spatial_dims(result)) == 3
        self.is_atlas = "naive_mean" not in result
        self.noun = "volume" if self.is_volume else "image"
        self._means: dict[tuple[str, int], np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.warps)

    def image(self, index: int) -> np.ndarray:
        return self.numbered(self.numbers[index])

    def numbered(self, number: int) -> np.ndarray:
        """The image, of all that were read, whose coordinate `image` is `number`."""
        return np.asarray(self._shown[self.everything.indexes["image"].get_loc(number)])

    def mean(self, name: str, group: int) -> np.ndarray:
        """A group's `template` or `naive_mean`."""
        if (name, group) not in self._means:
            self._means[name, group] = shown_channel(self.result[name], self.result).variable[group].values
        return self._means[name, group]

    def view(self, longest: int = PICTURE_PIXELS) -> View:
        """Of the template. The picture of a volume is two planes wide."""
        return View.of(self.result, longest // 2 if self.is_volume else longest)

    def own_view(self, longest: int = PICTURE_PIXELS) -> View:
        """Of the images as they were read."""
        return View.of(self.everything, longest // 2 if self.is_volume else longest)

    def thumbnails(self, numbers: Sequence[int] | np.ndarray) -> list[str]:
        view = self.own_view(THUMBNAIL_PIXELS)
        return [image_uri(view.picture(self.numbered(number))) for number in numbers]

    @cached_property
    def _shown(self) -> xr.Variable | np.ndarray:
        shown = shown_channel(self.everything, self.result).variable
        return shown.values if shown.size <= BLOCK_VALUES else shown


def names_of(data: xr.Dataset | xr.DataArray) -> np.ndarray:
    """Each image's file, or else its number."""
    numbers = data["image"].values.tolist()
    files = data["file"].values.tolist() if "file" in data.coords else [""] * len(numbers)
    return np.array([file or f"image {number}" for file, number in zip(files, numbers, strict=True)], object)


def draw_mosaic(
    report: Report, stem: str, rows: list[list[np.ndarray]], row_labels: Sequence[str] = (), **options: Any
) -> None:
    """Save a figure that is one mosaic. The `options` are those of `plot_mosaic`."""
    width, height = mosaic_size(rows[0][0].shape, len(rows), max(map(len, rows)))
    letters = min(max(map(len, row_labels), default=0), LONGEST_ROW_LABEL)
    margins = Margins(left=0.1 + 1.15 * LETTER_INCHES * letters, right=0.05, top=0.22, bottom=0.05)
    with report.figure(stem, size=(width - 0.95 + margins.left, height - 0.05), margins=margins) as ax:
        plot_mosaic(ax, rows, row_labels=row_labels, **options)
