"""What happens once in a run of the workflow, before its first job and after its last."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from warpmix._jit.cache import cache_folder
from warpmix.digests import PACKAGE
from warpmix.pipeline.locks import hold_lock

PREFIX = "warpmix: "
LOCK_FILE = ".warpmix-lock"
BRANCHES = {"images": "warp", "cube": "mixture"}
_STARTED = time.time()


def start(results: Path, kinds: Iterable[str]) -> None:
    if not hold_lock(results / LOCK_FILE, wait=False):
        sys.exit(f"{PREFIX}another run is using {results.resolve()}; wait for it to end, or stop it")
    compile_kernels([BRANCHES[kind] for kind in kinds])


def compile_kernels(branches: Iterable[str]) -> None:
    """Fill numba's cache once, or each of the first jobs would compile for itself."""
    cold = [branch for branch in branches if not _stamp(branch).exists()]
    if cold:
        print(f"{PREFIX}compiling the kernels, once; this takes under a minute", file=sys.stderr)
    command = "from warpmix.{}.warmup import warm_up; warm_up()"
    compilers = {branch: subprocess.Popen([sys.executable, "-c", command.format(branch)]) for branch in cold}
    for branch, compiler in compilers.items():
        if compiler.wait() == 0:
            with suppress(OSError):  # A read-only cache.
                _stamp(branch).parent.mkdir(parents=True, exist_ok=True)
                _stamp(branch).touch()


def finish(results: Path, names: Iterable[str]) -> None:
    if _is_new(results / "report.html"):
        print(findings(results, names), file=sys.stderr)


def findings(results: Path, names: Iterable[str]) -> str:
    """What was found in each data set, and where to read more."""
    summaries = [json.loads((results / name / "summary.json").read_text(encoding="utf-8")) for name in names]
    lines = [f"{summary['name']}: {summary['headline']}" for summary in summaries]
    if len(summaries) == 1:
        lines += [f"Note: {note}" for note in summaries[0]["notes"]]
        results /= summaries[0]["name"]
    return "\n".join([*lines, f"Report: {results.resolve() / 'report.html'}"])


def print_causes(results: Path) -> None:
    """Repeat why jobs failed at the end of the output, where it is seen, wherever they ran."""
    logs = [log for log in sorted(results.glob("*/logs/*.log")) if _is_new(log)]
    lines = (line for log in logs for line in log.read_text(encoding="utf-8").splitlines())
    for cause in dict.fromkeys(line for line in lines if line.startswith(PREFIX)):
        print(cause, file=sys.stderr)


def make_python_callable() -> None:
    """Snakemake puts the interpreter's path in shell commands unquoted: call one with spaces by its name."""
    if shlex.quote(sys.executable) != sys.executable:
        folder, sys.executable = os.path.split(sys.executable)
        os.environ["PATH"] = folder + os.pathsep + os.environ["PATH"]


def _stamp(branch: str) -> Path:
    """numba keeps code apart by installation, interpreter and its own version."""
    from importlib.metadata import version

    installed = (PACKAGE / "_jit" / "kernel.py").stat().st_mtime_ns
    name = f"compiled-{installed}-{sys.implementation.cache_tag}-{version('numba')}"
    return cache_folder(PACKAGE / branch / "warmup.py") / name


def _is_new(file: Path) -> bool:
    return file.exists() and file.stat().st_mtime >= _STARTED
