"""The user's files that a config names: whether they can be used, and what they hold."""

import os
from collections.abc import Iterable
from pathlib import Path

from warpmix.errors import InputError
from warpmix.io.sources import source_files
from warpmix.pipeline.records.contents import digest_of_value, digests_of_files
from warpmix.pipeline.records.ledger import Ledger
from warpmix.pipeline.records.origins import refuse_another_origin
from warpmix.settings.config import Config


def check_sources(config: Config, results: Path) -> None:
    """Refuse a missing file, a source among the results, and a folder with another source's results."""
    folders = [(results / dataset.name).resolve() for dataset in config.datasets]
    templates = templates_of(config, results)
    for dataset, folder in zip(config.datasets, folders, strict=True):
        try:
            for source in dataset.sources():
                if templates.get(Path(source).resolve(), dataset.name) == dataset.name:
                    _check_apart(source, folders)
            refuse_another_origin(Ledger(folder), dataset.sources(dataset.kind))
        except InputError as error:
            raise InputError(f"data set {dataset.name!r}: {error}") from None


def templates_of(config: Config, results: Path) -> dict[Path, str]:
    """The name of the data set that makes each template: the one result that may be another's source."""
    names = (dataset.name for dataset in config.datasets if dataset.kind == "images")
    return {(results / name / "template.nc").resolve(): name for name in names}


def fingerprint(source: str) -> str:
    """A digest of the contents and relative paths of a source's files, wherever the source lies."""
    if not (files := source_files(source)):
        return source
    root = source if Path(source).is_dir() else os.path.commonpath([file.absolute().parent for file in files])
    names = [os.path.relpath(file, root) for file in files]
    return digest_of_value([names, digests_of_files(files, source)])


def megabytes(sources: Iterable[str]) -> float:
    return sum(file.stat().st_size for source in sources for file in source_files(source)) / 1e6


def _check_apart(source: str, result_folders: list[Path]) -> None:
    if not source_files(source):
        return
    path = Path(source).resolve()
    for folder in result_folders:
        if path.is_relative_to(folder) or path == folder.parent:
            raise InputError(
                f"{source} overlaps the results in {folder}; choose another name or output folder"
            )
