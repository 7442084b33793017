"""The one physical grid of a set of images. Each is centred on it, at its true size."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.geometry import geometries, spacing_of, spatial_dims
from warpmix.io import guards
from warpmix.io.read.image_sets.runs import ImageSet
from warpmix.io.units import factor, is_default_density, parse_pixel_size

_SCANNERS_RANGE = 4
"""Scans of one collection are taken at densities within this factor, such as 300 and 1200 dpi."""
_LARGE_SIDE = 2048


@dataclass
class Grid:
    shape: tuple[int, ...]
    spacing: np.ndarray
    units: str
    pixels: np.ndarray
    """The size of an original pixel, (run, axis), in `units`."""
    notes: list[str] = field(default_factory=list)

    def to_original(self, size: tuple[int, ...], pixel: np.ndarray) -> np.ndarray:
        """From an index here to one in an image. Equal pixels coincide, so that they are copied."""
        steps = self.spacing / pixel
        starts = (np.subtract(size, 1) - steps * np.subtract(self.shape, 1)) / 2
        # Pixel sizes are stored with few digits. What drifts by a hundredth of a pixel is no difference.
        is_same = np.abs(steps - 1) * size < 0.01
        matrix = np.diag([*np.where(is_same, 1, steps), 1])
        matrix[:-1, -1] = np.where(is_same, -(np.subtract(self.shape, size) // 2), starts)
        return matrix


def grid_of(images: ImageSet, pixel_size: str | None, max_side: int | None) -> Grid:
    """The median pixel, and room for the largest image."""
    pixels, units, notes = _pixel_sizes(images, pixel_size)
    spacing = _median(images, pixels)
    extent = (_sizes(images) * pixels).max(axis=0)
    if max_side and (is_long := np.rint(extent / spacing) > max_side).any():
        spacing = np.maximum(spacing, extent[is_long].max() / max_side)
    grid = Grid(_lengths(extent, spacing), spacing, units, pixels, notes)
    if (count := math.prod(grid.shape)) > guards.PIXELS.most:
        largest = images.files[images.starts[(_sizes(images) * pixels).prod(axis=1).argmax()]]
        raise InputError(
            f"a grid that holds {largest} at the usual pixel size has {count:,} pixels, where the limit is "
            f"{guards.PIXELS.most:,}; set `max_side`, or `pixel_size` if the files' are wrong"
        )
    if other := _count(images, ~np.isclose(pixels, _median(images, pixels), rtol=1e-4).all(axis=1)):
        notes.append(f"{other} had another pixel size, and were resampled to {_product(spacing)} {units}.")
    if smaller := _count(images, (np.rint(_sizes(images) * pixels / spacing) < grid.shape).any(axis=1)):
        notes.append(
            f"{smaller} cover less than the grid of {_product(grid.shape)}; their margins are missing."
        )
    if max(grid.shape) > _LARGE_SIDE:
        notes.append(
            f"The images are {_product(grid.shape)} pixels; `max_side` would shrink them and save time."
        )
    return grid


def grid_like(like: xr.DataArray, images: ImageSet, pixel_size: str | None) -> Grid:
    """The grid of other images. What reaches beyond it is cut."""
    dims = spatial_dims(like)
    if len(dims) != len(images.runs[0].size):
        kinds = ("pictures", "volumes")[:: 1 if len(dims) == 3 else -1]
        raise InputError(f"these are {kinds[0]}, and the others are {kinds[1]}; give images of one kind")
    shape = tuple(like.sizes[dim] for dim in dims)
    spacing = spacing_of(like)
    units = like[dims[-1]].attrs.get("units", "px")
    pixels, own_units, notes = _pixel_sizes(images, pixel_size)
    if units != "px" and (scale := factor(own_units, units)):
        pixels = pixels * scale
    else:
        pixels = pixels / _median(images, pixels) * _usual_pixel(like, spacing, units)
        pixels /= _finer_frames(_sizes(images) * pixels / spacing, shape, images, notes)
    needed = np.rint(_sizes(images) * pixels / spacing).astype(int)
    if cut := _count(images, (needed > shape).any(axis=1)):
        notes.append(f"{cut} reach beyond the grid of {_product(shape)}, and their margins were cut.")
    return Grid(shape, spacing, units, pixels, notes)


def _usual_pixel(like: xr.DataArray, spacing: np.ndarray, units: str) -> np.ndarray:
    """The size of the original pixels behind a grid, which `max_side` may have coarsened."""
    if "geometry" in like.coords and "image" in like.dims:
        return spacing / np.median([np.diag(one.to_original)[:-1] for one in geometries(like)], axis=0)
    return np.minimum(spacing, 1) if units == "px" else spacing


def _finer_frames(
    needed: np.ndarray, shape: tuple[int, ...], images: ImageSet, notes: list[str]
) -> np.ndarray:
    """Without a pixel size, a larger image in the grid's proportions is that frame with finer pixels."""
    ratios = (needed / shape).max(axis=1, keepdims=True)
    is_finer = (np.abs(needed / ratios - shape) < 1).all(axis=1) & (np.rint(needed) > shape).all(axis=1)
    if finer := _count(images, is_finer):
        notes.append(f"{finer} have no pixel size to compare, and were shrunk to the frame of the others.")
    return np.where(is_finer[:, None], ratios, 1)


