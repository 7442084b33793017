"""The one CSV writer."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from warpmix.io.results import atomic

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write the columns, not the index. Text that a spreadsheet would run as a formula gains a `'`."""
    frame = frame.rename(columns=_inert)
    texts = [name for name, dtype in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]
    for name in texts:
        frame[name] = frame[name].map(_inert)
    text = frame.to_csv(index=False, lineterminator="\r\n")
    with atomic(path) as scratch:  # Excel takes a file for UTF-8 only after a byte-order mark.
        scratch.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
