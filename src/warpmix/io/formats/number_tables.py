"""Tables of numbers in text. The layout is read from the numbers, so that a title cannot mislead."""

import csv
import io
import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from warpmix.errors import InputError

MISSING = (
    "", "nan", "NaN", "NAN", "-nan", "NA", "na", "N/A", "n/a", "#N/A", "#n/a", "none", "None", "null", "NULL",
    "-", "--", "?",
)  # fmt: skip
SPREADSHEET_ERROR = r"#(N/A\b|[A-Z/]+0?[!?])|Err:\d+"
_NUMBER_LIKE = r"[-+(]?\d[\d.,' ]*([;\t]-?\d[\d.]*)?[-)%]?"  # Also two, cut at their decimal commas.
_SAMPLE_LINES = 15
_SAMPLE_CHARACTERS = 2000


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
        if cell in MISSING:
            return np.nan
        try:
            is_foreign = "_" in cell or not cell.isascii() or ("." in cell and self.decimal != ".")
            return None if is_foreign else float(cell.replace(self.decimal, "."))
        except ValueError:
            return None

    def words(self, line: str) -> dict[int, str]:
        """The cells that are not numbers, by column."""
        return {index: cell for index, cell in enumerate(self.cells(line)) if self.number(cell) is None}

    def text_columns(self, line: str) -> tuple[int, ...]:
        """A number in a form that we don't read, such as `1,234.5` or `(7)`, is a fault and not text."""
        return tuple(
            index for index, cell in self.words(line).items() if not re.fullmatch(_NUMBER_LIKE, cell)
        )

    def width(self, line: str) -> int:
        if '"' in line:
            return len(self.cells(line))
        return len(line.split()) if self.separator == " " else line.count(self.separator) + 1


@dataclass
class NumberTable:
    head: list[list[str]]
    """The cells of the lines above the numbers."""
    values: np.ndarray
    """NaN for missing values, and throughout a column of text."""
    text_columns: tuple[int, ...]
    layout: Layout
    lines: list[str]
    """The text of each row of `values`."""


def parse_numbers(text: str) -> NumberTable:
    every_line = text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ").split("\n")
    lines = [line for line in every_line if line.strip(' \t;,|"\x1a')]
    rows = [line for line in lines if not _is_comment(line)]
    lower_half = rows[len(rows) // 2 :]
    sample = lower_half[:: len(lower_half) // _SAMPLE_LINES + 1]
    decimals = sorted(".,", key=text.count, reverse=True)  # Decides if the sample has only whole numbers.
    layouts = (
        Layout(separator, decimal)
        for separator in "\t;,| "
        for decimal in (".," if separator == "," else decimals)
    )
    layout = max(layouts, key=lambda layout: _count_numbers(layout, sample))
    if not _count_numbers(layout, sample):
        raise InputError(
            "it holds no table of numbers; separate them with tabs, commas, semicolons or spaces"
        )
    patterns = Counter((layout.width(line), layout.text_columns(line)) for line in reversed(sample))
    width, texts = patterns.most_common(1)[0][0]

    def starts_as_row(line: str) -> bool:
        """Whether the line has the body's width, and its first numbers where the body has them."""
        leading = [column for column in range(width) if column not in texts][:2]
        if layout.width(line) != width or set(leading) & set(layout.text_columns(line)):
            return False
        return any(layout.cells(line)[column] for column in leading) or not fault(line)

    def fault(line: str) -> str | None:
        if words := [cell for column, cell in layout.words(line).items() if column not in texts]:
            return f"has {words[0][:40]!r} for a number; write plain numbers such as -1234{layout.decimal}5"
        return (
            None
            if layout.width(line) == width
            else f"has {layout.width(line)} cells, not {width}; correct it"
        )

    start = next(index for index, line in enumerate(lines) if starts_as_row(line) and not _is_comment(line))
    body = [line for line in lines[start:] if not _is_comment(line)]
    while _count_numbers(layout, body[-1:]) == 0 and layout.width(body[-1].rstrip(layout.separator)) == 1:
        body.pop()  # A closing remark.
    values = _parse(body, layout, width, texts)
    if values is None:
        line = next(filter(fault, body))
        raise InputError(f"line {every_line.index(line) + 1} {fault(line)}")
    head = [layout.cells(line.lstrip("#" * _is_comment(line))) for line in lines[:start]]
    return NumberTable(head, values, texts, layout, body)


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not re.match(SPREADSHEET_ERROR, line)


def _count_numbers(layout: Layout, lines: list[str]) -> int:
    numbers = (layout.number(cell) for line in lines for cell in layout.cells(line[:_SAMPLE_CHARACTERS]))
    return sum(number is not None and not math.isnan(number) for number in numbers)


def _parse(body: list[str], layout: Layout, width: int, texts: tuple[int, ...]) -> np.ndarray | None:
    """None if a line is faulty."""
    if set(map(layout.width, body)) != {width}:  # pandas would pad a short line.
        return None
    numeric = [column for column in range(width) if column not in texts]
    values = np.full((len(body), width), np.nan)
    try:
        values[:, numeric] = pd.read_csv(
            io.BytesIO("\n".join(body).encode()),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            header=None,
            usecols=numeric,
            dtype=float,
            na_values=MISSING,
            low_memory=len(body) > width,  # In pieces, each column would cost once for each piece.
            skipinitialspace=True,
        )
    except ValueError:
        return None
    return values
