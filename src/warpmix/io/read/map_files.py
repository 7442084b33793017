"""A mask or a map of labels, from a file in any format."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.formats.file_array import Stored
from warpmix.io.formats.number_tables import parse_numbers
from warpmix.io.read.arrays import read_arrays
from warpmix.io.read.finding import find_array, long_axes, role_of
from warpmix.io.sources import existing, format_of
from warpmix.io.text import read_text

_ACCEPTED = "a picture, TIFF, ENVI, NetCDF, HDF5, MATLAB, NIfTI, .npy, .npz or text"


def read_map_file(path: str | Path, shape: Sequence[int]) -> np.ndarray:
    """Whole numbers (y, x), where 0 is masked, unlabelled or missing. Colours are numbered; black is 0."""
    path, shape = existing(path), tuple(shape[:2])
    with guards.reading(path):
        values = np.nan_to_num(_values(path, shape), nan=0, posinf=0, neginf=0)
        if values.shape[:2] != shape:
            found, needed = (" × ".join(map(str, size[:2])) for size in (values.shape, shape))
            raise InputError(f"it is {found} pixels, but the data is {needed}; draw it on the same grid")
        if path.suffix.lower() in (".jpg", ".jpeg"):  # Compression leaves no black quite black.
            return (values.mean(axis=2) > values.max() / 2).astype(int)
        if (values != np.rint(values)).any():
            raise InputError("it holds fractions; use whole numbers, with 0 for the pixels to leave out")
        return _numbered(np.atleast_3d(values).astype(int))


def _values(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    if format_of(path) == "text":
        return _text_map(path, shape)
    if format_of(path) == "picture":
        from warpmix.io.formats.pictures import palette_indices

        if (indices := palette_indices(path)) is not None:
            return indices
    arrays = read_arrays(path, _ACCEPTED)
    is_picture = format_of(path) in ("picture", "tiff")

    def is_map(array: Stored) -> bool:
        return len(long_axes(array, 2)) == 2 or (is_picture and array.shape[:-3] in ((), (1,)))

    def fits(array: Stored) -> bool:
        return is_map(array) and sorted(array.shape[axis] for axis in long_axes(array, 2)) == sorted(shape)

    def is_named(array: Stored) -> bool:
        return fits(array) and array.name in ("labels", "mask")

    array = find_array(arrays, None, "a 2-D map (name it `labels` or `mask`)", is_named, fits, is_map)
    order = list(range(len(array.shape)))[-3:] if is_picture else long_axes(array, 2)
    if role_of(array.axes[order[0]]) == "x":
        order.reverse()
    guards.PIXELS.check(array.shape[order[0]] * array.shape[order[1]])
    return array.row_reader(order, float)(slice(0, array.shape[order[0]]))


def _text_map(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Less any empty columns at the sides, and a row and a column that merely count."""
    values = parse_numbers(read_text(path).lower().replace("true", "1").replace("false", "0")).values
    while values.shape[1] > shape[1] and (empty := [c for c in (-1, 0) if np.isnan(values[:, c]).all()]):
        values = np.delete(values, empty[0], axis=1)
    if len(values) == shape[0] + 1 and (np.diff(values[0, -shape[1] :]) == 1).all():
        values = values[1:]
    if values.shape[1] == shape[1] + 1 and (np.diff(values[:, 0]) == 1).all():
        values = values[:, 1:]
    return values


def _numbered(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] in (2, 4):
        colours, is_visible = pixels[..., :-1], pixels[..., -1:] > 0
        pixels = colours * is_visible if (colours * is_visible).any() or is_visible.all() else is_visible * 1
    if (pixels == pixels[..., :1]).all():
        return pixels[..., 0]
    codes = np.ravel_multi_index(tuple(np.moveaxis(pixels, 2, 0)), (pixels.max() + 1,) * pixels.shape[2])
    return np.searchsorted(np.union1d(codes, [0]), codes)
