"""MATLAB files: v7.3, which is HDF5 in column-major order, and the older kinds."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import matlab

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.formats.file_array import Stored

_NUMERIC = {
    "double",
    "single",
    "logical",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}


def read_matlab(path: Path) -> list[Stored]:
    if matlab.matfile_version(str(path))[0] == 2:
        from warpmix.io.formats.hdf5 import read_hdf5

        return [array.reversed() for array in read_hdf5(path) if array.attrs.get("MATLAB_class") != "char"]
    arrays = []
    for name, shape, kind in matlab.whosmat(path):
        if kind in _NUMERIC:
            dtype = "bool" if kind == "logical" else kind
            arrays.append(Stored.whole(name, shape, dtype, partial(_load, path, name)))
        elif kind == "struct":
            guards.VALUES_AT_ONCE.check(math.prod(shape))
            arrays += _fields(name, _load(path, name))
    return arrays


def _load(path: Path, name: str) -> Any:
    value = matlab.loadmat(path, variable_names=[name], simplify_cells=True)[name]
    if isinstance(value, np.ndarray) and value.dtype.kind == "c":
        raise InputError(f"{name} is complex; save its real part or its modulus")
    return value


def _fields(name: str, value: Any) -> Iterator[Stored]:
    if isinstance(value, dict):
        for key, field in value.items():
            yield from _fields(f"{name}/{key}", field)
    elif isinstance(value, np.ndarray):
        yield Stored.sliced(name, value)
