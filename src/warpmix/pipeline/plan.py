"""What each result should be made from, and whether the one on disk was.

A job's key is a digest of its settings, its code, its sources' contents and the keys of its inputs.
Snakemake itself goes by dates, so a stale job is shown an input that is newer than its outputs, and
the inputs of a current job are marked `ancient` where they look newer.
"""

import json
import os
import shlex
import sys
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Formatter
from types import SimpleNamespace
from typing import Any

from snakemake.exceptions import IncompleteCheckpointException
from snakemake.io import ancient, unpack

from warpmix.digests import PACKAGE, code_digest
from warpmix.errors import PREFIX, InputError
from warpmix.pipeline.records.contents import CLOCK_TICK, digest_of_value
from warpmix.pipeline.records.ledger import Ledger, Record, not_ours, place_of
from warpmix.pipeline.records.sources import fingerprint
from warpmix.pipeline.records.unrecorded import is_our_log
from warpmix.settings.paths import map_sources, sources_in

ALARM = Path(".snakemake/warpmix-stale")
"""An input of every job. It is a folder, because Snakemake compares small files by their contents."""


@dataclass(frozen=True)
class Output:
    """An output of a rule. The wildcards that it leaves open are those of the job that asks for it."""

    rule: str
    name: str
    wildcards: Mapping[str, Any]


def made_by(rule: str, output: str = "result", /, **wildcards: Any) -> Output:
    """The output called `output` of `rule`, as an input of another rule."""
    return Output(rule, output, wildcards)


@dataclass(frozen=True)
class Step:
    """A job: a rule, and values for its wildcards."""

    rule: str
    values: tuple[tuple[str, str], ...]

    @property
    def wildcards(self) -> dict[str, str]:
        return dict(self.values)


