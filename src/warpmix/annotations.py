"""A few pixels whose class the user knows."""

import json
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from warpmix.errors import InputError

# Larger numbers are grey levels or codes: keeping them would leave hundreds of classes empty.
LARGEST_NUMBER = 64


class Annotations(NamedTuple):
    labels: np.ndarray
    """Class numbers (y, x) from 1, and 0 where there is none."""
    names: tuple[str, ...]
    """Of the classes 1, 2, ...; empty for one that has only its number."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: "ArrayLike | Annotations") -> "Annotations":
        """From a map of numbers, 0 or NaN where there is none; or of names, empty where there is none."""
        if isinstance(values, Annotations):
            return values
        array = np.asarray(values)
        if array.dtype.kind in "UO":
            text = np.array([item if isinstance(item, str) else "" for item in array.ravel()])
            names = np.union1d(text, [""])
            return cls._checked(np.searchsorted(names, text).reshape(array.shape), names[1:].tolist())
        if array.dtype.kind not in "biuf" or (np.nan_to_num(array) % 1).any() or (array < 0).any():
            raise InputError("annotations are whole numbers: classes from 1, and 0 where there is none")
        labels = np.nan_to_num(array).astype(int)
        if labels.max(initial=0) <= LARGEST_NUMBER:
            return cls(labels, ("",) * labels.max(initial=0))
        codes = np.union1d(labels, [0])
        note = f"Annotated values reach {codes[-1]}, so the classes are numbered in order and named by them."
        numbered = cls._checked(np.searchsorted(codes, labels), [str(code) for code in codes[1:]])
        return numbered._replace(notes=(note,))

    @classmethod
    def _checked(cls, labels: np.ndarray, names: list[str]) -> Self:
        if len(names) > LARGEST_NUMBER:
            raise InputError(
                f"the annotations have {len(names)} classes, and at most {LARGEST_NUMBER} are possible; in a "
                "picture, draw on black with a hard brush, and save as PNG"
            )
        return cls(labels, tuple(names))

    @classmethod
    def from_variable(cls, stored: xr.DataArray) -> Self:
        names = tuple(json.loads(stored.attrs["class_names"]))
        return cls(stored.values.astype(int), names, tuple(stored.attrs["notes"].splitlines()))

    def on(self, shape: tuple[int, ...]) -> np.ndarray:
        """The labels, for a map of this shape."""
        if self.labels.shape != shape:
            raise InputError(
                f"the annotations have shape {self.labels.shape}, but the cube has {shape} pixels"
            )
        return self.labels

    def to_variable(self) -> xr.Variable:
        attrs = {"long_name": "Annotated class; 0 where there is none", "class_names": json.dumps(self.names)}
        return xr.Variable(("y", "x"), self.labels.astype(np.int32), attrs | {"notes": "\n".join(self.notes)})


def with_common_numbers(samples: Sequence[Annotations]) -> list[Annotations]:
    """The annotations of several samples, in which one name has one number."""
    named = sorted({name for sample in samples for name in sample.names if name})
    if not named:
        names = max((sample.names for sample in samples), key=len)
        return [sample._replace(names=names) for sample in samples]
    if any("" in sample.names for sample in samples):
        raise InputError("some samples are annotated with names and some with numbers; use one kind for all")
    tables = [np.array([0, *(named.index(name) + 1 for name in sample.names)]) for sample in samples]
    return [Annotations(table[s.labels], tuple(named)) for table, s in zip(tables, samples, strict=True)]
