"""The decorator for hot loops."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba

from warpmix._jit.cache import cache_folder, is_usable

# Enough to vectorise sums and fuse products, while NaN and infinity keep their meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable | None = None, **options: Any) -> Any:
    """`numba.njit`, cached on disk and free of the interpreter's lock; `options` go to numba.

    Where the cache cannot be written, each process compiles for itself.
    """
    if function is None:
        return partial(kernel, **options)
    folder = cache_folder(Path(inspect.getfile(function)))
    config: Any = numba.config
    usual = config.CACHE_DIR
    config.CACHE_DIR = str(folder)  # Read when a function is decorated; other packages keep their own.
    try:
        return numba.njit(function, cache=is_usable(folder), **_OPTIONS | options)
    finally:
        config.CACHE_DIR = usual
