"""Calling a library that can crash or stall on a damaged file. A child process takes the risk."""

import faulthandler
import os
import pickle
import signal
from collections.abc import Callable, Sequence
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, TypeVar

from warpmix.io import guards

Result = TypeVar("Result")


def read_isolated(read: Callable[[Path], Result], files: Sequence[Path], seconds: float = 0) -> list[Result]:
    """`read` of each file, which may take so many `seconds` of CPU time, or by default any."""
    source, sink = os.pipe()
    if not (child := os.fork()):  # A new interpreter would import the library again, which takes longer.
        try:
            os.close(source)
            _answer(read, files, seconds, os.fdopen(sink, "wb"))
        finally:
            os._exit(0)
    os.close(sink)
    try:
        with os.fdopen(source, "rb") as pipe:
            return [_received(pipe, file) for file in files]
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _answer(read: Callable[[Path], object], files: Sequence[Path], seconds: float, pipe: IO[bytes]) -> None:
    faulthandler.disable()
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for file in files:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            with guards.reading(file):
                answer = read(file)
        except guards.FileError as refusal:
            answer = refusal
        pickle.dump(answer, pipe, pickle.HIGHEST_PROTOCOL)
        pipe.flush()


def _received(pipe: BufferedReader, file: Path) -> Any:
    with guards.reading(file):
        if not pipe.peek(1):
            raise ChildProcessError("the reader crashed or stalled")
        if isinstance(answer := pickle.load(pipe), guards.FileError):
            raise answer
    return answer
