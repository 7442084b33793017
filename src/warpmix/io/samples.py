"""Which files are the samples of a study, and their names. Quick, since it runs before any job."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from warpmix.errors import InputError
from warpmix.io.guards import listed
from warpmix.io.sources import EXAMPLE, EXAMPLE_SECTIONS, cube_files, source_files
from warpmix.settings.config import name_after, safe_name
from warpmix.settings.paths import SourcePath, names_many


def find_samples(
    sources: str | Path | Sequence[str | Path], others: Iterable[str] = ()
) -> dict[str, SourcePath]:
    """The cubes that files, folders and patterns name, by the names of their results.

    A name is the file's stem, after its folders if stems repeat. The files of `others`, such as masks and
    a library, are no samples although they lie in the folder.
    """
    passed_over = {file.resolve() for other in others for file in source_files(other)}
    found: list[str] = []
    for source in map(str, [sources] if isinstance(sources, str | Path) else sources):
        if source == f"{EXAMPLE}sections":
            found += [EXAMPLE + name for name in EXAMPLE_SECTIONS]
        elif names_many(source):
            found += [str(file) for file in cube_files(source) if file.resolve() not in passed_over]
        else:
            found.append(source)
    if not found:
        raise InputError("there is no sample; give a list of cubes, a folder or a pattern")
    names = [name_after(source) for source in found]
    if _twin(names) and not any(source.startswith(EXAMPLE) for source in found):
        folders = [Path(source).absolute().parent for source in found]
        root = os.path.commonpath(folders)
        parts = [(*folder.relative_to(root).parts, name) for folder, name in zip(folders, names, strict=True)]
        names = [safe_name("_".join(each)) for each in parts]
    if twin := _twin(names):
        raise InputError(f"two samples are named {twin!r}; rename one, or choose by a pattern such as *.hdr")
    return dict(zip(names, map(SourcePath, found), strict=True))


def for_sample(value: Any, name: str, names: Iterable[str], key: str) -> Any:
    """The value of the setting `key` for one sample: its entry in a mapping by name, or the one for all."""
    if not isinstance(value, Mapping):
        return value
    names = list(names)
    if strangers := [str(given) for given in value if given not in names]:
        raise InputError(f"{key} names {strangers[0]!r}, which is no sample; the samples are {listed(names)}")
    return value.get(name)


def pool_shares(n_samples: int) -> int:
    """The number of samples, up to a power of two, so that one more seldom changes the others' excerpts."""
    return 1 << (n_samples - 1).bit_length()


def _twin(names: list[str]) -> str | None:
    """Case does not tell folders apart on every file system."""
    counts = Counter(name.casefold() for name in names)
    return next((name for name in names if counts[name.casefold()] > 1), None)
