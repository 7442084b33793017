"""A mask or a map of labels, from a file in any format."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from warpmix.errors import InputError
from warpmix.geometry import ALPHA
from warpmix.io import guards
from warpmix.io.formats.file_array import Stored
from warpmix.io.formats.number_tables import parse_numbers
from warpmix.io.read.finding import find_array, long_axes, role_of
from warpmix.io.read.image_sets.layout import layout_of
from warpmix.io.read.image_sets.opening import arrays_in, specimens_in
from warpmix.io.read.image_sets.runs import channel_names
from warpmix.io.sources import IMAGING_FORMATS, existing, format_of
from warpmix.io.text import read_text

_ACCEPTED = "a picture, TIFF, NIfTI, NRRD, MetaImage, ENVI, NetCDF, HDF5, MATLAB, .npy, .npz or text"


def read_map_file(
    path: str | Path,
    shape: Sequence[int] | int,
    *,
    other_shapes: Sequence[tuple[int, ...]] = (),
    colour_codes: bool = False,
) -> np.ndarray:
    """Whole numbers ([z,] y, x), upright, where 0 is masked, unlabelled or missing.

    `shape` is the size that the map must have, unless it has one of `other_shapes`; or its number of axes.
    Black is 0. Other colours are numbered from 1, or with `colour_codes` are 0xRRGGBB.
    """
    path = existing(path)
    ndim = shape if isinstance(shape, int) else len(shape)
    shapes = [] if isinstance(shape, int) else [tuple(shape), *other_shapes]
    with guards.reading(path):
        values = np.nan_to_num(_values(_files_of(path), ndim, shapes), nan=0, posinf=0, neginf=0)
        if values.ndim != ndim + 1 or (shapes and values.shape[:-1] not in shapes):
            found = " × ".join(map(str, values.shape[:-1]))
            needed = " × ".join(map(str, shapes[0])) if shapes else f"{ndim}-D"
            raise InputError(f"it is {found} pixels, but the data is {needed}; draw it on the same grid")
        if path.suffix.lower() in (".jpg", ".jpeg"):  # Compression leaves no black quite black.
            return (values.mean(axis=-1) > values.max() / 2).astype(int)
        if (values != np.rint(values)).any():
            raise InputError("it holds fractions; use whole numbers, with 0 for the pixels to leave out")
        return _numbered(values.astype(int), colour_codes)


def _files_of(path: Path) -> list[Path]:
    """A map is one file, or a folder that holds one DICOM series."""
    specimens = specimens_in(path) if path.is_dir() else []
    if len(specimens) > 1:
        raise InputError(f"it is a folder of {len(specimens)} images; give one map")
    return specimens[0].files if specimens else [path]


def _values(files: list[Path], ndim: int, shapes: list[tuple[int, ...]]) -> np.ndarray:
    """([z,] y, x, channel)."""
    kind = format_of(files[0])
    if kind == "text":
        return _text_map(files[0], shapes[0] if shapes else None)[..., None]
    if kind == "picture":
        from warpmix.io.formats.imaging.pictures import palette_indices

        if (indices := palette_indices(files[0])) is not None:
            return indices[..., None]
    arrays = arrays_in(files, _ACCEPTED)
    if kind in IMAGING_FORMATS and arrays:
        return _drawn_map(max(arrays, key=lambda array: math.prod(array.shape[:-1])))

    def is_map(array: Stored) -> bool:
        return len(long_axes(array, ndim)) == ndim

    def fits(array: Stored) -> bool:
        return sorted(array.shape[axis] for axis in long_axes(array, ndim)) in map(sorted, shapes)

    def is_named(array: Stored) -> bool:
        return (fits(array) if shapes else is_map(array)) and array.name in ("labels", "mask")

    array = find_array(arrays, None, f"a {ndim}-D map (name it `labels` or `mask`)", is_named, fits, is_map)
    order = long_axes(array, ndim)
    if role_of(array.axes[order[0]]) == "x":
        order.reverse()
    guards.check_image([array.shape[axis] for axis in order])
    return array.decoded(order, float)[..., None]


def _drawn_map(array: Stored) -> np.ndarray:
    """Transparent pixels are 0, unless transparency is all that draws the map."""
    layout = layout_of(array, is_stack=False, volumes=None)
    size = [array.shape[axis] for axis in layout.spatial]
    guards.check_image(size)
    values = array.decoded(layout.order, float).reshape(*size, -1)
    if "white_is_zero" in array.attrs and array.dtype == bool:
        return 1 - values  # A scan. ImageJ's masks invert their grey levels only on screen.
    if channel_names(array, layout)[-1] != ALPHA:
        return values
    is_visible = values[..., -1:] > 0
    colours = values[..., :-1] * is_visible
    return colours if colours.any() or is_visible.all() else is_visible * 1.0


def _text_map(path: Path, shape: tuple[int, ...] | None) -> np.ndarray:
    """Less any empty columns at the sides, and a row and a column that merely count."""
    values = parse_numbers(read_text(path).lower().replace("true", "1").replace("false", "0")).values
    if shape is None:
        return values
    while values.shape[1] > shape[1] and (empty := [c for c in (-1, 0) if np.isnan(values[:, c]).all()]):
        values = np.delete(values, empty[0], axis=1)
    if len(values) == shape[0] + 1 and (np.diff(values[0, -shape[1] :]) == 1).all():
        values = values[1:]
    if values.shape[1] == shape[1] + 1 and (np.diff(values[:, 0]) == 1).all():
        values = values[:, 1:]
    return values


def _numbered(pixels: np.ndarray, colour_codes: bool) -> np.ndarray:
    if (pixels == pixels[..., :1]).all():
        return pixels[..., 0]
    levels = max(256, pixels.max() + 1)
    codes = np.ravel_multi_index(tuple(np.moveaxis(pixels, -1, 0)), (levels,) * pixels.shape[-1])
    return codes if colour_codes else np.searchsorted(np.union1d(codes, [0]), codes)
