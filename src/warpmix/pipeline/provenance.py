"""What a result was made from, beside its settings: the user's files and the package's code."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from warpmix.digests import PACKAGE, digest, imported_files
from warpmix.errors import InputError
from warpmix.io.sources import source_files
from warpmix.settings.config import Config


def check_sources(config: Config, results: Path) -> None:
    """Refuse a missing file, and any layout in which a job could overwrite an input or be read as one."""
    folders = [(results / dataset.name).resolve() for dataset in config.datasets]
    for dataset in config.datasets:
        for source in dataset.sources():
            try:
                _check_apart(source, folders)
            except InputError as error:
                raise InputError(f"data set {dataset.name!r}: {error}") from None


def fingerprint(sources: Iterable[str]) -> str:
    """Changes when a file behind the sources is added, removed, renamed or written to."""
    states = [(file.name, *_state(file)) for source in sources for file in _files(source)]
    return hashlib.sha256(repr(states).encode()).hexdigest()[:16]


def megabytes(sources: Iterable[str]) -> float:
    return sum(file.stat().st_size for source in sources for file in _files(source)) / 1e6


@cache
def code_digest(*scripts: Path) -> str:
    """Covers the modules that the scripts import, and the page templates and styles that lie beside them."""
    modules = {module for script in scripts for module in imported_files(script)}
    folders = {
        module.parent for module in modules if module.parent != PACKAGE and module.is_relative_to(PACKAGE)
    }
    return digest(modules.union(*map(_assets, folders)))


def origin_file() -> str:
    """An input of every first stage, as old as Snakemake's records.

    Without those records a changed setting would go unseen, so results that outlive them are made again.
    """
    origin = Path(".snakemake/warpmix-origin")
    if not origin.exists():
        origin.parent.mkdir(exist_ok=True)
        origin.touch()
    return str(origin)


@cache
def _files(source: str) -> list[Path]:
    return source_files(source)


def _state(file: Path) -> tuple[int, int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _assets(folder: Path) -> set[Path]:
    return {path for path in folder.rglob("[!.]*") if path.is_file() and ".py" not in path.name}


def _check_apart(source: str, result_folders: list[Path]) -> None:
    if not _files(source):
        return
    path = Path(source).resolve()
    for folder in result_folders:
        if path.is_relative_to(folder) or path == folder.parent:
            raise InputError(
                f"{source} overlaps the results in {folder}; choose another name or output folder"
            )
