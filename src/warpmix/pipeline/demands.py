"""What a job asks of a cluster: threads, memory and time, from the size of its input."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

MOST_THREADS = 8
Size = Callable[[Any, Any], float]


def input_megabytes(wildcards: Any, input: Any) -> float:
    """A file that is yet to be made counts for nothing: Snakemake asks again before the job starts."""
    return sum(file.stat().st_size for file in map(Path, input) if file.is_file()) / 1e6


def threads_by_size(mb_per_thread: float) -> Callable[..., int]:
    """Small jobs get one thread, since most of their time goes to starting up."""
    return lambda wildcards, input: min(
        MOST_THREADS, 1 + int(input_megabytes(wildcards, input) / mb_per_thread)
    )


def memory(
    per_mb: float = 0, least: int = 1000, most: float = math.inf, size: Size = input_megabytes
) -> Callable[..., int]:
    """Megabytes, doubled on each retry. `most` suits a stage that reads a block at a time."""
    return _growing(lambda wildcards, input: min(most, least + per_mb * size(wildcards, input)))


def minutes(per_gb: float = 0, size: Size = input_megabytes) -> Callable[..., int]:
    """Minutes, doubled on each retry."""
    return _growing(lambda wildcards, input: 10 + per_gb * size(wildcards, input) / 1000)


def _growing(first_attempt: Size) -> Callable[..., int]:
    return lambda wildcards, input, attempt: math.ceil(first_attempt(wildcards, input)) * 2 ** (attempt - 1)
