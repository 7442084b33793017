"""What the experiments on images share: their samples, their settings and their folder of figures."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from warpmix.io.read.images import read_images
from warpmix.io.results import write_result
from warpmix.plots.images import mosaic_size, plot_mosaic
from warpmix.plots.style import new_figure, save_figure
from warpmix.settings.images import ImageSettings
from warpmix.warp.template.refinement import build_template
from warpmix.warp.template.result import Estimate

DEFAULT = ImageSettings()


def paper(lambda1: float = 10.0, **template: Any) -> ImageSettings:
    """The published method, with this λ₁ and these settings of the `template` section."""
    return ImageSettings.parse({"method": "paper", "matching": {"lambda1": lambda1}, "template": template})


def template_of(images: Any, settings: ImageSettings) -> Estimate:
    return build_template(images, settings.matching, settings.template, settings.pose)


def first_of_classes(example: str, labels: Iterable[str], count: int) -> dict[str, np.ndarray]:
    """The first `count` images of some classes of an example."""
    images = read_images(f"example:{example}")
    return {label: images.values[images["label"].values == label][:count] for label in labels}


class Gallery:
    """A folder of figures with their captions, and the numbers behind them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.captions: dict[str, str] = {}

    def add(self, stem: str, figure: Figure, caption: str) -> None:
        save_figure(figure, self.folder / stem)
        self.captions[stem] = caption
        (self.folder / "captions.json").write_text(json.dumps(self.captions))

    def add_mosaic(
        self, stem: str, rows: Mapping[str, Sequence[np.ndarray] | np.ndarray], caption: str, **options: Any
    ) -> None:
        """Labelled rows of images, on the grey scale 0 to 255; `options` go to `plot_mosaic`."""
        images = list(rows.values())
        figure, ax = new_figure(size=mosaic_size(images[0][0].shape, len(rows), max(map(len, images))))
        plot_mosaic(ax, images, row_labels=list(rows), limits=(0, 255), **options)
        self.add(stem, figure, caption)

    def add_numbers(self, title: str, variables: dict[str, tuple[Any, Any, str]], **coords: Any) -> None:
        """Write `numbers.nc`. Each variable is (dimensions, values, long name)."""
        described = {
            key: (dims, values, {"long_name": name}) for key, (dims, values, name) in variables.items()
        }
        write_result(xr.Dataset(described, coords, {"title": title}), self.folder / "numbers.nc")
