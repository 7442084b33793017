"""A bar for work that takes more than a moment: in a terminal or a notebook, and never in a log."""

import sys
import threading
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")

_QUIET_SECONDS = 2


def progress(items: Iterable[Item], doing: str, total: int | None = None) -> Iterator[Item]:
    """`items`, counted on a bar that is labelled `doing`. Only the main thread shows one."""
    is_notebook = "ipykernel" in sys.modules
    is_watched = is_notebook or (sys.stderr is not None and sys.stderr.isatty())
    if not is_watched or threading.current_thread() is not threading.main_thread():
        return iter(items)
    from tqdm import tqdm

    total = len(items) if total is None and isinstance(items, Sized) else total
    layout = "  {desc} {bar:20} {n_fmt}/{total_fmt}, {elapsed} so far, {remaining} to go"
    return iter(tqdm(items, doing, total, leave=False, delay=_QUIET_SECONDS, bar_format=layout))
