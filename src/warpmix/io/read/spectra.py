"""Reading named spectra: a library, the pure spectra of an unmixing, or EMSC's reference."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.formats.envi_library import read_envi_library
from warpmix.io.formats.file_array import Axis
from warpmix.io.formats.number_tables import SPREADSHEET_ERROR, NumberTable, parse_numbers
from warpmix.io.read.finding import coordinate, role_of
from warpmix.io.sources import EXAMPLE_LIBRARY, example_name, existing, format_of
from warpmix.io.text import read_text
from warpmix.io.units import split_units
from warpmix.settings.preprocessing import Preprocessing
from warpmix.settings.study import Unmixing

# Libraries mark a deleted band with a huge value, such as the USGS's -1.23e34.
LARGEST = 1e30
_VALUE_WORDS = r"y|values?|intensity|counts?|abs(orbance)?|a|%?t|%?r|transmittance|reflectance|signal|"


class _Table(NamedTuple):
    names: list[str]
    axis: Axis
    values: np.ndarray
    """(spectrum, band)"""


def read_spectra(path: str | Path) -> xr.DataArray:
    """Read named spectra from a text table or an ENVI spectral library.

    A table has the spectral axis in its first column and a column for each spectrum; or the axis in its
    first row and a named row for each spectrum; or a name, a position and a value on each row.

    Parameters
    ----------
    path : str or Path
        A CSV or other text file, or the `.hdr` or `.sli` of an ENVI library; or `example:substances`.

    Returns
    -------
    xarray.DataArray
        (spectrum, band), with the names along `spectrum`. Missing values are NaN.

    Examples
    --------
    >>> import pathlib, tempfile, warpmix
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "library.csv")
    ...     _ = file.write_text("Wavenumber (cm-1),oil,wood\\n1600,0.1,0.3\\n1650,0.2,0.4\\n1700,0.9,0.1\\n")
    ...     warpmix.read_spectra(file)["spectrum"].values.tolist()
    ['oil', 'wood']
    """
    if example_name(path, (EXAMPLE_LIBRARY,)):
        from warpmix.mixture.samples.simulation import substances

        return substances()
    path = existing(path)
    with guards.reading(path):
        kind = None if path.is_dir() else format_of(path)
        if kind == "envi":
            table = _Table(*read_envi_library(path))
        elif kind == "text":
            table = _from_numbers(parse_numbers(read_text(path)), path.stem)
        else:
            raise InputError("give spectra as one CSV or other text table, or as an ENVI spectral library")
        values = np.where(abs(table.values) < LARGEST, table.values, np.nan)
        if (np.isfinite(values).sum(axis=1) < 2).all():
            raise InputError("it holds no spectrum of two bands or more")
    names = np.array([name or f"spectrum {number}" for number, name in enumerate(table.names, 1)])
    band = coordinate("band", table.axis, values.shape[1])
    return xr.DataArray(values, {"spectrum": names, "band": band}, ("spectrum", "band"), name="spectra")


def spectra_from(source: Any) -> Any:
    """The spectra in a file; anything but a path is left as it is."""
    return read_spectra(source) if isinstance(source, str | Path) else source


def with_spectra(settings: Preprocessing) -> Preprocessing:
    """`settings`, with spectra in place of the files that its steps name."""
    steps = []
    for step in settings.steps:
        if step.emsc:
            read = {
                "reference": spectra_from(step.emsc.reference),
                "interferents": tuple(map(spectra_from, step.emsc.interferents)),
            }
            step = step.model_copy(update={"emsc": step.emsc.model_copy(update=read)})
        steps.append(step)
    return settings.model_copy(update={"steps": tuple(steps)})


def unmixing_with_spectra(settings: Unmixing) -> Unmixing:
    """`settings`, with spectra in place of a file of endmembers."""
    return settings.model_copy(update={"endmembers": spectra_from(settings.endmembers)})


def _from_numbers(table: NumberTable, stem: str) -> _Table:
    is_known = np.isfinite(table.values)
    rows = np.flatnonzero(is_known.any(axis=1))
    table = replace(table, values=table.values[rows], lines=[table.lines[row] for row in rows])
    columns = np.flatnonzero(is_known.any(axis=0))
    if len(columns) < 2:
        raise InputError(
            "it needs the spectral axis in the first column, and a spectrum in each of the others"
        )
    if not table.text_columns:
        return _column_per_spectrum(table, columns, stem)
    if inner := [
        column for column in table.text_columns if columns[0] < column < columns[-1] and len(columns) > 2
    ]:
        raise InputError(f"column {inner[0] + 1} has text among the spectra's numbers; correct or remove it")
    names = [table.layout.cells(line)[table.text_columns[0]] for line in table.lines]
    if len(columns) == 2:
        return _row_per_value(table, columns, names, stem)
    if table.text_columns[0] > columns[0] and _is_monotone(table.values[:, columns[0]]):
        return _column_per_spectrum(table, columns, stem)  # The text is a remark beside the numbers.
    return _row_per_spectrum(table, columns, names)


def _column_per_spectrum(table: NumberTable, columns: np.ndarray, stem: str) -> _Table:
    headings = _headings(table, columns)
    values = table.values[:, columns]
    _refuse_stray_rows(table, columns)
    if np.isnan(values[0, 0]) and not any(headings) and not (values[0, 1:] % 1).any():  # Numbers as names.
        headings = ["", *(f"{name:g}" for name in values[0, 1:])]
        values = values[1:]
    axes = [
        index
        for index, heading in enumerate(headings)
        if role_of(_axis(heading, values)) == "band" and _is_monotone(values[:, index])
    ]
    if axes and axes[0]:  # A column without a name before the axis numbers the rows.
        others = [
            index for index, name in enumerate(headings) if index > axes[0] or (name and index < axes[0])
        ]
        headings = [headings[index] for index in (axes[0], *others)]
        values = values[:, [axes[0], *others]]
    positions = values[:, 0]
    if not np.isfinite(positions).all():
        raise InputError(
            "a row has no position on the spectral axis in the first column; correct or remove it"
        )
    if not (_is_monotone(positions) or (any(headings) and len(set(positions)) == len(positions))):
        raise InputError(
            "the first column is no spectral axis: its values repeat or are out of order; put the axis "
            "there, or in the first row with a name at the start of each other row"
        )
    names = headings[1:]
    if len(names) == 1 and re.fullmatch(_VALUE_WORDS, split_units(names[0])[0].lower()):
        names = [stem]
    return _Table(names, _axis(headings[0], positions), values[:, 1:].T)


def _row_per_spectrum(table: NumberTable, columns: np.ndarray, names: list[str]) -> _Table:
    if names[-1].lower() in ("total", "sum"):
        raise InputError(f"the last row, {names[-1]!r}, looks like a sum of the others; remove or rename it")
    headings = _headings(table, columns)
    if errors := [cell for cell in headings if re.match(SPREADSHEET_ERROR, cell)]:
        raise InputError(f"the first row has {errors[0]!r} for a position; write a plain number")
    positions = [re.findall(r"\d+(?:[.,]\d+)?", re.sub(r"cm\W*1", "", cell)) for cell in headings]
    values = table.values[:, columns]
    if all(len(found) == 1 for found in positions):  # Headings such as `X1650` or `450 nm`.
        axis = np.array([found[0].replace(",", ".") for found in positions], float)
        if not _is_monotone(axis):
            raise InputError("the positions in the first row must rise or fall; correct them")
        return _Table(names, _axis("", axis), values)
    if len(values) < 2 or not _is_monotone(values[0]):
        raise InputError("with a spectrum on each row, the first row must hold the spectral axis")
    return _Table(names[1:], _axis(names[0], values[0]), values[1:])


def _row_per_value(table: NumberTable, columns: np.ndarray, names: list[str], stem: str) -> _Table:
    headings = _headings(table, columns)
    _refuse_stray_rows(table, columns)
    order = [1, 0] if role_of(_axis(headings[1], table.values)) == "band" else [0, 1]
    positions, values = table.values[:, columns[order]].T
    if not np.isfinite(positions).all():
        raise InputError("a row has no position on the spectral axis; correct or remove it")
    rows = {name: row for row, name in enumerate(dict.fromkeys(names))}
    axis, band = np.unique(positions, return_inverse=True)
    guards.VALUES_AT_ONCE.check(len(rows) * len(axis))
    if len(set(zip(names, band, strict=True))) < len(names):
        raise InputError("a spectrum has two values at one position; give each spectrum a name of its own")
    name, least = Counter(names).most_common()[-1]
    if least == 1:
        raise InputError(f"the spectrum {name!r} has one value; correct its name, or remove the row")
    spectra = np.full((len(rows), len(axis)), np.nan)
    spectra[[rows[name] for name in names], band] = values
    return _Table([name or stem for name in rows], _axis(headings[order[0]], axis), spectra)


def _headings(table: NumberTable, columns: np.ndarray) -> list[str]:
    """The fullest line above the numbers that is no title; blanks if there is none."""
    width = table.values.shape[1]
    rows = [[""] * (len(row) == width - 1) + row for row in table.head]  # R leaves out the corner.
    candidates = [[row[column] for column in columns] for row in rows if len(row) > columns[-1]]
    candidates = [row for row in candidates if any(row[1:])]
    return max(candidates, key=lambda row: len(set(row[1:]) - {""}), default=[""] * len(columns))


def _refuse_stray_rows(table: NumberTable, columns: np.ndarray) -> None:
    """A first row of values whose position is mistyped must not pass for a heading."""
    for row in table.head:
        if len(row) > columns[-1] and row[columns[-1]] and table.layout.number(row[columns[-1]]) is not None:
            position = row[columns[0]]
            if re.search(r"\d", position) and role_of(_axis(position, columns)) != "band":
                raise InputError(f"a row has {position!r} for its position; write a plain number")


def _axis(heading: str, positions: np.ndarray) -> Axis:
    name, units = split_units(heading)
    if not units and re.fullmatch(r"nm|[uµ]m|cm-1|1/cm", name):
        return Axis("", positions, name)
    return Axis(name, positions, units)


def _is_monotone(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())
