"""The decorator for hot loops, and the place of their compiled code."""

import inspect
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from warpmix.digests import digest, imported_files, source

# Enough to vectorise sums and fuse products, while NaN and infinity keep their meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("warpmix"))


def kernel_files(module: Path) -> list[Path]:
    """The files of every kernel that `module` can call: numba sees only changes in the caller's own."""
    return [file for file in imported_files(module) if "@kernel" in source(file)]


def kernel(function: Callable | None = None, **options: Any) -> Any:
    """`numba.njit`, cached on disk and free of the interpreter's lock; `options` go to numba."""
    import numba

    from warpmix.kernel_cache import SelfContained, cache_in

    if function is None:
        return partial(kernel, **options)
    compiled = numba.njit(function, pipeline_class=SelfContained, **_OPTIONS | options)
    cache_in(compiled, cache_folder() / digest(kernel_files(Path(inspect.getfile(function)))))
    return compiled
