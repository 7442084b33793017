"""Reading images from a folder or a stack file, onto one grid."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, variable_from
from warpmix.io.read.class_tables import read_classes
from warpmix.io.read.example_images import example_images
from warpmix.io.read.finding import coordinate
from warpmix.io.read.image_sets import ImageSet, read_folder, read_stack
from warpmix.io.read.map_files import read_map_file
from warpmix.io.read.resampling import fit_to_grid
from warpmix.io.sources import EXAMPLE_IMAGES, example_name, existing
from warpmix.settings.reading import ImageReading

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_LARGE_SIDE = 2048


def read_images(
    path: str | Path,
    *,
    classes: str | Path | None = None,
    variable: str | None = None,
    max_side: int | None = None,
    mask: str | Path | None = None,
    like: xr.DataArray | None = None,
) -> xr.DataArray:
    """The images (image, y, x) or (image, y, x, channel) of a folder, a stack file or `example:NAME`.

    They are float32 in the input's units, with coordinates `file` and `label`. Missing pixels are NaN,
    as are those where the picture `mask` is 0. `like` are images whose grid and colours these must take.
    The other options are those of `ImageReading`. A large set is read when it is used.
    """
    ImageReading.parse({"variable": variable, "max_side": max_side})
    with guards.reading(path):
        images = _open(path, variable, mask, has_table=classes is not None)
        if classes is not None:
            images.labels = read_classes(classes, images.files)
        if like is None:
            source_grid, is_colour = _usual_size(images), any(run.is_colour for run in images.runs)
            grid = _shrunk(source_grid, max_side)
        else:
            grid, is_colour = (like.shape[1], like.shape[2]), like.ndim == 4
            source_grid = tuple(like.attrs.get("source_shape", grid))
        hidden = None if mask is None else _hidden_pixels(mask, source_grid, grid)
        pixels = _on_one_grid(path, images, grid, is_colour, hidden)
    coords = {
        "image": np.arange(len(images.files)),
        "file": ("image", np.array(images.files, object)),
        "label": ("image", np.array(images.labels, object)),
    }
    attrs = {
        "long_name": "images",
        "units": images.runs[0].units,
        "source_dtype": np.result_type(*{run.dtype for run in images.runs}).name,
        "source_shape": np.array(source_grid),
        "notes": "\n".join(images.notes + _notes(images, grid)),
    }
    spatial = _grid_coords(images, source_grid, grid) if like is None else {"y": like["y"], "x": like["x"]}
    return xr.DataArray(pixels, coords | spatial, name="images", attrs=attrs)


def _open(source: str | Path, variable: str | None, mask: str | Path | None, has_table: bool) -> ImageSet:
    if name := example_name(source, EXAMPLE_IMAGES):
        return example_images(name)
    if not (path := existing(source)).is_dir():
        return read_stack(path, variable)
    if variable is not None:
        raise InputError("`variable` picks an array in a file, but this is a folder; remove that key")
    return read_folder(path, None if mask is None else existing(mask), keep_all=has_table)


def _usual_size(images: ImageSet) -> tuple[int, int]:
    """The commonest size; among equally common ones, that of median area."""
    counts: Counter[tuple[int, int]] = Counter()
    for run in images.runs:
        counts[run.size] += run.count
    most = max(counts.values())
    tied = sorted((size for size, count in counts.items() if count == most), key=lambda s: (s[0] * s[1], s))
    return tied[len(tied) // 2]


def _shrunk(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    scale = min(1, (max_side or max(size)) / max(size))
    return max(1, round(scale * size[0])), max(1, round(scale * size[1]))


def _hidden_pixels(mask: str | Path, source_grid: tuple[int, int], grid: tuple[int, int]) -> np.ndarray:
    kept = read_map_file(mask, source_grid) != 0
    if not kept.any():
        raise InputError(f"the mask {mask} is 0 everywhere; make it non-zero on the pixels to keep")
    return ~(fit_to_grid(kept[..., None].astype(np.float32), grid)[..., 0] >= 0.5)


def _on_one_grid(
    path: str | Path, images: ImageSet, grid: tuple[int, int], is_colour: bool, hidden: np.ndarray | None
) -> xr.Variable:
    def read_rows(rows: slice) -> np.ndarray:
        block = np.empty((rows.stop - rows.start, *grid, 3 if is_colour else 1), np.float32)
        for index, image in enumerate(images.read(rows)):
            loses_colour = image.shape[2] > block.shape[3]
            block[index] = fit_to_grid((image * _LUMA).sum(2, keepdims=True) if loses_colour else image, grid)
        if hidden is not None:
            block[:, hidden] = np.nan
        return block if is_colour else block[..., 0]

    shape = (len(images.files), *grid, 3)[: 4 if is_colour else 3]
    return variable_from(path, ("image", "y", "x", "channel")[: len(shape)], shape, np.float32, read_rows)


def _grid_coords(images: ImageSet, source_grid: tuple[int, int], grid: tuple[int, int]) -> dict[str, tuple]:
    """The positions of the pixels, as the first image of the usual size gives them."""
    axes = next(run.axes for run in images.runs if run.size == source_grid)
    coords = {}
    for dim, axis, old, new in zip("yx", axes, source_grid, grid, strict=True):
        if old != new:
            centres = (np.arange(new) + 0.5) * old / new - 0.5
            axis = (
                Axis()
                if axis.values is None
                else replace(axis, values=np.interp(centres, range(old), axis.values))
            )
        coords[dim] = coordinate(dim, axis, new)
    return coords


def _notes(images: ImageSet, grid: tuple[int, int]) -> list[str]:
    notes = []
    if resized := sum(run.count for run in images.runs if run.size != grid):
        notes.append(
            f"{resized} of {len(images.files)} images had another size and were resized to fit "
            f"{grid[0]} × {grid[1]} pixels, keeping their aspect ratio."
        )
    if len(types := sorted({run.dtype.name for run in images.runs})) > 1:
        notes.append(f"The images mix {' and '.join(types)} values, which were kept as stored.")
    plain = {label: normalize("NFKC", label).casefold().strip(". ") for label in set(images.labels)}
    counts = Counter(plain.values())
    if alike := sorted(repr(label) for label in plain if counts[plain[label]] > 1):
        notes.append(f"These classes are spelled nearly alike, and were kept apart: {guards.listed(alike)}.")
    if max(grid) > _LARGE_SIDE:
        notes.append(
            f"The images are {grid[0]} × {grid[1]} pixels; `max_side` would shrink them and save time."
        )
    return notes
