"""Threads that never change a result: work is split by the data, and BLAS runs on one thread."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from warpmix.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """`OMP_NUM_THREADS`, which Snakemake and Slurm set for a job, or else every core that we may use."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()  # It may list nested levels.
    return int(outermost) if outermost.isdecimal() and int(outermost) else core_count()


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], doing: str = "computing"
) -> list[Result]:
    """`function` of each item, in order. A call from within another runs on its caller's thread.

    `doing` labels the bar that long work shows.
    """
    items = list(items)

    def collected(results: Iterable[Result]) -> list[Result]:
        return list(progress(results, doing, len(items)))

    workers = 1 if _is_worker() else min(thread_count(), len(items))
    with serial_blas():
        if workers <= 1:
            return collected(map(function, items))
        with ThreadPoolExecutor(
            workers, initializer=setattr, initargs=(_this_thread, "worker", True)
        ) as pool:
            return collected(pool.map(function, items))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, whose sums have one order. Also a decorator: `@serial_blas()`."""
    if _is_worker():
        yield
    else:
        with _blas().limit(limits=1):
            yield


def _is_worker() -> bool:
    return getattr(_this_thread, "worker", False)


@cache
def _blas() -> ThreadpoolController:
    """NumPy's BLAS, and SciPy's, which kernels call. Only a library that is loaded can be limited."""
    import_module("scipy.linalg.cython_blas")
    return ThreadpoolController().select(user_api="blas")
