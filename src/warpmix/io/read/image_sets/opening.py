"""The images of a folder or a stack file. Only headers are read here."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from warpmix.errors import InputError
from warpmix.geometry import LEAST_SIDE
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Stored
from warpmix.io.read.arrays import read_arrays
from warpmix.io.read.finding import find_array
from warpmix.io.read.image_sets.layout import layout_of
from warpmix.io.read.image_sets.runs import ImageSet, Run, run_of
from warpmix.io.read.image_sets.stack_labels import counts_images_last, names_and_labels, unused_labels
from warpmix.io.sources import format_of, image_files, natural_key, unread_images

_ACCEPTED = "a folder of images, or one file of TIFF, NIfTI, NRRD, MetaImage, .npy, .npz, NetCDF, HDF5 or IDX"


class Specimen(NamedTuple):
    """One image of a folder."""

    name: str
    files: list[Path]
    """One, or the slices of a DICOM series."""


def read_folder(
    folder: Path, leave_out: Sequence[Path] = (), keep_all: bool = False, volumes: bool | None = None
) -> ImageSet:
    """Sub-folders are classes. Of loose images and sub-folders, the smaller share is passed over."""
    specimens = specimens_in(folder, leave_out)
    loose = [specimen for specimen in specimens if "/" not in specimen.name]
    nested = [specimen for specimen in specimens if "/" in specimen.name]
    notes = []
    if unread := guards.listed([_printable(file.name) for file in unread_images(folder)]):
        notes.append(f"Images in formats that are not read were passed over; save them as TIFF: {unread}.")
    if loose and nested and not keep_all:
        specimens, others = (nested, loose) if len(nested) > len(loose) else (loose, nested)
        where = "outside the sub-folders" if specimens is nested else "in sub-folders"
        names = guards.listed([other.name.rpartition("/")[2] for other in others])
        notes.append(f"Images {where} were passed over: {names}.")
    return read_specimens(specimens, notes, volumes)


def specimens_in(folder: Path, leave_out: Sequence[Path] = ()) -> list[Specimen]:
    """In natural order. A DICOM series is named after the outermost folder that holds nothing else."""
    inside = [path.resolve() for path in leave_out if path.resolve() != folder.resolve()]
    inside = [
        folder / path.relative_to(folder.resolve()) for path in inside if folder.resolve() in path.parents
    ]
    groups = []
    slices = defaultdict(list)
    for file in image_files(folder):
        if any(file.is_relative_to(path) for path in inside):
            continue
        if format_of(file) == "dicom":
            slices[file.parent].append(file)
        else:
            groups.append([file])
    for files in slices.values():
        from warpmix.io.formats.imaging.itk import dicom_series

        groups += dicom_series(files)
    if not groups:
        raise InputError("it holds only the mask; give a folder of images")
    below = Counter(parent for files in groups for parent in files[0].parents) if slices else Counter()
    specimens = []
    for files in groups:
        path = files[0]
        while len(files) > 1 and below[path.parent] == 1 and path != folder:
            path = path.parent
        name = folder.resolve().name if path == folder else path.relative_to(folder).as_posix()
        specimens.append(Specimen(_printable(name), files))
    return sorted(specimens, key=lambda specimen: [natural_key(part) for part in specimen.name.split("/")])


def read_specimens(specimens: list[Specimen], notes: list[str], volumes: bool | None = None) -> ImageSet:
    """Of pictures and volumes, the kind with fewer pixels in all is passed over, as previews should be."""
    opened = {}
    several = []
    for name, files in specimens:
        opened[name], n_arrays = read_one(files, volumes=volumes)
        several += [name] * (n_arrays > 1)
    if several:
        notes.append(
            f"Of the images in each of these files, the first largest was read: {guards.listed(several)}."
        )
    pixels: Counter[int] = Counter()
    for run in opened.values():
        pixels[len(run.size)] += math.prod(run.size)
    ndim = 3 if volumes and pixels[3] else pixels.most_common(1)[0][0]
    if others := [name for name, run in opened.items() if len(run.size) != ndim]:
        kinds = "Pictures among the volumes" if ndim == 3 else "Volumes or stacks among the pictures"
        notes.append(f"{kinds} were passed over: {guards.listed(others)}.")
    runs = {name: run for name, run in opened.items() if len(run.size) == ndim}
    labels = [name.partition("/")[0] if "/" in name else "" for name in runs]
    return ImageSet(list(runs.values()), list(runs), labels, notes)


def read_one(
    files: list[Path], variable: str | None = None, volumes: bool | None = None, dtype: Any = np.float32
) -> tuple[Run, int]:
    """The one picture or volume in a file or DICOM series, and how many arrays there were to choose from."""
    with guards.reading(files[0]):
        arrays = arrays_in(files)
        if format_of(files[0]) == "tiff" and variable is None and arrays:
            array = max(arrays, key=lambda array: math.prod(array.shape[:-1]))
            _refuse_fields(array, arrays)
        else:
            array = _find_images(arrays, variable)
        return run_of(files[0], array, layout_of(array, False, volumes), dtype), len(arrays)


def arrays_in(files: list[Path], accepted: str = _ACCEPTED) -> list[Stored]:
    if len(files) == 1:
        return read_arrays(files[0], accepted)
    from warpmix.io.formats.imaging.itk import read_dicom_series

    return read_dicom_series(files)


def read_stack(path: Path, variable: str | None, volumes: bool | None = None) -> ImageSet:
    """Images are named after the file and their number, unless the file names them."""
    arrays = read_arrays(path, _ACCEPTED)
    is_paged = format_of(path) == "tiff" and variable is None and arrays
    chosen = _without_thumbnail(arrays) if is_paged else [_find_images(arrays, variable)]
    stored = chosen[0]
    notes = []
    if not is_paged and not volumes and counts_images_last(stored, arrays, format_of(path) == "matlab"):
        chosen = [
            replace(stored, axes=[Axis("y"), Axis("x"), Axis("t")])
        ]  # Unnamed, a few would be channels.
        notes.append(f"The array {stored.shape} was read as (y, x, image).")
    layouts = [layout_of(array, True, volumes) for array in chosen]
    if len({len(layout.spatial) for layout in layouts}) > 1:
        raise InputError("it holds both pictures and volumes; pick one array with `variable`")
    runs = [run_of(path, array, layout) for array, layout in zip(chosen, layouts, strict=True)]
    count = sum(run.count for run in runs)
    guards.IMAGES.check(count)
    name = _printable(path.name)
    files = [name] if count == 1 else [f"{name}[{index}]" for index in range(count)]
    labels = [""] * count
    notes += [layout.note for layout in layouts[:1] if layout.note]
    if len(chosen) < sum(
        math.prod(array.shape) >= LEAST_SIDE**2 and len(array.shape) > 1 for array in arrays
    ):
        notes += [f"Of the file's arrays, {chosen[0].name} was read."] * (variable is None)
    if format_of(path) != "tiff":
        names, found = names_and_labels(stored, arrays, count)
        files = names or files
        labels = found or labels
        if not found and (unused := guards.listed(unused_labels(stored, arrays))):
            notes.append(
                f"{unused} was passed over, since it does not give each of {count} images one class."
            )
    return ImageSet(runs, files, labels, notes)


def _without_thumbnail(arrays: list[Stored]) -> list[Stored]:
    """An unmarked thumbnail is one page, beside one series whose sides are at least twice as long."""
    if len(arrays) != 2:
        return arrays
    small, large = sorted(arrays, key=lambda array: array.shape[-2])
    is_small = all(2 * small.shape[axis] <= large.shape[axis] for axis in (-3, -2))
    return [large] if is_small and math.prod(small.shape[:-3]) == 1 else arrays


def _refuse_fields(array: Stored, arrays: list[Stored]) -> None:
    if len(alike := [other.name for other in arrays if other.shape == array.shape]) > 1:
        raise InputError(f"it holds several images ({guards.listed(alike)}); give it by itself, or save each")


def _find_images(arrays: list[Stored], variable: str | None) -> Stored:
    def n_long_axes(array: Stored) -> int:
        return sum(length >= LEAST_SIDE for length in array.shape[-4:])

    return find_array(
        arrays,
        variable,
        "images (image, y, x)",
        lambda array: len(array.shape) >= 3 and n_long_axes(array) - (array.shape[0] >= LEAST_SIDE) >= 2,
        lambda array: n_long_axes(array) >= 2,
        lambda array: len(array.shape) >= 2,
    )


def _printable(name: str) -> str:
    """A file's name need not be valid Unicode, but what we store must be."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
