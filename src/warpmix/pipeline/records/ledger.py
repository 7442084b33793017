"""The record of the files that warpmix wrote in one folder. It replaces and removes those alone."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from warpmix.errors import InputError
from warpmix.io.sources import HIDDEN_FOLDER
from warpmix.pipeline.records.contents import digest_of_file, digests_of_files, write_json
from warpmix.pipeline.records.locks import locked
from warpmix.pipeline.records.unrecorded import is_our_log, unrecorded_results

_UNRECORDED = "unrecorded"


@dataclass(frozen=True)
class Record:
    """What one job wrote. `files` are pairs of a path within the folder and a digest of its content.

    `key` is empty while the job replaces its files, when `files` has both the old and the new.
    """

    key: str = ""
    rule: str = ""
    wildcards: dict[str, str] = field(default_factory=dict)
    files: list[list[str]] = field(default_factory=list)


class Ledger:
    """The records of a folder, one for each job. A file is ours while it holds what we wrote in it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.hidden = folder / HIDDEN_FOLDER
        self._jobs = self.hidden / "jobs"

    def record(self, job: str) -> Record:
        try:
            return Record(**json.loads(self._file_of(job).read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return Record()

    def records(self) -> dict[str, Record]:
        """By job. Results of 0.1.0, which kept no records, are recognised by their names and contents."""
        if self._jobs.is_dir():
            return {file.stem: self.record(file.stem) for file in self._jobs.glob("[!.]*.json")}
        files = [[self.name_of(file), digest_of_file(file)] for file in unrecorded_results(self.folder)]
        return {_UNRECORDED: Record(files=files)} if files else {}

    def name_of(self, file: Path) -> str:
        return file.relative_to(self.folder).as_posix()

    def entry_of(self, file: Path) -> list[str]:
        """`file` as a record would list it now. A link or a folder is never what we wrote."""
        is_plain = file.is_file() and not file.is_symlink()
        return [self.name_of(file), digests_of_files([file], file)[0] if is_plain else ""]

    def has(self, entry: list[str]) -> bool:
        return any(entry in record.files for record in self.records().values())

    def refuse_others(self, entries: Iterable[list[str]]) -> None:
        """Raise unless each of these present files is in a record."""
        if entries := list(entries):
            ours = _entries(self.records().values())
            for name, digest in entries:
                if (name, digest) not in ours:
                    raise not_ours(self.folder / name, is_changed=name in dict(ours))

    @contextmanager
    def staging(self, job: str) -> Iterator[Path]:
        """An empty stand-in for the folder, in which `job` writes. That of a killed twin is removed."""
        with self._locked():
            shutil.rmtree(self.hidden / "partial" / job, ignore_errors=True)
            (self.hidden / "partial" / job).mkdir(parents=True, exist_ok=True)
            staged = Path(tempfile.mkdtemp(dir=self.hidden / "partial" / job), "files")
            staged.mkdir()
            staged.with_name("claim").touch()
        try:
            yield staged
        finally:
            shutil.rmtree(staged.parent, ignore_errors=True)

    def commit(self, job: str, record: Record, staged: Path) -> None:
        """Move the staged files into the folder, in place of those that `job` wrote before."""
        files = (file for file in sorted(staged.rglob("*")) if file.is_file())
        new = [[file.relative_to(staged).as_posix(), digest_of_file(file)] for file in files]
        with self._locked():
            if not staged.with_name("claim").exists():
                raise InputError("a later run has taken over this job")
            present = [entry for entry in new if os.path.lexists(self.folder / entry[0])]
            found = ((self.entry_of(self.folder / entry[0]), entry) for entry in present)
            self.refuse_others(there for there, ours in found if there != ours)

            old = self.record(job).files
            self._write(job, Record(files=old + new))
            for name, _ in new:
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(staged / name, self.folder / name)
            self._remove(_entries([Record(files=old)]) - _entries([Record(files=new)]), job)
            self._write(job, replace(record, files=new))

    def discard(self, keys: Mapping[str, str]) -> None:
        """Remove the files, logs and records of these jobs, unless they have since been given other keys."""
        for job, key in keys.items():
            with self._locked():
                if (record := self.record(job)).key == key:
                    self._write(job, Record(files=record.files))
                    self._remove(_entries([record]), job)
                    if is_our_log(log := self.folder / "logs" / f"{job}.log"):
                        log.unlink()
                    self._file_of(job).unlink()

    def _remove(self, entries: set[tuple[str, str]], job: str) -> None:
        """Delete these files of `job`, unless they have changed or another job has written them since."""
        if not entries:
            return
        others = [record for name, record in self.records().items() if name not in (job, _UNRECORDED)]
        for name, digest in entries - _entries(others):
            file = self.folder / name
            if file.is_file() and self.entry_of(file) == [name, digest]:
                file.unlink()
            with suppress(OSError):  # The first folder that still holds something ends this.
                for parent in Path(name).parents[:-1]:
                    (self.folder / parent).rmdir()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with locked(self.hidden / "lock"):
            if not self._jobs.is_dir():
                first = Path(tempfile.mkdtemp(dir=self.hidden), "jobs")
                first.mkdir()
                for job, record in self.records().items():
                    write_json(first / f"{job}.json", asdict(record))
                with suppress(OSError):  # Without locks, another job may have been quicker.
                    first.rename(self._jobs)
                shutil.rmtree(first.parent)
            yield

    def _write(self, job: str, record: Record) -> None:
        write_json(self._file_of(job), asdict(record))

    def _file_of(self, job: str) -> Path:
        return self._jobs / f"{job}.json"


def place_of(log: str | Path) -> tuple[Ledger, str]:
    """The ledger of a job's folder, and its name there, from its log: `FOLDER/logs/NAME.log`."""
    return Ledger(Path(log).parents[1]), Path(log).stem


def not_ours(file: Path, is_changed: bool = False) -> InputError:
    cause = "has changed since warpmix wrote it" if is_changed else "was not written by warpmix"
    where = file.parent.resolve() / file.name
    return InputError(f"{where} {cause} and is in the way; move it, or choose another name or output folder")


def _entries(records: Iterable[Record]) -> set[tuple[str, str]]:
    return {(name, digest) for record in records for name, digest in record.files}