class Plan:
    """The jobs of one workflow, from its `rules`, whose scripts lie in `scripts` and run under `python`.

    `made_here` are sources that another job of this workflow writes: they count as inputs instead.
    """

    def __init__(self, rules: Any, scripts: Path, python: str, made_here: Iterable[Path]) -> None:
        self.rules = rules
        self.scripts = scripts
        self.python = python
        self.made_here = set(made_here)
        self._declared: dict[str, dict[str, Any]] = {}
        self._by_output: dict[str, Step] = {}
        self.key = cache(self._key)
        self.is_current = cache(self._is_current)
        self._fingerprint = cache(fingerprint)

    def keyed(self, rule: str, /, **inputs: Any) -> Any:
        """The `input:` of `rule`: each is `made_by(...)`, a list of them, or a function of the wildcards.

        Such a function may give None, for no input.
        """
        self._declared[rule] = inputs

        def files(wildcards: Any) -> dict[str, Any]:
            step = self.step(rule, wildcards)
            self._by_output[next(iter(self.outputs(step).values()))] = step
            try:
                is_current = self.is_current(step)
            except InputError as error:
                sys.exit(f"{PREFIX}{error}")
            ALARM.mkdir(parents=True, exist_ok=True)
            outputs = [file for file in map(Path, self.outputs(step).values()) if file.exists()]
            if not is_current:
                _set_alarm_after(outputs)

            def dated(source: Step, name: str) -> str:
                file = self.outputs(source)[name]
                return ancient(file) if is_current and _looks_newer(Path(file), outputs) else file

            return self._each_input(step, dated) | {
                "alarm": ancient(str(ALARM)) if is_current else str(ALARM)
            }

        return unpack(files)

    def command(self, wildcards: Any, output: Any) -> str:
        """The shell command that runs a job's script; see `submit.py` and `Job`."""
        step = self._by_output[str(output[0])]
        try:
            order = self._order(step)
        except IncompleteCheckpointException:  # Snakemake asks again before the job starts.
            return ""
        start = [self.python, "-P", "-S", str(PACKAGE / "pipeline" / "submit.py")]
        return f"{shlex.join(start)} <<< {shlex.quote(json.dumps(order))}"

    def step(self, rule: str, wildcards: Any) -> Step:
        """The job of `rule` with those of `wildcards` that it has."""
        (log,) = getattr(self.rules, rule).log
        names = sorted({name for _, name, _, _ in Formatter().parse(str(log)) if name})
        return Step(rule, tuple((name, str(wildcards[name])) for name in names))

    def outputs(self, step: Step) -> dict[str, str]:
        patterns = getattr(self.rules, step.rule).output
        return {name: str(pattern).format_map(step.wildcards) for name, pattern in patterns.items()}

    def file(self, output: Output) -> str:
        return self.outputs(self.step(output.rule, output.wildcards))[output.name]

    def unwanted(self, wanted: Iterable[Output], kept_if_current: Container[str]) -> dict[str, str]:
        """The recorded jobs, with their keys, that nothing `wanted` needs, in the folder of the first."""
        steps = [self.step(output.rule, output.wildcards) for output in wanted]
        ledger, _ = self._place(steps[0])
        needed: set[Step] = set()
        pending = set(steps)
        while pending:
            needed |= pending
            try:
                pending = {source for step in pending for source in self._sources(step)} - needed
            except IncompleteCheckpointException:  # Snakemake asks again before the job starts.
                return {}
        names = {job for home, job in map(self._place, needed) if home.folder == ledger.folder}

        def is_kept(job: str, record: Record) -> bool:
            if record.rule not in kept_if_current:
                return job in names
            return record.key == self.key(self.step(record.rule, record.wildcards | steps[0].wildcards))

        return {job: record.key for job, record in ledger.records().items() if not is_kept(job, record)}

    def _place(self, step: Step) -> tuple[Ledger, str]:
        return place_of(self._log(step))

    def _key(self, step: Step) -> str:
        return digest_of_value(
            {
                "rule": step.rule,
                "wildcards": {name: value for name, value in step.values if name != "name"},
                "params": map_sources(self._params(step), self._content),
                "code": code_digest(self._script(step)),
                "inputs": self._each_input(step, lambda source, name: [self.key(source), name]),
            }
        )

    def _is_current(self, step: Step) -> bool:
        """Also refuses a job whose outputs or log are the user's files, which Snakemake would delete."""
        ledger, job = self._place(step)
        record = ledger.record(job)
        if os.path.lexists(log := Path(self._log(step))) and not is_our_log(log):
            raise not_ours(log)
        present = [file for file in map(Path, self.outputs(step).values()) if os.path.lexists(file)]
        unknown = [entry for entry in map(ledger.entry_of, present) if entry not in record.files]
        ledger.refuse_others(unknown)
        _date_back(present, before=time.time())  # Snakemake fails a job whose input is dated ahead.
        is_whole = all((ledger.folder / name).exists() for name, _ in record.files)
        try:
            has_current_inputs = all(map(self.is_current, self._sources(step)))
            return has_current_inputs and is_whole and not unknown and record.key == self.key(step)
        except IncompleteCheckpointException:
            return False

    def _order(self, step: Step) -> dict[str, Any]:
        params = self._params(step, everything=True)
        sources = [source for source in sources_in(params) if Path(source).resolve() not in self.made_here]
        return {
            "script": str(self._script(step)),
            "directory": str(Path.cwd()),
            "rule": step.rule,
            "wildcards": step.wildcards,
            "input": self._each_input(step, lambda source, name: self.outputs(source)[name]),
            "output": self.outputs(step),
            "log": self._log(step),
            "params": params,
            "key": self.key(step),
            "input_keys": {self._log(source): self.key(source) for source in self._sources(step)},
            "fingerprints": {source: self._fingerprint(source) for source in sources},
        }

    def _each_input(self, step: Step, describe: Callable[[Step, str], Any]) -> dict[str, Any]:
        """`describe(job, output's name)` of each input, in the shape in which they were declared."""

        def one(output: Output) -> Any:
            return describe(self.step(output.rule, step.wildcards | dict(output.wildcards)), output.name)

        inputs = {name: _evaluated(each, step) for name, each in self._declared[step.rule].items()}
        return {
            name: one(given) if isinstance(given, Output) else list(map(one, given))
            for name, given in inputs.items()
            if given is not None
        }

    def _sources(self, step: Step) -> Iterator[Step]:
        for found in self._each_input(step, lambda source, _: source).values():
            yield from found if isinstance(found, list) else [found]

    def _params(self, step: Step, everything: bool = False) -> dict[str, Any]:
        """`discard` says what is tidied away, not what a result holds, so it is no part of the key."""
        left_out = ("command",) if everything else ("command", "discard")
        params = getattr(self.rules, step.rule).params.items()
        return {name: _evaluated(value, step) for name, value in params if name not in left_out}

    def _content(self, source: str) -> str:
        return "" if Path(source).resolve() in self.made_here else self._fingerprint(source)

    def _log(self, step: Step) -> str:
        return str(getattr(self.rules, step.rule).log[0]).format_map(step.wildcards)

    def _script(self, step: Step) -> Path:
        return self.scripts / f"{step.rule}.py"


def _evaluated(value: Any, step: Step) -> Any:
    return value(SimpleNamespace(**step.wildcards)) if callable(value) else value


def _looks_newer(file: Path, outputs: list[Path]) -> bool:
    return any(file.stat().st_mtime > output.stat().st_mtime for output in outputs)


def _set_alarm_after(outputs: list[Path]) -> None:
    """Make the alarm newer than a stale job's outputs, also where their file systems' clocks differ."""
    if any(file.stat().st_mtime >= ALARM.stat().st_mtime for file in outputs):
        ALARM.touch()
        _date_back(outputs, before=ALARM.stat().st_mtime)


def _date_back(files: list[Path], before: float) -> None:
    for file in files:
        if file.stat().st_mtime >= before:
            os.utime(file, (before - CLOCK_TICK, before - CLOCK_TICK))
