"""MATLAB files: v7.3, which is HDF5 in column-major order, and the older kinds, on which SciPy can crash."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import matlab

from warpmix.errors import InputError
from warpmix.io.formats.file_array import Stored
from warpmix.io.isolation import read_isolated

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NUMERIC = {"double", "single", "logical", *_INTEGERS}
_FEW_VALUES = 2**16
"""Loading so many costs less than starting another process for them."""


def read_matlab(path: Path) -> list[Stored]:
    if matlab.matfile_version(str(path))[0] == 2:
        from warpmix.io.formats.hdf5 import read_hdf5

        return [_from_hdf5(path.absolute(), array.reversed()) for array in read_hdf5(path)]
    [(loaded, large)] = read_isolated(_contents, [path])
    arrays = [array for name, value in loaded.items() for array in _arrays(name, value)]
    return arrays + [Stored.whole(*entry, partial(_load, path.absolute(), entry[0])) for entry in large]


def _from_hdf5(path: Path, array: Stored) -> Stored:
    """Characters are stored as numbers, and a cell as references to its entries."""
    import h5py

    def text(codes: np.ndarray) -> str:
        return codes.astype("<u2").tobytes().decode("utf-16-le", "replace")

    def entry(item: Any) -> Any:
        if not isinstance(item, h5py.Dataset) or item.size > _FEW_VALUES or item.external or item.is_virtual:
            return None
        return text(item[()]) if item.attrs.get("MATLAB_class") in (b"char", "char") else item[()]

    def cells() -> np.ndarray:
        with h5py.File(path, "r", locking=False) as file:
            return _entries(array.name, [entry(file[reference]) for reference in array.read().flat])

    def lines() -> np.ndarray:
        return _entries(array.name, map(text, array.read()))

    match array.attrs.get("MATLAB_class"):
        case "cell":
            return Stored.whole(array.name, (math.prod(array.shape),), object, cells)
        case "char":
            return Stored.whole(array.name, array.shape[:1], object, lines)
    return array


def _contents(path: Path) -> tuple[dict[str, Any], list[tuple[str, tuple[int, ...], str]]]:
    """Small arrays and single structs, which SciPy cannot list unloaded; and the headers of other arrays."""
    at_once = []
    large = []
    for name, shape, kind in matlab.whosmat(path):
        if kind in _NUMERIC and math.prod(shape) > _FEW_VALUES:
            large.append((name, shape, kind.replace("logical", "uint8")))
        elif kind in _NUMERIC or (kind == "struct" and math.prod(shape) == 1):
            at_once.append(name)
        elif kind in ("cell", "char"):
            large.append((name, (math.prod(shape),), "object"))
    return matlab.loadmat(path, variable_names=at_once), large


def _load(path: Path, name: str) -> np.ndarray:
    [loaded] = read_isolated(partial(matlab.loadmat, variable_names=[name]), [path])
    if np.iscomplexobj(loaded[name]):
        raise InputError(f"{name} is complex; save its real part or its modulus")
    return _entries(name, loaded[name].flat) if loaded[name].dtype.kind in "OU" else loaded[name]


def _entries(name: str, cells: Iterable[Any]) -> np.ndarray:
    """The word or number in each cell, or in each row of characters, which MATLAB pads with spaces."""
    values = [np.asarray(cell) for cell in cells]
    if any(value.size != 1 or value.dtype.kind not in "biufU" for value in values):
        raise InputError(
            f"a cell of {name} does not hold one word or number; give each one, or rename {name}"
        )
    return np.array([one.item().rstrip() if one.dtype.kind == "U" else one.item() for one in values], object)


def _arrays(name: str, value: Any) -> Iterator[Stored]:
    if not isinstance(value, np.ndarray) or name.startswith("__"):
        return
    if value.dtype.kind in "iufc":
        yield Stored.sliced(f"{name} (complex)" if value.dtype.kind == "c" else name, value)
    elif value.dtype.kind in "OU":
        yield Stored.whole(name, (value.size,), object, lambda: _entries(name, value.flat))
    elif value.dtype.names and value.size == 1:
        for key in value.dtype.names:
            yield from _arrays(f"{name}/{key}", value[key].item())
