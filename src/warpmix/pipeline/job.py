"""What every script shares: its files and settings, its log, and how it fails."""

import gc
import json
import resource
import sys
import time
import traceback
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from warpmix.errors import InputError
from warpmix.parallel import thread_count
from warpmix.pipeline.locks import hold_lock

if TYPE_CHECKING:
    import xarray as xr

# Searching the libraries for garbage, on import and at exit, would take a third of a small job's time.
# Scripts therefore import this module first.
gc.disable()


class Job:
    """One job of the workflow: `with Job(snakemake) as job`."""

    def __init__(self, snakemake: Any) -> None:
        self.input, self.output, self.wildcards = snakemake.input, snakemake.output, snakemake.wildcards
        self.params = snakemake.params
        self.settings: dict[str, Any] = snakemake.params.get("settings", {})
        self.name: str = self.wildcards.get("name", snakemake.rule)
        self.log = Path(snakemake.log[0])
        self._earlier_settings: dict[str, Any] = {}

    def settings_without(self, key: str) -> dict[str, Any]:
        return {other: value for other, value in self.settings.items() if other != key}

    def read(self, key: str) -> "xr.Dataset":
        """The input called `key`."""
        return self.open(self.input[key])

    def read_all(self, key: str) -> list["xr.Dataset"]:
        return [self.open(file) for file in self.input[key]]

    def open(self, file: str) -> "xr.Dataset":
        from warpmix.io.results import open_result

        result = open_result(file)
        self._earlier_settings |= json.loads(result.attrs["settings"])
        return result

    def write(self, result: "xr.Dataset") -> None:
        """Store the output called `result`, with the settings of this stage and of those that it read."""
        from warpmix.io.results import write_result

        write_result(result, self.output.result, self._earlier_settings | self.settings)

    def __enter__(self) -> Self:
        # A job outlives a workflow that was killed; its twin in the next run must not write beside it.
        hold_lock(self.log.with_name(f".{self.log.stem}.lock"), wait=True)
        gc.freeze()
        gc.set_threshold(10_000)
        gc.enable()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        gc.freeze()
        if error is None:
            self.log.write_text(_usage())
        elif isinstance(error, Exception):
            cause = (
                str(error) if isinstance(error, InputError | OSError) else f"{error!r} (more in {self.log})"
            )
            line = f"warpmix: {self.name}: {' '.join(cause.splitlines())}"
            print(line, file=sys.stderr)
            self.log.write_text(f"{line}\n\n{traceback.format_exc()}", encoding="utf-8", errors="replace")
            sys.exit(1)


def _usage() -> str:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return f"cpu_seconds: {time.process_time():.2f}\npeak_mb: {peak:.0f}\nthreads: {thread_count()}\n"
