"""Digests of what files hold. A large file is hashed once, and then known by its size and dates."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

_DIGITS = 32
_BYTES_TO_OPEN = 2**15  # Opening a file takes about as long as hashing this much.
_BYTES_WORTH_REMEMBERING = 2**20
CLOCK_TICK = 2
"""The seconds within which the coarsest file systems cannot tell two changes of a file apart."""


def digest_of_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_DIGITS]


def digest_of_file(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:_DIGITS]


def digests_of_files(files: Sequence[Path], subject: str | Path) -> list[str]:
    """The digest of each file, remembered in the user's cache under the path `subject`."""
    now = time.time()
    statuses = [file.stat() for file in files]
    if sum(status.st_size + _BYTES_TO_OPEN for status in statuses) < _BYTES_WORTH_REMEMBERING:
        return list(map(digest_of_file, files))

    memory = user_cache_path("warpmix") / "digests" / digest_of_value(os.path.realpath(subject))
    known = _recall(memory)
    digests = []
    settled = {}
    for file, status in zip(files, statuses, strict=True):
        state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {file.name}"
        digests.append(known.get(state) or digest_of_file(file))
        if now - status.st_ctime > CLOCK_TICK:
            settled[state] = digests[-1]
    if settled != known:
        with suppress(OSError):  # A read-only cache costs only time.
            write_json(memory, settled)
    return digests


def write_json(path: Path, value: Any) -> None:
    """Whole or not at all, also beside another writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.urandom(8).hex()}")
    try:
        scratch.write_text(json.dumps(value))
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _recall(memory: Path) -> dict[str, str]:
    try:
        return json.loads(memory.read_bytes())
    except (OSError, ValueError):
        return {}
