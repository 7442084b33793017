"""What the command shows of Snakemake's output: each step as it starts, and our own messages."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Thread
from typing import TextIO

from warpmix.errors import PREFIX

_STEP = re.compile(r"(?:local)?(?:rule|checkpoint) (?!all:)(\w+):")
_END = "\0\n"


@dataclass
class Run:
    has_failed: bool = False
    lines: list[str] = field(default_factory=list)
    shown: set[str] = field(default_factory=set)

    def has_cause(self) -> bool:
        return any(line.startswith(PREFIX) and "compiling" not in line for line in self.shown)


@contextmanager
def steps_only() -> Iterator[Run]:
    """Filter all that the block writes. If it exits with a fault that has no known cause, show everything."""
    run = Run()
    usual = {stream: os.dup(stream) for stream in (1, 2)}
    reading, writing = os.pipe()
    with open(usual[2], "w", buffering=1, errors="replace", closefd=False) as terminal:
        reader = Thread(target=_filter, args=(reading, terminal, run))
        reader.start()
        for stream in usual:
            os.dup2(writing, stream)
        try:
            yield run
        except SystemExit as exit:
            run.has_failed = bool(exit.code)
            if isinstance(exit.code, str):
                print(exit.code, file=sys.stderr)
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os.write(writing, _END.encode())  # The pipe itself stays open while any job's process lives.
            reader.join()
            for stream, copy in usual.items():
                os.dup2(copy, stream)
    if run.has_failed and not run.has_cause():
        sys.stderr.writelines(run.lines)


def _filter(descriptor: int, terminal: TextIO, run: Run) -> None:
    with open(descriptor, encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if line.endswith(_END):
                return
            run.lines.append(line)
            step = _STEP.match(line)
            message = f"  {step[1].replace('_', ' ')} ...\n" if step else line
            if (step or line.startswith(PREFIX)) and message not in run.shown:
                run.shown.add(message)
                terminal.write(message)
