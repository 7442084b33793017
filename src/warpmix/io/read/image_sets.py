"""The images of a folder or a stack file, each still on its own grid."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

import numpy as np

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Stored
from warpmix.io.read.arrays import read_arrays
from warpmix.io.read.finding import find_array, role_of, vectors_beside
from warpmix.io.sources import format_of, image_files

MIN_SIDE = 4
_ACCEPTED = "a folder of images, or one file of TIFF, .npy, .npz, NetCDF, HDF5, NIfTI or IDX"
_LABEL_NAMES = ("label", "labels", "class", "classes", "target", "targets", "y")


@dataclass
class Run:
    """Consecutive images of one size."""

    count: int
    size: tuple[int, int]
    is_colour: bool
    dtype: np.dtype
    read: Callable[[slice], np.ndarray]
    """Gives float32 (image, y, x, channel), with one channel or three."""
    axes: tuple[Axis, Axis] = (Axis(), Axis())
    units: str = ""


@dataclass
class ImageSet:
    runs: list[Run]
    files: list[str]
    labels: list[str]
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.starts = [0, *accumulate(run.count for run in self.runs)]

    def read(self, rows: slice) -> Iterator[np.ndarray]:
        """The images numbered `rows`, as (y, x, channel)."""
        for index in range(bisect_right(self.starts, rows.start) - 1, bisect_left(self.starts, rows.stop)):
            start, run = self.starts[index], self.runs[index]
            yield from run.read(slice(max(rows.start - start, 0), min(rows.stop - start, run.count)))


def read_folder(folder: Path, leave_out: Path | None = None, keep_all: bool = False) -> ImageSet:
    """Sub-folders are classes. Of loose images and sub-folders, the smaller share is passed over."""
    files = [file for file in image_files(folder) if not (leave_out and _is_same(file, leave_out))]
    loose, nested = ([file for file in files if (file.parent == folder) == flag] for flag in (True, False))
    notes = []
    if loose and nested and not keep_all:
        files, others = (nested, loose) if len(nested) > len(loose) else (loose, nested)
        where = "outside the sub-folders" if files is nested else "in sub-folders"
        notes.append(f"Images {where} were passed over: {guards.listed([file.name for file in others])}.")
    return read_files(folder, files, notes)


def read_files(folder: Path, files: list[Path], notes: list[str]) -> ImageSet:
    runs = []
    for file in files:
        with guards.reading(file):
            run, *others = _runs(file, read_arrays(file, _ACCEPTED), None)
            if others or run.count > 1:
                raise InputError("it is a stack or a volume; give it by itself, or move it out of the folder")
            runs.append(run)
    names = [_printable(file.relative_to(folder).as_posix()) for file in files]
    return ImageSet(runs, names, [name.partition("/")[0] if "/" in name else "" for name in names], notes)


def read_stack(path: Path, variable: str | None) -> ImageSet:
    """Images are named after the file and their number, unless the file names them."""
    arrays = read_arrays(path, _ACCEPTED)
    runs = _runs(path, arrays, variable)
    count, name = sum(run.count for run in runs), _printable(path.name)
    guards.IMAGES.check(count)
    files, labels = [name] if count == 1 else [f"{name}[{index}]" for index in range(count)], [""] * count
    if format_of(path) != "tiff":
        array = _find_images(arrays, variable)
        vectors = {key.lower(): vector for key, vector in vectors_beside(array, arrays, count).items()}
        own_labels = re.sub("^x|images", lambda part: "y" if part[0] == "x" else "labels", array.name.lower())
        if any(axis.name == "y" for axis in array.axes) or "x" in vectors:
            vectors.pop("y", None)
        files = _texts(vectors, ("file", "files", "filenames", "names")) or files
        labels = _texts(vectors, (own_labels, *_LABEL_NAMES)) or labels
    return ImageSet(runs, files, labels)


def _runs(path: Path, arrays: list[Stored], variable: str | None) -> list[Run]:
    is_paged = format_of(path) == "tiff" and variable is None and arrays
    return [_run(path, array) for array in (arrays if is_paged else [_find_images(arrays, variable)])]


def _find_images(arrays: list[Stored], variable: str | None) -> Stored:
    def n_long_axes(array: Stored) -> int:
        return sum(length >= MIN_SIDE for length in array.shape[-3:])

    return find_array(
        arrays,
        variable,
        "images (image, y, x)",
        lambda array: len(array.shape) >= 3 and min(array.shape[1:3]) >= MIN_SIDE,
        lambda array: len(array.shape) >= 2 and n_long_axes(array) >= 2,
        lambda array: len(array.shape) >= 2,
    )


def _layout(array: Stored) -> tuple[int | None, int, int, int | None]:
    """Which stored axes count images, rows, columns and channels."""
    shape, roles = array.shape, [role_of(axis) for axis in array.axes]
    if roles.count("y") == roles.count("x") == 1:
        y, x = roles.index("y"), roles.index("x")
    elif len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4) and shape[1] > MIN_SIDE):
        y, x = 0, 1
    else:
        y, x = (2, 3) if len(shape) == 4 and shape[3] > 4 and shape[1] in (1, 3) else (1, 2)
    others = [axis for axis in range(len(shape)) if axis not in (y, x)]
    if len(others) == 1 and (others[0] != 2 or shape[2] > 4):
        return others[0], y, x, None
    if len(others) > 2 or (others and shape[others[-1]] > 4):
        raise InputError(
            f"an array of shape {shape} holds volumes, and warpmix aligns 2-D images; save slices"
        )
    return others[0] if len(others) == 2 else None, y, x, others[-1] if others else None


def _run(path: Path, array: Stored) -> Run:
    image, y, x, channel = layout = _layout(array)
    size = array.shape[y], array.shape[x]
    if min(size) < MIN_SIDE:
        raise InputError(
            f"images of {size[0]} × {size[1]} pixels are too small to align; the least side is {MIN_SIDE}"
        )
    guards.PIXELS.check(size[0] * size[1])
    order, palette = [axis for axis in layout if axis is not None], array.attrs.get("palette")
    if palette is not None and not np.ptp(palette, axis=1).any():
        palette = palette[:, :1]
    n_channels = 1 if channel is None else array.shape[channel]
    read_stored = array.row_reader(order, np.float32)

    @guards.reading(path)
    def read(rows: slice) -> np.ndarray:
        values = read_stored(slice(0, size[0]) if image is None else rows).reshape(-1, *size, n_channels)
        values[np.isinf(values)] = np.nan
        if palette is not None:
            return np.where(np.isnan(values), values, palette[np.nan_to_num(values[..., 0]).astype(int)])
        return np.stack([_without_alpha(one) for one in values]) if n_channels in (2, 4) else values

    count, is_colour = 1 if image is None else array.shape[image], n_channels > 2
    is_colour |= palette is not None and palette.shape[1] == 3
    axes = array.axes[y], array.axes[x]
    return Run(count, size, is_colour, array.dtype, read, axes, str(array.attrs.get("units") or ""))


def _without_alpha(image: np.ndarray) -> np.ndarray:
    """Transparent pixels are missing, unless transparency is all that draws the picture."""
    colours, alpha = image[..., :-1], image[..., -1:]
    visible = colours[alpha[..., 0] > 0]
    if not len(visible):
        return colours
    if (visible == visible[0]).all():
        background = 0 if visible[0].mean() > alpha.max() / 2 else alpha.max()
        return background + (visible[0] - background) * alpha / alpha.max()
    return np.where(alpha > 0, colours, np.nan)


def _texts(vectors: dict[str, Stored], names: tuple[str, ...]) -> list[str] | None:
    vector = next((vectors[name] for name in names if name in vectors), None)
    if vector is None:
        return None
    values = vector.read().ravel().tolist()
    whole = (int(value) if isinstance(value, float) and value.is_integer() else value for value in values)
    return [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in whole]


def _is_same(file: Path, other: Path) -> bool:
    return file.name == other.name and file.samefile(other)


def _printable(name: str) -> str:
    """A file's name need not be valid Unicode, but what we store must be."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
