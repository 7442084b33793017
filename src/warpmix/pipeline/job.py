"""What every script is given: its files and settings. And how a job starts, fails and is recorded."""

import json
import resource
import runpy
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import xarray as xr

from warpmix.errors import PREFIX, InputError
from warpmix.io.results import copy_result, open_result, write_result
from warpmix.parallel import thread_count
from warpmix.pipeline.records.ledger import Ledger, Record, place_of
from warpmix.pipeline.records.origins import remember_origin
from warpmix.pipeline.records.sources import fingerprint


class Job:
    """One job of the workflow, as its script's `run(job)` sees it.

    Attributes
    ----------
    folder
        An empty stand-in for the data set's folder. Whatever the script writes in it is moved to the real
        one when the script succeeds, in place of what this job wrote before.
    output
        The rule's outputs by name, within `folder`.
    input
        The paths of the rule's inputs, by name.
    settings, params, wildcards
        As the rule gives them.
    """

    def __init__(self, order: dict[str, Any], folder: Path) -> None:
        home = place_of(order["log"])[0].folder
        outputs = {name: folder / Path(file).relative_to(home) for name, file in order["output"].items()}
        for file in outputs.values():
            file.parent.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.output = SimpleNamespace(**outputs)
        self.input: dict[str, Any] = order["input"]
        self.params = SimpleNamespace(**order["params"])
        self.settings: dict[str, Any] = order["params"].get("settings", {})
        self.wildcards = SimpleNamespace(**order["wildcards"])
        self.name: str = order["wildcards"].get("name", order["rule"])
        self._key: str = order["key"]
        self._earlier_settings: dict[str, Any] = {}
        self._opened: list[xr.Dataset] = []

    def settings_without(self, key: str) -> dict[str, Any]:
        return {other: value for other, value in self.settings.items() if other != key}

    def read(self, name: str) -> xr.Dataset:
        """The input called `name`."""
        return self.open(self.input[name])

    def read_all(self, name: str) -> list[xr.Dataset]:
        return [self.open(file) for file in self.input[name]]

    def read_each(self, name: str) -> Iterator[xr.Dataset]:
        """One file at a time, each closed before the next, for inputs that are too many to hold."""
        for file in self.input[name]:
            with open_result(file) as result:
                self._earlier_settings |= json.loads(result.attrs["settings"])
                yield result

    def open(self, file: str | Path) -> xr.Dataset:
        self._opened.append(result := open_result(file))
        self._earlier_settings |= json.loads(result.attrs["settings"])
        return result

    def write(self, result: xr.Dataset, output: str = "result") -> None:
        """Store an output, with its key and the settings of this stage and of those that it read."""
        settings = self._earlier_settings | self.settings
        write_result(result.assign_attrs(key=self._key), getattr(self.output, output), settings)

    def copy(self, file: str) -> None:
        """Store an input, as it is, as the result."""
        copy_result(file, self.output.result, key=self._key)

    def close(self) -> None:
        for result in self._opened:
            result.close()


def run_job(order: dict[str, Any]) -> str:
    """Run what `Plan.command` ordered. Returns why it failed, in one line, or nothing."""
    log = Path(order["log"])
    started = time.process_time()
    try:
        _run_and_record(order, *place_of(log))
        log.write_text(_usage(started))
    except Exception as error:
        is_expected = isinstance(error, InputError | OSError)
        cause = str(error) if is_expected else f"{error!r} (more in {log.resolve()})"
        line = f"{PREFIX}{order['wildcards'].get('name', order['rule'])}: {' '.join(cause.splitlines())}"
        with suppress(OSError):  # A full disk.
            log.write_text(f"{line}\n\n{traceback.format_exc()}", encoding="utf-8", errors="replace")
        return line
    return ""


def _run_and_record(order: dict[str, Any], ledger: Ledger, name: str) -> None:
    params = order["params"]
    with ledger.staging(name) as staged:
        job = Job(order, staged)
        runpy.run_path(order["script"])["run"](job)
        job.close()
        _check_unchanged(order)
        if origin := params.get("origin"):
            remember_origin(ledger, origin)
        ledger.discard(params.get("discard", {}))
        ledger.commit(name, Record(order["key"], order["rule"], order["wildcards"]), staged)


def _check_unchanged(order: dict[str, Any]) -> None:
    """A result gets its key only if what the job read was what the key says."""
    changed = [source for source, digest in order["fingerprints"].items() if fingerprint(source) != digest]
    for log, key in order["input_keys"].items():
        ledger, job = place_of(log)
        if ledger.record(job).key != key:
            changed.append(f"the result of {job}")
    if changed:
        raise InputError(f"{changed[0]} changed during the run; give the same command again")


def _usage(started: float) -> str:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return (
        f"cpu_seconds: {time.process_time() - started:.2f}\npeak_mb: {peak:.0f}\nthreads: {thread_count()}\n"
    )
