"""The map of each number of classes that a report steps through, with what is said of its classes."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from warpmix.mixture.describe.editing import class_names
from warpmix.palette import class_colours

STATISTICS = (
    "pixels",
    "area",
    "mean_spectrum",
    "spread",
    "preprocessed_spectrum",
    "preprocessed_spread",
    "distinctive_bands",
    "distinctive_contrast",
)
MOST_LEVELS = 40


class Classes(NamedTuple):
    """The classes of a result that have pixels. Annotations keep the user's numbers, and may skip some."""

    indices: np.ndarray
    names: list[str]
    colours: list[str]

    @classmethod
    def of(cls, result: xr.Dataset, most: int | None = None) -> Self:
        indices = np.flatnonzero(np.atleast_2d(result["pixels"].values).any(axis=0))[:most]
        names = class_names(result)
        colours = class_colours(len(names))
        return cls(indices, [names[index] for index in indices], [colours[index] for index in indices])


@dataclass(frozen=True)
class Level:
    """One map. `statistics` are by class, under the names that a segmentation gives them."""

    labels: xr.Variable
    statistics: dict[str, np.ndarray]
    names: list[str]
    """Empty where the user gave none."""
    is_chosen: bool

    @property
    def k(self) -> int:
        return len(self.names)

    @property
    def shares(self) -> np.ndarray:
        return self.statistics["pixels"] / max(1, self.statistics["pixels"].sum())

    def rows(self, decimals: int) -> list[dict[str, Any]]:
        """The table of its classes that have pixels."""
        bands = self.statistics["distinctive_bands"]
        contrast = self.statistics["distinctive_contrast"]
        return [
            {
                "number": index + 1,
                "name": self.names[index],
                "colour": colour,
                "share": self.shares[index],
                "area": self.statistics["area"][index],
                **bands_as_text(bands[index], contrast[index], decimals),
            }
            for index, colour in enumerate(class_colours(self.k))
            if self.shares[index]
        ]


def levels_of(segmentation: xr.Dataset) -> list[Level]:
    """By rising K, those nearest the chosen map, which stands for its K with the user's names and edits."""
    chosen = segmentation.sizes["class"]
    own = {name: segmentation[name].values for name in STATISTICS}
    names = segmentation["class_name"].values.tolist()
    levels = [Level(segmentation["labels"].variable.compute(), own, names, is_chosen=True)]
    by_k = {name: segmentation[f"{name}_by_k"].values for name in STATISTICS}
    maps = segmentation["labels_by_k"].variable
    for index, k in enumerate(segmentation["n_classes"].values.tolist()):
        if k != chosen:
            statistics = {name: values[index, :k] for name, values in by_k.items()}
            kept = [names[i] if i < chosen and _is_same(own, statistics, i) else "" for i in range(k)]
            levels.append(Level(maps[index], statistics, kept, is_chosen=False))
    nearest = sorted(levels, key=lambda level: abs(level.k - chosen))[:MOST_LEVELS]
    return sorted(nearest, key=lambda level: level.k)


def _is_same(first: dict[str, np.ndarray], second: dict[str, np.ndarray], index: int) -> bool:
    """Whether a class has the same pixels on two maps, so that its name holds on both."""
    return all(
        np.array_equal(first[name][index], second[name][index], True) for name in ("pixels", "mean_spectrum")
    )


def bands_as_text(positions: np.ndarray, contrast: np.ndarray, decimals: int) -> dict[str, str]:
    """The bands that a class `has` and those that it `lacks`, most telling first."""
    signs = {"has": contrast > 0, "lacks": contrast < 0}
    return {verb: ", ".join(f"{band:.{decimals}f}" for band in positions[own]) for verb, own in signs.items()}


def band_decimals(axis: np.ndarray) -> int:
    """As many as tell neighbouring bands apart."""
    steps = np.diff(np.unique(axis))
    return max(0, math.ceil(-math.log10(np.median(steps)) - 1e-6)) if steps.size else 0
