"""Where compiled kernels are kept: a folder for each kind of processor and each state of the code."""

import hashlib
import os
import re
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from warpmix.digests import digest, imported_files, source

_DEFINES_KERNELS = re.compile(r"^@(kernel|overload|intrinsic)\b", re.MULTILINE)


def cache_folder(module: Path) -> Path:
    """The folder for the kernels of `module`.

    numba sees changes only in a kernel's own file, and its index takes no lock, so that nodes of two
    kinds could load each other's code. The path keeps both apart.
    """
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("warpmix"))
    return root / _processor() / digest(kernel_files(module))


def kernel_files(module: Path) -> list[Path]:
    """The files of every kernel that `module` can call."""
    return [file for file in imported_files(module) if _DEFINES_KERNELS.search(source(file))]


def is_usable(folder: Path) -> bool:
    """Whether `folder` exists or can be made, and can be written to."""
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


@cache
def _processor() -> str:
    from llvmlite import binding

    name = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
    features = os.environ.get("NUMBA_CPU_FEATURES") or binding.get_host_cpu_features().flatten()
    return f"{name}-{hashlib.sha256(features.encode()).hexdigest()[:8]}"
