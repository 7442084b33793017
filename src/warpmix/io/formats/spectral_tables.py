"""Spectra in text: a row for each pixel, a column for each pixel, or a row for each value."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Stored
from warpmix.io.formats.number_tables import MISSING, SPREADSHEET_ERROR, NumberTable, parse_numbers
from warpmix.io.read.finding import role_of
from warpmix.io.read.spectral_maps.stage_positions import MIN_COVERAGE, on_grid
from warpmix.io.text import read_text
from warpmix.io.units import split_units

_NUMBER = r"(?:(?<!\d)-)?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_VALUE_NAME = r"intens|value|count|absorb|transm|reflect|signal"
_ALIKE = 3
"""A column that differs from the next less than so many times as much as others do is one of their kind."""
_Head = list[list[str]]


def read_spectral_table(path: Path, n_pixels: int | None = None) -> list[Stored]:
    """A cube for each column of values. Given `n_pixels`, a table without positions gives a matrix."""
    head, values = _headings_and_values(parse_numbers(read_text(path)))
    if n_pixels and not {"x", "y"} <= set(_columns_by_role(head, values.shape[1])):
        return [_matrix(head, values, n_pixels)]
    if values.shape[1] >= 3:
        if cube := _column_per_pixel(head, values):
            return [cube]
        _refuse_stray_rows(head)
        return _row_per_value(head, values) or [_row_per_pixel(head, values)]
    raise InputError(
        "the table does not give each spectrum a position; write x, y and a spectrum on each row under a row "
        "of wavenumbers, or x, y, wavenumber and value on each row, or set `shape`"
    )


def _matrix(head: _Head, values: np.ndarray, n_pixels: int) -> Stored:
    """(pixel, band), from a row or a column for each pixel, perhaps after one of wavenumbers."""
    height, width = values.shape
    if height in (n_pixels, n_pixels + 1) and not (height > n_pixels and width in (n_pixels, n_pixels + 1)):
        if height > n_pixels:
            head = [*head, [repr(value) for value in values[0].tolist()]]
        values = values[-n_pixels:]
        is_counted = n_pixels > 2 and (np.diff(values[:, 0]) == 1).all()
        band, columns, notes = _headed_bands(head, list(range(int(is_counted), width)))
        return Stored.sliced("", values[:, columns], axes=[Axis(), band], attrs={"notes": notes})
    if width not in (n_pixels, n_pixels + 1):
        raise InputError(
            f"it has {height} rows of {width} numbers, but `shape` has {n_pixels} pixels; correct that"
        )
    band = replace(_column_axis(head, 0), values=values[:, 0]) if width > n_pixels else Axis()
    return Stored.sliced("", values[:, -n_pixels:].T, axes=[Axis(), band])


def _headings_and_values(table: NumberTable) -> tuple[_Head, np.ndarray]:
    """Both with the same columns: those of text, and empty ones without a heading, are left out."""
    is_empty = np.isnan(table.values).all(axis=0)
    width = len(is_empty)
    while width > 1 and is_empty[width - 1] and not any(_names(row, width - 1) for row in table.head):
        width -= 1
    columns = [column for column in range(width) if column not in table.text_columns]
    comma = r"(?<=\d),(?=\d)" if table.layout.decimal == "," else r"(?<=\d),(?=\d+$)"
    rows = (_aligned([re.sub(comma, ".", cell) for cell in row], width) for row in table.head)
    head = [[row[column] for column in columns] for row in rows if row]
    values = table.values[:, columns]
    if not head and _has_corner_of_zeros(values):
        values[0, :2] = np.nan
    n_headings = int(np.argmax(~np.isnan(values[:4, 0])))  # Headings that are numbers, after an empty corner.
    head += [
        ["" if np.isnan(value) else repr(value) for value in row] for row in values[:n_headings].tolist()
    ]
    return head, values[n_headings:]


def _names(row: list[str], column: int) -> bool:
    return len(row) > column and all(row[2 : column + 1])


def _aligned(row: list[str], width: int) -> list[str] | None:
    """A heading with one cell for each column, or None for a title or remark."""
    filled = [cell for cell in row if cell]
    if len(filled) == width:
        return filled
    if len(row) >= width and len(filled) > 1 and not any(row[width:]):
        return row[:width]
    lacks_corner = width - 2 <= len(filled) < width and ({"x", "y"} <= set(filled) or _are_numbers(filled))
    return [""] * (width - len(filled)) + filled if lacks_corner else None


def _has_corner_of_zeros(values: np.ndarray) -> bool:
    """Whether the first row is two zeros and then wavenumbers, which unlike spectra only rise or fall."""
    is_monotone = np.abs(np.sign(np.diff(values[:4, 2:])).sum(axis=1)) == values.shape[1] - 3
    return values.shape[1] > 5 and not values[0, :2].any() and is_monotone[0] and not is_monotone[1:].any()


def _refuse_stray_rows(head: _Head) -> None:
    for row in head:
        if _are_numbers(row[1:]):
            start = ", ".join(row[:3])
            raise InputError(
                f"the row that begins {start!r} has no position or wavenumber; correct or remove it"
            )


def _column_axis(head: _Head, column: int) -> Axis:
    """The name and units above a column: `x (µm)`, or `x` over `µm`."""
    cells = [row[column].lstrip("#") for row in head if row[column] and not _are_numbers([row[column]])]
    named = max((index for index, cell in enumerate(cells) if role_of(Axis(split_units(cell)[0]))), default=0)
    name, units = split_units(cells[named]) if cells else ("", "")
    return Axis(name, units=units or "".join(cells[named + 1 : named + 2]).strip("()[]"))


def _columns_by_role(head: _Head, width: int) -> dict[str | None, int]:
    return {role_of(_column_axis(head, column)): column for column in reversed(range(width))}


def _column_per_pixel(head: _Head, values: np.ndarray) -> Stored | None:
    """The first column is the spectral axis. Positions are rows of their own, or part of each name."""
    numeric, worded = ([row for row in head if _are_numbers(row[1:]) == flag] for flag in (True, False))
    by_role = {role_of(Axis(split_units(row[0])[0])): row for row in numeric}
    rows = [by_role["x"], by_role["y"]] if {"x", "y"} <= set(by_role) else [r for r in numeric if not r[0]]
    if len(rows) == 2:
        x, y = (Axis("", np.array(row[1:], float), split_units(row[0])[1]) for row in rows)
    elif positions := next(filter(None, (_positions_in(row[1:]) for row in worded)), None):
        x, y = positions
        rows = []
    else:
        return None
    _refuse_stray_rows([row for row in numeric if row not in rows and not re.fullmatch(r"\D+", row[0])])
    if not np.isfinite(values[:, 0]).all():
        raise InputError("a row has no wavenumber in the first column; correct or remove it")
    band = _column_axis(worded, 0)
    band = Axis(band.name if role_of(Axis(band.name)) == "band" else "", values[:, 0], band.units)
    units = worded[-1][1] if len(worded) > 1 and len(set(worded[-1][1:])) == 1 else ""
    return on_grid(values[:, 1:].T, x, y, band, units=units)


def _positions_in(names: list[str]) -> tuple[Axis, Axis] | None:
    """The last two numbers of names such as `Scan_1 (3/7)`, `x3_y7` or `row 7 col 3`."""
    numbers = [re.findall(_NUMBER, name)[-2:] for name in names]
    if any(len(pair) < 2 for pair in numbers):
        return None
    first, second = (Axis("", column) for column in np.array(numbers, float).T)
    y_leads = re.search(rf"(y|r|row)[\W_]*{_NUMBER}\D*(x|c|col|column)[\W_]*\d", names[0].lower())
    return (second, first) if y_leads else (first, second)


def _row_per_value(head: _Head, values: np.ndarray) -> list[Stored]:
    """Columns of x, y, wavenumber and values, in that order unless they are named."""
    if not (columns := _long_columns(head, values.shape[1])):
        return []
    x, y, band, *others = (
        replace(_column_axis(head, column), values=values[:, column]) for column in columns
    )
    if not np.isfinite([x.values, y.values, band.values]).all():
        raise InputError("a row has no position or no wavenumber; correct or remove it")
    positions, point = np.unique(x.values + 1j * y.values, return_inverse=True)
    bands, first_rows, band_index = np.unique(band.values, return_index=True, return_inverse=True)
    if len(values) < MIN_COVERAGE * len(positions) * len(bands) or len(positions) == len(values):
        return []
    if np.bincount(point * len(bands) + band_index).max() > 1:
        raise InputError("positions repeat: some x, y and wavenumber have two values; export one for each")
    order = slice(None, None, -1 if first_rows[0] > first_rows[-1] else 1)  # A falling axis stays falling.
    x = replace(x, values=positions.real)
    y = replace(y, values=positions.imag)
    cubes = []
    for column, value in zip(columns[3:], others, strict=True):
        spectra = np.full((len(positions), len(bands)), np.nan)
        spectra[point, band_index] = value.values
        cube = on_grid(spectra[:, order], x, y, replace(band, values=bands[order]), units=value.units)
        # A column that follows from the pixel alone, or from the band, is no measurement: z, or an index.
        varies = all((np.fmax.reduce(spectra, axis) > np.fmin.reduce(spectra, axis)).any() for axis in (0, 1))
        rank = 2 + bool(re.search(_VALUE_NAME, value.name.lower())) if varies else 1
        cubes.append(replace(cube, name=value.name or f"column {column + 1}", rank=rank))
    return cubes


def _long_columns(head: _Head, width: int) -> list[int] | None:
    """The columns of x, y, wavenumber, and then the others."""
    if width < 4 or any(_are_numbers(row[-2:]) for row in head):
        return None
    named = _columns_by_role(head, width)
    if not {"x", "y", "band"} <= set(named):
        return None if width > 4 else [1, 0, 2, 3] if named.get("x") == 1 else [0, 1, 2, 3]
    columns = [named["x"], named["y"], named["band"]]
    is_repeated = [role_of(_column_axis(head, column)) for column in range(width)].count("band") > width / 2
    return None if is_repeated else columns + [column for column in range(width) if column not in columns]


def _row_per_pixel(head: _Head, values: np.ndarray) -> Stored:
    """Columns x and y, the first two unless they are named, and a column for each band."""
    named = _columns_by_role(head, values.shape[1])
    positions = [named["x"], named["y"]] if {"x", "y"} <= set(named) else [0, 1]
    band, columns, notes = _headed_bands(head, [c for c in range(values.shape[1]) if c not in positions])
    x, y = (replace(_column_axis(head, column), values=values[:, column]) for column in positions)
    cube = on_grid(values[:, columns], x, y, band, notes=notes)
    if not head and 1 in cube.shape[:2] and values.shape[1] > 3 and np.ptp(y.values):
        second, third = np.nanmedian(np.abs(np.diff(values[:, 1:4])), axis=0)
        if second < _ALIKE * third:
            raise InputError(
                "its second column looks like spectra; head the positions `x` and `y`, or set `shape`"
            )
    return cube


def _headed_bands(head: _Head, columns: list[int]) -> tuple[Axis, list[int], str]:
    """The spectral axis in the headings, the columns that it covers, and a note of the others.

    A band's heading has one number, amid the same words as in most headings.
    """
    for index, row in enumerate(head):
        parts = {column: re.split(f"({_NUMBER})", re.sub(r"cm\W*1", "", row[column])) for column in columns}
        forms = {
            column: (part[0].strip("+ "), part[2].strip()) for column, part in parts.items() if len(part) == 3
        }
        if 2 * len({parts[column][1] for column in forms}) <= len(columns):
            continue
        usual = Counter(forms.values()).most_common(1)[0][0]
        bands = [column for column, form in forms.items() if form in (usual, ("", ""))]
        if 2 * len(bands) <= len(columns):  # Names such as `Fe 6.4` and `Cu 8.0`.
            bands = [column for column in forms if not re.match(SPREADSHEET_ERROR, row[column])]
        others = [column for column in columns if column not in bands]
        _refuse_broken_headings(row, bands, others)
        after = row[bands[0]].partition(parts[bands[0]][1])[2]
        below = (other[bands[0]] for other in head[index + 1 :])
        units = next(filter(_is_spectral, (text.strip(" _()[]") for text in (after, *below))), "")
        passed_over = guards.listed([repr(row[column]) for column in others])
        note = f"Columns without a wavenumber were passed over: {passed_over}." if others else ""
        return Axis("", np.array([parts[column][1] for column in bands], float), units), bands, note
    return Axis(), columns, ""


def _refuse_broken_headings(row: list[str], bands: list[int], others: list[int]) -> None:
    """A column of something else, such as time, may stand before or after the bands if it has a name."""
    for column in others:
        is_nameless = (column > 0 and row[column] in MISSING) or re.search(
            r"(?i)\d{3}|^-?inf(inity)?$", row[column]
        )
        is_inside = bands[0] < column < bands[-1] or (is_nameless and column in (bands[0] - 1, bands[-1] + 1))
        if is_inside or re.match(SPREADSHEET_ERROR, row[column]):
            raise InputError(f"column {column + 1} is headed {row[column]!r}, among wavenumbers; correct it")


def _is_spectral(units: str) -> bool:
    return units in ("nm", "um", "µm") or role_of(Axis(units=units)) == "band"


def _are_numbers(cells: list[str]) -> bool:
    return all(re.fullmatch(rf"\+?{_NUMBER}", cell) for cell in cells)
