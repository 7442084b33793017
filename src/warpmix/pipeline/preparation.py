"""What is done ahead of the jobs: compiling the kernels once, and warming the worker."""

import runpy
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from warpmix.digests import PACKAGE, WORKFLOW
from warpmix.errors import PREFIX

_SHORTEST_JOB = 0.2  # Seconds, from one small job's start to the next's.
_BRANCHES = {"images": "warp", "cube": "mixture"}
_SCRIPTS = {
    "images": ("ingest_images", "estimate_template", "export_images", "report_images"),
    "cube": ("ingest_cube", "select_model", "export_segmentation", "report_cube"),
}
"""The scripts that read, fit, export and draw: between them they import what a usual run needs."""


def compile_kernels(kinds: Iterable[str]) -> None:
    """Fill numba's cache once, or each of the first jobs would compile for itself."""
    cold = [kind for kind in kinds if not _stamp(kind).exists()]
    if cold:
        print(f"{PREFIX}compiling the kernels, once; this takes under a minute", file=sys.stderr)
    commands = {kind: f"from {_warmup_module(kind)} import warm_up; warm_up()" for kind in cold}
    compilers = {
        kind: subprocess.Popen([sys.executable, "-P", "-c", code]) for kind, code in commands.items()
    }
    for kind, compiler in compilers.items():
        if compiler.wait() == 0:
            with suppress(OSError):  # A read-only cache.
                _stamp(kind).parent.mkdir(parents=True, exist_ok=True)
                _stamp(kind).touch()


class Preparation(NamedTuple):
    run: Callable[[], object]
    patience: float = 0
    """The seconds without a job after which it starts. A job that comes while it runs has to wait."""


def preparations(kinds: Iterable[str]) -> Iterator[Preparation]:
    """What the worker does between jobs, in the order in which they need it.

    Drawing is needed last, so it is prepared while the fits run, and not in the moment before them.
    """
    yield Preparation(_store_a_result)
    last: list[Callable[[], object]] = []
    for kind in kinds:
        scripts = (WORKFLOW / "scripts" / f"{name}.py" for name in _SCRIPTS[kind])
        read, fit, export, draw = (partial(runpy.run_path, str(script)) for script in scripts)
        yield Preparation(read)
        yield Preparation(fit)
        yield Preparation(partial(_load_kernels, kind))
        last += [export, draw]
    last.append(_load_plots)
    yield from (Preparation(run, _SHORTEST_JOB) for run in last)


def _store_a_result() -> None:
    """xarray's first file makes it look for its backends."""
    import xarray as xr

    from warpmix.io.results import open_result, write_result

    with TemporaryDirectory() as folder:
        write_result(xr.Dataset(coords={"file": ["first"]}), Path(folder, "first.nc"))
        open_result(Path(folder, "first.nc")).close()


def _load_kernels(kind: str) -> None:
    if _stamp(kind).exists():
        import_module(_warmup_module(kind)).warm_up()


def _load_plots() -> None:
    import_module("warpmix.plots.pages.warmup").warm_up()


def _warmup_module(kind: str) -> str:
    return f"warpmix.{_BRANCHES[kind]}.warmup"


def _stamp(kind: str) -> Path:
    """numba keeps code apart by installation, interpreter and its own version."""
    from importlib.metadata import version

    from warpmix._jit.cache import cache_folder, kernel_files

    warmup = PACKAGE / _BRANCHES[kind] / "warmup.py"
    installed = max(file.stat().st_mtime_ns for file in kernel_files(warmup))
    return cache_folder(warmup) / f"compiled-{installed}-{sys.implementation.cache_tag}-{version('numba')}"
