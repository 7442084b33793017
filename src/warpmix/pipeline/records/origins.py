"""Whose results a folder holds, so that those of another source are never replaced."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from warpmix.errors import InputError
from warpmix.io.sources import source_files
from warpmix.pipeline.records.contents import digests_of_files, write_json
from warpmix.pipeline.records.ledger import Ledger
from warpmix.pipeline.records.unrecorded import unrecorded_source

_MOST_FILES = 1000  # Enough to know a source again.


@dataclass(frozen=True)
class Origin:
    """A data set's source: its `places`, also as `seen_from_results`, and its files' `sizes` by digest."""

    places: list[str]
    seen_from_results: list[str]
    sizes: dict[str, int]

    @classmethod
    def of(cls, sources: Sequence[str], folder: Path) -> Self:
        places = []
        sizes: dict[str, int] = {}
        for source in sources:
            files = source_files(source)
            # A folder, a pattern or an example is known by its name, and a file also by its companions'.
            places += [os.path.realpath(source) if files else source]
            places += [os.path.realpath(file) for file in files if not Path(source).is_dir()]
            digests = digests_of_files(files, source)
            sizes |= {digest: file.stat().st_size for digest, file in zip(digests, files, strict=True)}
        here = folder.resolve()
        seen = [os.path.relpath(place, here) if Path(place).is_absolute() else place for place in places]
        return cls(places, seen, sizes)

    def continues(self, earlier: Self) -> bool:
        """Whether this is the `earlier` source: edited where it lay, copied as it was, or moved."""
        if {*self.places} & {*earlier.places} or {*self.seen_from_results} & {*earlier.seen_from_results}:
            return True
        kept = sum(size for digest, size in earlier.sizes.items() if digest in self.sizes)
        if any(Path(place).exists() for place in earlier.places):
            return 0 < kept == sum(earlier.sizes.values())
        return kept > sum(earlier.sizes.values()) / 2


def remember_origin(ledger: Ledger, sources: Sequence[str]) -> None:
    origin = asdict(Origin.of(sources, ledger.folder))
    origin["sizes"] = dict(sorted(origin["sizes"].items(), key=lambda file: -file[1])[:_MOST_FILES])
    write_json(ledger.hidden / "origin.json", origin)


def refuse_another_origin(ledger: Ledger, sources: Sequence[str]) -> None:
    if not any(ledger.folder.glob("*.nc")) and not (ledger.folder / "report.html").exists():
        return
    if (earlier := _earlier_origin(ledger)) and not Origin.of(sources, ledger.folder).continues(earlier):
        raise InputError(
            f"{ledger.folder.resolve()} holds the results of {earlier.places[0]}; "
            "choose another name, or move or delete that folder"
        )


def _earlier_origin(ledger: Ledger) -> Origin | None:
    if (file := ledger.hidden / "origin.json").exists():
        return Origin(**json.loads(file.read_bytes()))
    if not (source := unrecorded_source(ledger.folder)):
        return None
    try:
        return Origin.of([source], ledger.folder)
    except InputError:  # It has moved, and nothing says what it held.
        return Origin([os.path.realpath(source)], [], {})
