"""Images as their files hold them, each still on its own grid."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from warpmix.geometry import ALPHA, RGB, Geometry
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Placement, Stored
from warpmix.io.read.image_sets.layout import Layout
from warpmix.io.units import factor, plain

GREY: tuple[str, ...] = ("grey",)


@dataclass
class Run:
    """Consecutive images of one size."""

    count: int
    size: tuple[int, ...]
    channels: tuple[str, ...]
    dtype: np.dtype
    read: Callable[[slice], np.ndarray]
    """Gives floats (image, [z,] y, x, channel)."""
    axes: tuple[Axis, ...] = ()
    units: str = ""
    """Of the values."""
    placement: Placement | None = None
    dots_per_inch: tuple[float, ...] | None = None

    @cached_property
    def pixel_size(self) -> tuple[np.ndarray, str] | None:
        """The spacing along each axis, and its units, if the file declares them. Slices default to cubes."""
        if not self.axes or not (across := _step(self.axes[-1])):
            return None
        units = plain(self.axes[-1].units)
        steps = np.array(
            [_step(axis) * (factor(plain(axis.units), units) or 1) or across for axis in self.axes]
        )
        return None if not units and (steps == 1).all() else (steps, units or "px")

    def geometry(self, to_original: np.ndarray) -> Geometry:
        ndim = len(self.size)
        if self.placement is None:
            steps, units = self.pixel_size or (np.ones(ndim), "px")
            return Geometry(self.size, to_original, np.diag([*steps, 1]), units)
        to_stored = np.eye(ndim + 1)
        to_world = np.eye(ndim + 1)
        inner = slice(-len(self.placement.to_world), None)  # A TIFF places its pages, which are 1 apart.
        to_stored[inner, inner] = self.placement.to_stored
        to_world[inner, inner] = self.placement.to_world
        return Geometry(self.size, to_original, to_world, self.placement.units or "px", to_stored)


@dataclass
class ImageSet:
    runs: list[Run]
    files: list[str]
    labels: list[str]
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.starts = [0, *accumulate(run.count for run in self.runs)]

    def read(self, rows: slice) -> Iterator[tuple[int, np.ndarray]]:
        """For each of the images numbered `rows`: the number of its run, and ([z,] y, x, channel)."""
        for index in range(bisect_right(self.starts, rows.start) - 1, bisect_left(self.starts, rows.stop)):
            start = self.starts[index]
            run = self.runs[index]
            for image in run.read(slice(max(rows.start - start, 0), min(rows.stop - start, run.count))):
                yield index, image

    def each_run(self) -> Iterator[Run]:
        """The run of each image."""
        return (run for run in self.runs for _ in range(run.count))


def run_of(path: Path, array: Stored, layout: Layout, dtype: Any = np.float32) -> Run:
    """The images of an array as they look: through any palette, and missing where they are transparent."""
    size = tuple(array.shape[axis] for axis in layout.spatial)
    guards.check_image(size)
    stored = channel_names(array, layout)
    palette = array.attrs.get("palette") if stored == GREY else None
    if palette is not None and not np.ptp(palette, axis=1).any():
        palette = palette[:, :1]
    read_stack = None if layout.image is None else array.row_reader(layout.order, dtype)

    @guards.reading(path)
    def read(rows: slice) -> np.ndarray:
        values = read_stack(rows) if read_stack else array.decoded(layout.order, dtype)
        values = values.reshape(-1, *size, len(stored))
        if array.dtype.kind == "f":
            values[np.isinf(values)] = np.nan
        if white := array.attrs.get("white_is_zero"):
            values[..., 0] = white - values[..., 0]
        if palette is not None:
            return np.where(np.isnan(values), values, palette[np.nan_to_num(values[..., 0]).astype(int)])
        return np.stack([_without_alpha(one) for one in values]) if stored[-1] == ALPHA else values

    channels = stored[:-1] if stored[-1] == ALPHA else stored
    if palette is not None and palette.shape[1] == len(RGB):
        channels = RGB
    return Run(
        count=1 if layout.image is None else array.shape[layout.image],
        size=size,
        channels=channels if len(channels) > 1 else GREY,
        dtype=array.dtype,
        read=read,
        axes=tuple(array.axes[axis] for axis in layout.spatial),
        units=str(array.attrs.get("units") or ""),
        placement=array.placement,
        dots_per_inch=array.attrs.get("dots_per_inch"),
    )


def channel_names(array: Stored, layout: Layout) -> tuple[str, ...]:
    """The file's own, if it has them. Three without names are RGB, unless the format would have said so."""
    if layout.channel is None:
        return GREY
    count = array.shape[layout.channel]
    axis = array.axes[layout.channel]
    given = [] if axis.values is None else np.asarray(axis.values).tolist()
    if len(set(given)) == count and given != list(range(count)):
        names = tuple(name if isinstance(name, str) else f"{name:g} {axis.units}".strip() for name in given)
        return RGB if [name.lower() for name in names] in (list(RGB), list("rgb")) else names
    if count == len(RGB) and (array.placement is None or array.attrs.get("is_bare")):
        return RGB
    return tuple(f"channel {number}" for number in range(count))


def _step(axis: Axis) -> float:
    """0 if the axis has no positions."""
    values = np.asarray(() if axis.values is None else axis.values)
    is_usable = values.size > 1 and values.dtype.kind in "iuf" and np.isfinite(values).all()
    return float(np.ptp(values)) / (values.size - 1) if is_usable else 0.0


def _without_alpha(image: np.ndarray) -> np.ndarray:
    """Transparent pixels are missing, unless transparency is all that draws the picture."""
    colours = image[..., :-1]
    alpha = image[..., -1:]
    visible = colours[alpha[..., 0] > 0]
    if not len(visible):
        return colours
    if (visible == visible[0]).all():
        background = 0 if visible[0].mean() > alpha.max() / 2 else alpha.max()
        return background + (visible[0] - background) * alpha / alpha.max()
    return np.where(alpha > 0, colours, np.nan)
