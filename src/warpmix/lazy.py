"""Arrays larger than memory, computed or read a block of rows at a time."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike
from xarray.backends import BackendArray
from xarray.core import indexing

BLOCK_VALUES = 2**22


def row_blocks(shape: Sequence[int]) -> list[slice]:
    """Slices of the first axis that hold about `BLOCK_VALUES` values each.

    They depend on the shape alone, so sums over blocks are the same from a file and from memory.
    """
    step = max(1, BLOCK_VALUES // max(1, math.prod(shape[1:])))
    return [slice(start, min(start + step, shape[0])) for start in range(0, shape[0], step)]


def lazy_variable(
    dims: Sequence[str], shape: Sequence[int], dtype: DTypeLike, read_rows: Callable[[slice], np.ndarray]
) -> xr.Variable:
    """A variable that calls `read_rows(slice(start, stop))` for the rows that are asked for."""
    return xr.Variable(dims, indexing.LazilyIndexedArray(_Rows(tuple(shape), np.dtype(dtype), read_rows)))


class _Rows(BackendArray):
    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, read: Callable[[slice], np.ndarray]) -> None:
        self.shape, self.dtype, self.read = shape, dtype, read

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._take)

    def __deepcopy__(self, memo: dict) -> "_Rows":
        return self  # Read-only, and `read` may hold an open file.

    def _take(self, key: tuple[Any, ...]) -> np.ndarray:
        rows, within = range(self.shape[0])[key[0]], (slice(None), *key[1:])
        if isinstance(rows, int):
            return self._take((slice(rows, rows + 1), *key[1:]))[0, ...]
        result = np.empty(np.broadcast_to(0, self.shape)[key].shape, self.dtype)
        for block in row_blocks((len(rows), rows.step, *self.shape[1:])):
            wanted = rows[block]
            result[block] = self.read(slice(wanted[0], wanted[-1] + 1))[:: rows.step][within]
        return result
