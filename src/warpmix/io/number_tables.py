"""Tables of numbers in text. The layout is read from the numbers, so that a title cannot mislead."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from warpmix.errors import InputError
from warpmix.io.text import read_text

_MISSING = (
    "",
    "nan",
    "NaN",
    "NAN",
    "-nan",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "null",
    "NULL",
    "None",
    "-",
    "--",
    "?",
)
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 15, 2000


class Layout(NamedTuple):
    separator: str
    """A space stands for any run of white space."""
    decimal: str

    def cells(self, line: str) -> list[str]:
        if self.separator == " ":
            return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)]
        return [
            cell.strip() for cell in next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        ]

    def number(self, cell: str) -> float | None:
        """NaN for a missing value, and None for text."""
        if cell in _MISSING:
            return np.nan
        try:
            is_foreign = "_" in cell or ("." in cell and self.decimal != ".")
            return None if is_foreign else float(cell.replace(self.decimal, "."))
        except ValueError:
            return None

    def text_columns(self, line: str) -> tuple[int, ...]:
        return tuple(index for index, cell in enumerate(self.cells(line)) if self.number(cell) is None)

    def width(self, line: str) -> int:
        if '"' in line:
            return len(self.cells(line))
        return len(line.split()) if self.separator == " " else line.count(self.separator) + 1


_LAYOUTS = [Layout(separator, decimal) for separator in "\t;,| " for decimal in ".,"]


@dataclass
class NumberTable:
    head: list[list[str]]
    """The cells of the lines above the numbers."""
    values: np.ndarray
    """NaN for missing values, and throughout a column of text."""
    layout: Layout


def read_number_table(path: Path) -> NumberTable:
    every_line = read_text(path).replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ").split("\n")
    lines = [line for line in every_line if line.strip(' \t;,|"\x1a')]
    rows = [line for line in lines if not line.startswith("#")]
    lower_half = rows[len(rows) // 2 :]
    sample = lower_half[:: len(lower_half) // _SAMPLE_LINES + 1]
    layout = max(_LAYOUTS, key=lambda layout: _count_numbers(layout, sample))
    if not _count_numbers(layout, sample):
        raise InputError(
            "it holds no table of numbers; separate them with tabs, commas, semicolons or spaces"
        )
    patterns = Counter((layout.width(line), layout.text_columns(line)) for line in reversed(sample))
    width, texts = patterns.most_common(1)[0][0]

    def is_row(line: str) -> bool:
        return layout.width(line) == width and layout.text_columns(line) == texts

    def refuse(line: str) -> InputError:
        words = [layout.cells(line)[index] for index in layout.text_columns(line) if index not in texts]
        fault = (
            f"has {words[0][:40]!r} for a number" if words else f"has {layout.width(line)} cells, not {width}"
        )
        return InputError(f"line {every_line.index(line) + 1} {fault}; correct or remove that line")

    start = next(index for index, line in enumerate(lines) if is_row(line))
    body = [line for line in lines[start:] if not line.startswith("#")]
    while _count_numbers(layout, body[-1:]) == 0 and layout.width(body[-1].rstrip(layout.separator)) == 1:
        body.pop()  # A closing remark.
    if uneven := next((line for line in body if layout.width(line) != width), None):
        raise refuse(uneven)
    try:
        values = _parse(body, layout, width, texts)
    except ValueError:
        raise refuse(next(line for line in body if set(layout.text_columns(line)) - set(texts))) from None
    return NumberTable([layout.cells(line.lstrip("#")) for line in lines[:start]], values, layout)


def _count_numbers(layout: Layout, lines: list[str]) -> int:
    numbers = (layout.number(cell) for line in lines for cell in layout.cells(line[:_SAMPLE_CHARACTERS]))
    return sum(number is not None and number == number for number in numbers)


def _parse(body: list[str], layout: Layout, width: int, texts: tuple[int, ...]) -> np.ndarray:
    numeric = [column for column in range(width) if column not in texts]
    values = np.full((len(body), width), np.nan)
    values[:, numeric] = pd.read_csv(
        io.BytesIO("\n".join(body).encode()),
        sep=r"\s+" if layout.separator == " " else layout.separator,
        decimal=layout.decimal,
        header=None,
        usecols=numeric,
        dtype=float,
        na_values=_MISSING,
        skipinitialspace=True,
    ).to_numpy()
    return values