def _pixel_sizes(images: ImageSet, stated: str | None) -> tuple[np.ndarray, str, list[str]]:
    """The size of each run's pixels, their units, and notes. Those that are unknown are the median."""
    shape = _sizes(images).shape
    if stated:
        lengths, units = parse_pixel_size(stated)
        if len(lengths) not in (1, shape[1]):
            raise InputError(f"`pixel_size` has {len(lengths)} lengths; give one, or {shape[1]} with x last")
        return np.broadcast_to(lengths, shape).astype(float), units, []
    declared = [run.pixel_size for run in images.runs]
    if not any(declared):
        declared = _from_densities(images)
    counts = Counter(size[1] for size in declared if size)
    units = max(counts, key=lambda units: (units != "px", counts[units]), default="px")
    pixels = np.full(shape, np.nan)
    for index, size in enumerate(declared):
        pixels[index] = size[0] * (factor(size[1], units) or np.nan) if size else np.nan
    is_unknown = np.isnan(pixels[:, 0])
    if is_unknown.all():
        return np.ones(shape), "px", []
    pixels[is_unknown] = _median(images, pixels)
    notes = []
    if unknown := _count(images, is_unknown):
        notes.append(f"{unknown} give no pixel size, and were taken to have that of the others.")
    return pixels, units, notes


def _from_densities(images: ImageSet) -> list[tuple[np.ndarray, str] | None]:
    """A scanner's dots per inch. Those that cameras and editors write by default count only beside such."""
    densities = [run.dots_per_inch if min(run.dots_per_inch or [0]) > 0 else None for run in images.runs]
    chosen = [density[-1] for density in densities if density and not is_default_density(density[-1])]
    if not chosen or len(images.runs[0].size) == 3:
        return [None] * len(densities)
    typical = np.median(chosen)

    def is_believed(density: float) -> bool:
        return (
            not is_default_density(density)
            or abs(math.log(density / typical)) < math.log(_SCANNERS_RANGE) + 0.01
        )

    return [(25.4 / np.array(one), "mm") if one and is_believed(one[-1]) else None for one in densities]


def _median(images: ImageSet, pixels: np.ndarray) -> np.ndarray:
    """Over images, along each axis; of two, the finer."""
    each = np.repeat(pixels, [run.count for run in images.runs], axis=0)
    return np.nanquantile(each, 0.5, axis=0, method="lower")


def _sizes(images: ImageSet) -> np.ndarray:
    return np.array([run.size for run in images.runs])


def _lengths(extent: np.ndarray, spacing: np.ndarray) -> tuple[int, ...]:
    return tuple(max(1, round(length)) for length in (extent / spacing).tolist())


def _count(images: ImageSet, of_run: np.ndarray) -> str:
    """`3 of 12 images (a.png, b.png, c.png)`, or nothing if the flag of no run is set."""
    flags = np.repeat(of_run, [run.count for run in images.runs])
    names = [images.files[index] for index in np.flatnonzero(flags)]
    return f"{len(names)} of {len(flags)} images ({guards.listed(names, 3)})" if names else ""


def _product(lengths: np.ndarray | tuple[int, ...]) -> str:
    return " × ".join(f"{length:.4g}" if isinstance(length, float) else str(length) for length in lengths)
