"""What happens once in a run of the workflow, before its first job and after its last."""

import errno
import json
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from warpmix.errors import PREFIX, InputError
from warpmix.io.sources import HIDDEN_FOLDER, LOCK_FILE
from warpmix.pipeline.preparation import compile_kernels
from warpmix.pipeline.records.locks import hold_lock
from warpmix.pipeline.worker import start_worker
from warpmix.settings.config import Config

_STARTED = time.time()
_LEAST_ROOM = 2**18  # Less than the smallest report.


def check_room(folder: Path) -> None:
    """On a full disk, Snakemake would follow each line that it logs with a traceback."""
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    try:
        with tempfile.TemporaryFile(dir=nearest) as trial:
            trial.write(os.urandom(_LEAST_ROOM))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(f"the disk of {nearest} is full; make room, and give the same command") from None


def start(results: Path, config: Config, has_worker: bool) -> None:
    if not hold_lock(results / LOCK_FILE):
        sys.exit(f"{PREFIX}another run is using {results.resolve()}; wait for it to end, or stop it")
    for unfinished in results.glob(f"*/{HIDDEN_FOLDER}/partial"):
        shutil.rmtree(unfinished, ignore_errors=True)  # A job of a killed run that lives on now fails.
    kinds = list(dict.fromkeys(dataset.kind for dataset in config.datasets))
    compile_kernels(kinds)
    if has_worker:
        start_worker(kinds)


def finish(results: Path, names: Iterable[str]) -> None:
    if _is_new(results / "report.html"):
        print(findings(results, names), file=sys.stderr)


def findings(results: Path, names: Iterable[str]) -> str:
    """What was found in each data set, and where to read more."""
    summaries = {name: json.loads((results / name / "summary.json").read_bytes()) for name in names}
    lines = [f"{name}: {summary['headline']}" for name, summary in summaries.items()]
    if len(summaries) == 1:
        ((name, summary),) = summaries.items()
        lines += [f"Note: {note}" for note in summary["notes"]]
        results /= name
    return "\n".join([*lines, f"Report: {results.resolve() / 'report.html'}"])


def print_causes(results: Path) -> None:
    """Repeat why jobs failed at the end of the output, where it is seen, wherever they ran."""
    logs = [log for log in sorted(results.glob("*/logs/*.log")) if _is_new(log)]
    lines = (line for log in logs for line in log.read_text(encoding="utf-8", errors="replace").splitlines())
    for cause in dict.fromkeys(line for line in lines if line.startswith(PREFIX)):
        print(cause, file=sys.stderr)


def make_python_callable() -> None:
    """Snakemake puts the interpreter's path in cluster jobs unquoted: call one with spaces by its name."""
    if shlex.quote(sys.executable) != sys.executable:
        folder, sys.executable = os.path.split(sys.executable)
        os.environ["PATH"] = folder + os.pathsep + os.environ["PATH"]


def _is_new(file: Path) -> bool:
    return file.exists() and file.stat().st_mtime >= _STARTED
