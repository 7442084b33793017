"""NRRD, MetaImage and DICOM, through SimpleITK."""

import locale
import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from warpmix.errors import InputError
from warpmix.geometry import LEAST_SIDE, RGB
from warpmix.io import guards
from warpmix.io.companions import detached_data
from warpmix.io.formats.file_array import Stored
from warpmix.io.formats.imaging.orientation import upright
from warpmix.io.isolation import read_isolated
from warpmix.io.sources import format_of
from warpmix.io.units import plain

_READERS = {"nrrd": "NrrdImageIO", "metaimage": "MetaImageIO", "dicom": "GDCMImageIO"}
_SERIES = "0020|000e"
_POSITION = "0020|0032"
_ECHO = "0018|0086"
_PIXEL_SPACINGS = ("0028|0030", "0018|1164")
_WITHOUT_PIXELS = rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(9\.|11\.|66\b|88\.|104\.|481\.[3-9])"
"""The SOP classes of waveforms, presentation states, raw data, reports, documents, and treatment plans."""
_HEADER_SECONDS = 2
"""A sound DICOM header takes milliseconds. On a damaged one ITK can run for ever."""
_UNEVEN = 0.1
"""Steps that a slice may lie from even spacing. Positions are rounded; a lost slice gives 0.25 or more."""


def read_itk(path: Path) -> list[Stored]:
    for file in detached_data(path):
        if not file.is_file():
            raise InputError(f"its data file {file.name} is missing; put it beside the header")
    if format_of(path) == "dicom" and not dicom_series([path]):
        raise InputError("it is a DICOM document without pixels; give an image")
    reader = _header(path)
    return [_stored(reader, reader.GetSize(), _to_world(reader), [path])]


def dicom_series(files: list[Path]) -> list[list[Path]]:
    """The DICOM files of one folder, as the slices of each volume in order. Scouts and others stand alone."""
    with guards.reading(files[0]):
        _library()
    groups = defaultdict(list)
    for file, place in zip(files, read_isolated(_place, files, _HEADER_SECONDS), strict=True):
        if place:
            groups[place.series].append((place.depth, file))
    found = []
    for group in map(sorted, groups.values()):
        in_order = [file for _, file in group]
        is_volume = len(group) >= LEAST_SIDE and group[0][0] < group[-1][0]
        found += [in_order] if is_volume else [[file] for file in in_order]
    return found


class _Place(NamedTuple):
    series: Hashable
    """What the slices of one volume share."""
    depth: float


def _place(path: Path) -> _Place | None:
    """None for a document without pixels."""
    with path.open("rb") as file:
        if re.search(_WITHOUT_PIXELS, file.read(300)):
            return None
    reader = _header(path)
    to_world = _to_world(reader)
    is_slice = reader.HasMetaDataKey(_POSITION) and reader.GetSize()[2] == 1
    direction = tuple(np.round(reader.GetDirection(), 2))
    series = (_tag(reader, _SERIES), _tag(reader, _ECHO), reader.GetSize(), direction)
    return _Place(series if is_slice else path, to_world[:3, 0] @ to_world[:3, 3])


def read_dicom_series(files: list[Path]) -> list[Stored]:
    """`files` are in the order of their positions."""
    readers = [_header(file) for file in files]
    positions = np.array([reader.GetOrigin()[::-1] for reader in readers])
    step = (positions[-1] - positions[0]) / (len(files) - 1)
    even = positions[0] + np.outer(range(len(files)), step)
    if not np.linalg.norm(positions - even, axis=1).max() < _UNEVEN * np.linalg.norm(step):
        gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        raise InputError(
            f"the slices of its series are {gaps.min():.3g} to {gaps.max():.3g} mm apart; "
            "add those that are missing, or keep one for each position"
        )
    to_world = _to_world(readers[0])
    to_world[:3, 0] = step
    return [_stored(readers[0], (*readers[0].GetSize()[:2], len(files)), to_world, files)]


def _library() -> Any:
    guards.require("SimpleITK", "volumes")
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    return SimpleITK


@contextmanager
def _calling_itk() -> Iterator[None]:
    """ITK's readers leave the process in the C locale, in which Python would write text as ASCII."""
    before = locale.setlocale(locale.LC_CTYPE)
    try:
        yield
    except RuntimeError as error:  # The message begins with a path in ITK's source code.
        raise OSError(re.split(r"\(0x\w+\): |ERROR: ", str(error))[-1]) from None
    finally:
        locale.setlocale(locale.LC_CTYPE, before)


@_calling_itk()
def _header(path: Path) -> Any:
    reader = _library().ImageFileReader()
    reader.SetImageIO(_READERS[format_of(path) or "dicom"])
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _tag(reader: Any, key: str) -> str:
    return reader.GetMetaData(key).strip() if reader.HasMetaDataKey(key) else ""


def _to_world(reader: Any) -> np.ndarray:
    """From (k, j, i) to (z, y, x)."""
    ndim = reader.GetDimension()
    spatial = slice(min(ndim, 3))
    matrix = np.eye(4)
    linear = np.reshape(reader.GetDirection(), (ndim, ndim)) * reader.GetSpacing()
    matrix[spatial, spatial] = linear[spatial, spatial]
    matrix[spatial, 3] = reader.GetOrigin()[spatial]
    return matrix[np.ix_([2, 1, 0, 3], [2, 1, 0, 3])]


def _stored(reader: Any, size: tuple[int, ...], to_world: np.ndarray, files: list[Path]) -> Stored:
    sitk = _library()
    width, height, depth, *others = (*size, 1)
    shape = (math.prod(others), depth, height, width, reader.GetNumberOfComponents())
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype

    @_calling_itk()
    def load(part: slice) -> np.ndarray:
        guards.VALUES_AT_ONCE.check(math.prod(shape))
        # File by file, since each slice has a slope of its own, and so a type of its own.
        images = [sitk.ReadImage(str(file), imageIO=reader.GetImageIO()) for file in files]
        return np.concatenate([sitk.GetArrayViewFromImage(image) for image in images]).reshape(shape)[part]

    is_dicom = reader.GetImageIO() == _READERS["dicom"]
    is_rgb = shape[-1] == len(RGB) and (is_dicom or dtype == np.uint8)
    units = "mm"
    if is_dicom and depth == 1 and not any(_tag(reader, key) for key in _PIXEL_SPACINGS):
        units = ""
    elif reader.GetImageIO() == _READERS["nrrd"]:
        units = _nrrd_units(files[0]) or units
    return upright(shape, dtype, load, to_world, RGB if is_rgb else None, units)


def _nrrd_units(path: Path) -> str | None:
    """ITK passes over them."""
    with path.open("rb") as file:
        match = re.search(r'(?m)^(?:space )?units: *"([^"]+)"', file.read(2**14).decode(errors="replace"))
    return match and plain(match[1])
