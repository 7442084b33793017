"""An array in a file, as every format describes it: its axes, its missing values, and how to read it."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.lazy import lazy_variable, row_blocks

LOADED_VALUES = 2**25
"""Arrays up to this size are read at once; larger ones when they are used."""
SLAB_VALUES = 2**27
"""The most that is read ahead from a file whose layout does not suit reading by rows."""
CF_PACKING = (
    "_FillValue",
    "missing_value",
    "scale_factor",
    "add_offset",
    "valid_min",
    "valid_max",
    "valid_range",
)
_SHORT_RUN_BYTES = 2**15
_HUGE = 1e30
"""No measurement is this large. Headers round such markers: -3.4e38 stands for the least float32."""

Take = Callable[[int, slice], np.ndarray]


@dataclass(frozen=True)
class Axis:
    name: str = ""
    values: Any = None
    units: str = ""
    spectral: bool = False
    """Whether the format says so; otherwise the name and units may."""


class Placement(NamedTuple):
    """Homogeneous matrices from an upright index ([z,] y, x) to the file's array, and to ITK's world."""

    to_stored: np.ndarray
    to_world: np.ndarray
    units: str


@dataclass
class Stored:
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    take: Take
    """`take(axis, part)` reads a slice of one axis and the whole of the others."""
    axes: Sequence[Axis] = ()
    attrs: dict[str, Any] = field(default_factory=dict)
    """CF attributes such as `units` and `_FillValue`, and our own, such as `notes` and `map_info`."""
    chunks: Sequence[int] | None = None
    """For each axis, how many steps cost no more to read than one."""
    rank: int = 0
    """How plainly the file marks this as its main array."""
    placement: Placement | None = None

    def __post_init__(self) -> None:
        self.shape = tuple(map(int, self.shape))
        self.axes = self.axes or [Axis()] * len(self.shape)

    @classmethod
    def sliced(cls, name: str, data: Any, **details: Any) -> Self:
        """From anything that NumPy's slices index."""

        def take(axis: int, part: slice) -> np.ndarray:
            return np.asarray(data[(slice(None),) * axis + (part,)])

        return cls(name, data.shape, np.dtype(data.dtype), take, **details)

    @classmethod
    def whole(
        cls, name: str, shape: Sequence[int], dtype: Any, load: Callable[[], Any], **details: Any
    ) -> Self:
        """From a format that cannot be read in parts. What `load` gives is kept if only a part was wanted."""
        kept = cache(load)

        def take(axis: int, part: slice) -> np.ndarray:
            guards.VALUES_AT_ONCE.check(math.prod(shape))
            values = load() if part == slice(0, shape[axis]) else kept()
            return np.reshape(values, shape)[(slice(None),) * axis + (part,)]

        return cls(name, tuple(shape), np.dtype(dtype), take, **details)

    @classmethod
    def raw(
        cls, name: str, path: Path, offset: int, shape: Sequence[int], dtype: Any, **details: Any
    ) -> Self:
        """From bytes in C order. They are read, never mapped: mapped pages count as a job's memory."""
        shape = tuple(map(int, shape))
        dtype = np.dtype(dtype)
        path = path.absolute()
        needed = offset + math.prod(shape) * dtype.itemsize
        found = path.stat().st_size
        if found < needed:
            raise InputError(
                f"the header calls for {needed} bytes, but {path.name} has {found}; "
                "copy the file again, or correct the header"
            )

        def take(axis: int, part: slice) -> np.ndarray:
            return _read_raw(path, offset, shape, dtype, axis, part)

        return cls(name, shape, dtype, take, chunks=(1,) * (len(shape) - 1) + shape[-1:], **details)

    def reversed(self) -> "Stored":
        """The array as a column-major writer meant it."""
        last = len(self.shape) - 1

        def take(axis: int, part: slice) -> np.ndarray:
            return self.take(last - axis, part).T

        chunks = self.chunks and self.chunks[::-1]
        return Stored(self.name, self.shape[::-1], self.dtype, take, self.axes[::-1], self.attrs, chunks)

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "biuf"

    def read(self) -> np.ndarray:
        guards.VALUES_AT_ONCE.check(math.prod(self.shape))
        return self.take(0, slice(0, self.shape[0]))

    def decoded(self, order: Sequence[int], dtype: Any) -> np.ndarray:
        """All the rows that `row_reader` would give, with nothing kept."""
        others = [axis for axis in range(len(self.shape)) if axis not in order]
        values = _decoded(self.read().transpose(*order, *others), self.attrs, dtype)
        return values.reshape([self.shape[axis] for axis in order])

    def row_reader(self, order: Sequence[int], dtype: Any) -> Callable[[slice], np.ndarray]:
        """Reads rows of the array transposed to `order`, in physical units, with NaN for missing values.

        Axes that `order` leaves out have length 1.
        """
        others = [axis for axis in range(len(self.shape)) if axis not in order]
        take = _reading_ahead(self, order[0])
        shape = [self.shape[axis] for axis in order[1:]]

        def read_rows(rows: slice) -> np.ndarray:
            return _decoded(take(rows).transpose(*order, *others), self.attrs, dtype).reshape(-1, *shape)

        return read_rows


