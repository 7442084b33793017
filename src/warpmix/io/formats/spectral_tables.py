"""Spectra in text: a row for each pixel, a column for each pixel, or a row for each value."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.finding import role_of, split_units
from warpmix.io.grid import MIN_COVERAGE, on_grid
from warpmix.io.number_tables import NumberTable, read_number_table
from warpmix.io.stored import Axis, Stored

_NUMBER = r"(?:(?<![\d])-)?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"


def read_spectral_table(path: Path) -> Stored:
    table = read_number_table(path)
    width = table.values.shape[1]
    while width > 1 and np.isnan(table.values[:, width - 1]).all() and not _is_named(table, width - 1):
        width -= 1  # Lines that end in a separator.
    head = [row for row in (_aligned(row, width) for row in table.head) if row]
    values = table.values[:, :width]
    while len(values) > 1 and np.isnan(values[0, 0]):  # Headings that are numbers, after an empty corner.
        head.append(["" if np.isnan(value) else repr(float(value)) for value in values[0]])
        values = values[1:]
    if table.layout.decimal == ",":
        head = [[re.sub(r"(?<=\d),(?=\d)", ".", cell) for cell in row] for row in head]
    for arrangement in (_column_per_pixel, _row_per_value, _row_per_pixel):
        if width >= 3 and (cube := arrangement(head, values)):
            return cube
    raise InputError(
        "the table does not give each spectrum a position; write x, y and a spectrum on each row under a row "
        "of wavenumbers, or x, y, wavenumber and value on each row"
    )


def _is_named(table: NumberTable, column: int) -> bool:
    return any(len(row) == column + 1 and row[column] and all(row[2:]) for row in table.head)


def _aligned(row: list[str], width: int) -> list[str] | None:
    """A heading with one cell for each column, or None for a title or remark."""
    filled = [cell for cell in row if cell]
    if len(filled) == width:
        return filled
    if len(row) >= width and len(filled) > 1 and not any(row[width:]):
        return row[:width]
    is_short = width - 2 <= len(filled) < width and all(
        re.fullmatch(_NUMBER, c.replace(",", ".")) for c in filled
    )
    return [""] * (width - len(filled)) + filled if is_short else None


def _column_axis(head: list[list[str]], column: int) -> Axis:
    """The name and units above a column: `x (µm)`, or `x` over `µm`."""
    cells = [
        row[column].lstrip("#") for row in head if row[column] and not re.fullmatch(_NUMBER, row[column])
    ]
    named = next((index for index, cell in enumerate(cells) if role_of(Axis(split_units(cell)[0]))), 0)
    name, units = split_units(cells[named]) if cells else ("", "")
    return Axis(name, units=units or "".join(cells[named + 1 : named + 2]).strip("()[]"))


def _columns_by_role(head: list[list[str]], width: int) -> dict[str | None, int]:
    return {role_of(_column_axis(head, column)): column for column in reversed(range(width))}


def _column_per_pixel(head: list[list[str]], values: np.ndarray) -> Stored | None:
    """The first column is the spectral axis. Positions are rows of their own, or part of each name."""
    by_role = {role_of(Axis(split_units(row[0])[0])): row for row in head if _are_numbers(row[1:])}
    unnamed = [row for row in head if not row[0] and _are_numbers(row[1:])]
    rows = [by_role["x"], by_role["y"]] if {"x", "y"} <= set(by_role) else unnamed
    others = [row for row in head if not _are_numbers(row[1:])]
    if len(rows) == 2:
        x, y = (Axis("", np.array(row[1:], float), split_units(row[0])[1]) for row in rows)
    elif positions := next(filter(None, (_positions_in(row[1:]) for row in others)), None):
        x, y = positions
    else:
        return None
    band = replace(_column_axis(others, 0), values=values[:, 0])
    if role_of(Axis(band.name)) != "band":
        band = replace(band, name="")
    units = others[-1][1] if len(others) > 1 and len(set(others[-1][1:])) == 1 else ""
    return on_grid(values[:, 1:].T, x, y, band, units=units)


def _positions_in(names: list[str]) -> tuple[Axis, Axis] | None:
    """The last two numbers of names such as `Scan_1 (3/7)`, `x3_y7` or `row 7 col 3`."""
    numbers = [re.findall(_NUMBER, name)[-2:] for name in names]
    if any(len(pair) < 2 for pair in numbers):
        return None
    first, second = (Axis("", column) for column in np.array(numbers, float).T)
    y_leads = re.search(rf"(y|r|row)[\W_]*{_NUMBER}\D*(x|c|col|column)[\W_]*\d", names[0].lower())
    return (second, first) if y_leads else (first, second)


def _row_per_value(head: list[list[str]], values: np.ndarray) -> Stored | None:
    """Columns of x, y, wavenumber and value, in that order unless they are named."""
    named = _columns_by_role(head, values.shape[1]) if values.shape[1] <= 6 else {}
    if any(_are_numbers(row[2:]) for row in head):
        return None
    if {"x", "y", "band"} <= set(named):
        columns = [named["x"], named["y"], named["band"]]
    elif values.shape[1] == 4:
        columns = [named["x"], named["y"], 2] if {named.get("x"), named.get("y")} == {0, 1} else [0, 1, 2]
    else:
        return None
    last = max(set(range(values.shape[1])) - set(columns), default=None)
    if last is None or np.isnan(values[:, columns]).any():
        return None
    x, y, band = (_column_axis(head, column) for column in columns)
    positions, point = np.unique(values[:, columns[0]] + 1j * values[:, columns[1]], return_inverse=True)
    bands, first_rows, band_index = np.unique(values[:, columns[2]], return_index=True, return_inverse=True)
    if len(values) < MIN_COVERAGE * len(positions) * len(bands) or len(positions) == len(values):
        return None
    guards.VALUES_AT_ONCE.check(len(positions) * len(bands))
    if np.bincount(point * len(bands) + band_index).max() > 1:
        raise InputError("positions repeat: some x, y and wavenumber have two values; export one for each")
    spectra = np.full((len(positions), len(bands)), np.nan)
    spectra[point, band_index] = values[:, last]
    order = slice(None, None, -1 if first_rows[0] > first_rows[-1] else 1)  # A falling axis stays falling.
    x, y = replace(x, values=positions.real), replace(y, values=positions.imag)
    return on_grid(
        spectra[:, order], x, y, replace(band, values=bands[order]), units=_column_axis(head, last).units
    )


def _row_per_pixel(head: list[list[str]], values: np.ndarray) -> Stored | None:
    """Columns x and y, the first two unless they are named, and a column for each band."""
    width = values.shape[1]
    named = _columns_by_role(head, width)
    is_named = {"x", "y"} <= set(named)
    if not is_named and any(_are_numbers(row[1:]) for row in head):
        return None
    position_columns = [named["x"], named["y"]] if is_named else [0, 1]
    columns = [column for column in range(width) if column not in position_columns]
    band = Axis()
    for row in head:
        numbered = {
            c: found[-1] for c in columns if (found := re.findall(_NUMBER, re.sub(r"cm\W*1", "", row[c])))
        }
        if 2 * len(set(numbered.values())) > len(columns):
            columns, name = list(numbered), row[min(numbered)]
            below = [other[columns[0]] for other in head[head.index(row) + 1 :]]
            units = name.partition(numbered[columns[0]])[2].strip(" _()[]") or "".join(below[:1]).strip(
                "()[]"
            )
            band = Axis("", np.array(list(numbered.values()), float), units if _is_spectral(units) else "")
            break
    x, y = (replace(_column_axis(head, column), values=values[:, column]) for column in position_columns)
    return on_grid(values[:, columns], x, y, band)


def _is_spectral(units: str) -> bool:
    return units in ("nm", "um", "µm") or role_of(Axis(units=units)) == "band"


def _are_numbers(cells: list[str]) -> bool:
    return all(re.fullmatch(rf"\+?{_NUMBER}", cell) for cell in cells)
