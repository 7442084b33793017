"""A bar for work that takes more than a moment: in a terminal or a notebook, and never in a log."""

import math
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 2
_BLINK = 0.2  # A loop that is over sooner would only flicker.
_LAYOUT = "  {desc} {bar:20} {n_fmt}/{total_fmt}, {elapsed} so far, {remaining} to go"


@dataclass
class _Spell:
    """Loops that follow one another with no long pause, as those of a stage do."""

    start: float = -math.inf
    last_seen: float = -math.inf


_spell = _Spell()


def progress(items: Iterable[Item], doing: str, total: int | None = None) -> Iterator[Item]:
    """`items`, counted on a bar that is labelled `doing`. Only the main thread shows one."""
    is_notebook = "ipykernel" in sys.modules
    is_watched = is_notebook or (sys.stderr is not None and sys.stderr.isatty())
    if not is_watched or threading.current_thread() is not threading.main_thread():
        return iter(items)
    return _counted(items, doing, len(items) if total is None and isinstance(items, Sized) else total)


def _counted(items: Iterable[Item], doing: str, total: int | None) -> Iterator[Item]:
    from tqdm import tqdm

    now = time.monotonic()
    if now - _spell.last_seen > QUIET_SECONDS:
        _spell.start = now
    _spell.last_seen = now
    delay = max(_spell.start + QUIET_SECONDS - now, _BLINK)
    for item in tqdm(items, doing, total, leave=False, delay=delay, bar_format=_LAYOUT):
        _spell.last_seen = time.monotonic()
        yield item
        _spell.last_seen = time.monotonic()