def variable_from(
    source: str | Path,
    dims: Sequence[str],
    shape: Sequence[int],
    dtype: Any,
    read: Callable[[slice], np.ndarray],
) -> xr.Variable:
    """A variable read from `source`: at once if it is small, and otherwise when it is used."""
    guards.VALUES.check(math.prod(shape))
    variable = lazy_variable(dims, shape, dtype, guards.reading(source)(read))
    if variable.size <= LOADED_VALUES:
        return xr.Variable(dims, variable.values)
    read(slice(0, 1))  # A file that cannot be read at all is refused now.
    return variable


def _decoded(stored: np.ndarray, attrs: dict[str, Any], dtype: Any) -> np.ndarray:
    """The one place where missing data becomes NaN. It follows the CF conventions."""
    markers = [value for key in ("_FillValue", "missing_value") for value in np.ravel(attrs.get(key, ()))]
    low, high = attrs.get("valid_range", (attrs.get("valid_min"), attrs.get("valid_max")))
    with np.errstate(over="ignore", invalid="ignore"):
        values = stored.astype(dtype, order="C")
        for marker in markers:
            if abs(float(marker)) > _HUGE:
                values[np.isclose(stored, float(marker), rtol=1e-3)] = np.nan
            elif not np.isnan(float(marker)):
                values[stored == float(marker)] = np.nan  # A Python float compares at the file's precision.
        for bound, is_beyond in ((low, np.less), (high, np.greater)):
            # A bound of another kind than the stored values is meant for the unpacked ones.
            if bound is not None and (stored.dtype.kind == "f" or isinstance(bound, Integral)):
                values[is_beyond(stored, bound)] = np.nan
        if "scale_factor" in attrs or "add_offset" in attrs:
            values *= attrs.get("scale_factor", 1)
            values += attrs.get("add_offset", 0)
    return values


def _reading_ahead(array: Stored, axis: int) -> Callable[[slice], np.ndarray]:
    """Reads slices of `axis`, keeping the last slab of chunks, so that none is decoded for every row."""
    length = array.shape[axis]
    affordable = SLAB_VALUES * length // math.prod(array.shape)
    step = min(array.chunks[axis] if array.chunks else 1, affordable)
    kept: dict[int, np.ndarray] = {}
    lock = threading.Lock()

    def part_of_slab(start: int, rows: slice) -> np.ndarray:
        if start not in kept:
            kept.clear()
            kept[start] = array.take(axis, slice(start, min(start + step, length)))
        within = slice(max(rows.start - start, 0), rows.stop - start)
        return kept[start][(slice(None),) * axis + (within,)].copy(order="K")

    def take(rows: slice) -> np.ndarray:
        with lock:
            if step <= max(1, (rows.stop - rows.start) // 2):
                return array.take(axis, rows)
            starts = range(rows.start - rows.start % step, rows.stop, step)
            return np.concatenate([part_of_slab(start, rows) for start in starts], axis)

    return take


def _read_raw(
    path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype, axis: int, part: slice
) -> np.ndarray:
    runs = math.prod(shape[:axis])
    length = shape[axis]
    inner = math.prod(shape[axis + 1 :])
    result = np.empty((runs, part.stop - part.start, inner), dtype)
    with path.open("rb") as file:

        def fill(target: np.ndarray, step: int) -> np.ndarray:
            file.seek(offset + step * inner * dtype.itemsize)
            if file.readinto(target.view(np.uint8).data) != target.nbytes:
                raise EOFError("the file has become shorter")
            return target

        if length * inner * dtype.itemsize > _SHORT_RUN_BYTES:
            for run in range(runs):
                fill(result[run], run * length + part.start)
        else:  # Reading what lies between is quicker than seeking past it.
            for block in row_blocks((runs, length, inner)):
                whole_runs = np.empty((block.stop - block.start, length, inner), dtype)
                result[block] = fill(whole_runs, block.start * length)[:, part]
    return result.reshape(*shape[:axis], -1, *shape[axis + 1 :])
