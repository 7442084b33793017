"""`.npy` and `.npz`. Arrays of objects are pickles, and are never loaded."""

import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from warpmix.errors import InputError
from warpmix.io.formats.file_array import Stored


def read_npy(path: Path) -> list[Stored]:
    with path.open("rb") as file:
        shape, is_fortran, dtype = _header(file)
        if dtype.hasobject:
            raise InputError("it holds pickled objects, which are never loaded; save an array of numbers")
        array = Stored.raw("", path, file.tell(), shape[::-1] if is_fortran else shape, dtype)
    return [array.reversed() if is_fortran else array]


def read_npz(path: Path) -> list[Stored]:
    with zipfile.ZipFile(path) as archive:
        return [_member(path, archive, item) for item in archive.infolist() if item.filename.endswith(".npy")]


def _member(path: Path, archive: zipfile.ZipFile, item: zipfile.ZipInfo) -> Stored:
    def load() -> np.ndarray:
        with zipfile.ZipFile(path) as reopened, reopened.open(item.filename) as member:
            return npy.read_array(member, allow_pickle=False)

    with archive.open(item) as file:
        shape, _, dtype = _header(file)
    name = item.filename.removesuffix(".npy") + (" (pickled, so never loaded)" if dtype.hasobject else "")
    return Stored.whole(name, shape or (1,), dtype, load)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    return (
        npy.read_array_header_1_0(file) if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0(file)
    )
