"""Reading a cube's annotations: a picture of its size, or a table of positions and classes."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from warpmix.annotations import Annotations
from warpmix.errors import InputError
from warpmix.io.guards import reading
from warpmix.io.read.class_tables import readings
from warpmix.io.read.cube_maps import read_map
from warpmix.io.sources import existing, format_of
from warpmix.io.text import read_text
from warpmix.io.units import factor, plain, split_units

_HEADINGS = {
    "row": r"row",
    "column": r"col(umn)?",
    "y": r"y",
    "x": r"x",
    "class": r"class|label|name|material",
}
_EXAMPLE = "head its columns `row,column,class`"


class _Column(NamedTuple):
    heading: str
    """Its key in `_HEADINGS`."""
    units: str
    cells: list[str]


def read_annotations(path: str | Path, cube: xr.DataArray) -> Annotations:
    """From any map that `read_map` takes, or a table with the headings `class` and `row, column` or `y, x`.

    Rows and columns count from 0. x and y are in the cube's coordinates.
    """
    if not str(path).startswith("example:") and format_of(path := existing(path)) == "text":
        with reading(path):
            text = read_text(Path(path))
            if columns := _table(text):
                return _from_table(columns, cube)
            if _fits_no_map(text, cube):
                raise InputError(f"it is neither a map of the cube's size nor a table of pixels; {_EXAMPLE}")
    return Annotations.of(read_map(path, cube.shape))


def _fits_no_map(text: str, cube: xr.DataArray) -> bool:
    """Whether the last line, which in a map has a number for each column, has too few."""
    last = text.strip().rpartition("\n")[2]
    return len(re.findall(r"\d+|true|false|nan", last.lower())) < cube.shape[1]


def _table(text: str) -> dict[str, _Column]:
    """The columns below the first line that has the needed headings; none if there is no such line."""
    for rows in readings(text):
        for number, row in enumerate(rows):
            places = _places(row)
            if "class" in places and (places.keys() >= {"row", "column"} or places.keys() >= {"y", "x"}):
                body = [[*cells, *[""] * len(row)] for cells in rows[number + 1 :] if cells != row]
                return {
                    key: _Column(key, _units(row[at]), [cells[at] for cells in body])
                    for key, at in places.items()
                }
    return {}


def _units(heading: str) -> str:
    units = split_units(heading)[1]
    return plain(units) or ("px" if units else "")


def _places(row: list[str]) -> dict[str, int]:
    """The first column under each of the known headings."""
    names = [split_units(cell)[0].lstrip("# ").lower() for cell in row[:64]]
    return {
        key: at
        for key, pattern in _HEADINGS.items()
        for at, name in reversed(list(enumerate(names)))
        if re.fullmatch(pattern, name)
    }


def _from_table(columns: dict[str, _Column], cube: xr.DataArray) -> Annotations:
    keys = ("row", "column") if columns.keys() >= {"row", "column"} else ("y", "x")
    classes = columns["class"].cells
    if not classes or "" in classes:
        raise InputError("a row has no class; fill it in, or remove the row" if classes else "it has no rows")
    pixels = tuple(_indices(columns[key], cube[dim]) for key, dim in zip(keys, "yx", strict=True))
    if all(re.fullmatch(r"\d{1,9}([.,]0+)?", name) for name in classes):
        values = np.array([int(re.split("[.,]", name)[0]) for name in classes])
        if not values.all():
            raise InputError("0 stands for no class; number the classes from 1, or name them")
        marks = np.zeros(cube.shape[:2], int)
    else:
        spellings: dict[str, str] = {}
        values = np.array([spellings.setdefault(name.casefold(), name) for name in classes], object)
        marks = np.full(cube.shape[:2], "", object)
    marks[pixels] = values
    if (clash := np.flatnonzero(marks[pixels] != values)).size:
        row, column = (int(index[clash[0]]) for index in pixels)
        raise InputError(f"the pixel in row {row}, column {column} is given two classes; remove one")
    return Annotations.of(marks)


def _indices(column: _Column, axis: xr.DataArray) -> np.ndarray:
    """The pixel of each position along one axis of the cube."""
    positions = np.array([_number(cell, column.heading) for cell in column.cells])
    units = axis.attrs.get("units") or "px"
    as_pixels = _nearest(positions, np.arange(len(axis)))
    if column.heading in ("row", "column") or column.units == "px" or (units == "px" and not column.units):
        found, span = as_pixels, f"0 to {len(axis) - 1}"
    else:
        scale = factor(column.units or units, units)
        if scale is None:
            raise InputError(
                f"{column.heading} is in {column.units}, but the cube's positions are in {units}"
            )
        found = _nearest(positions * scale, axis.values)
        span = f"{axis.values.min():g} to {axis.values.max():g} {units}"
        if not column.units and as_pixels.min() >= 0 and (found != as_pixels).any():
            raise InputError(
                f"{column.heading} may be in pixels or in {units}; head it `{column.heading} (px)` or "
                f"`{column.heading} ({units})`"
            )
    if found.min() < 0:
        raise InputError(
            f"{column.heading} {positions[found.argmin()]:g} is off the map, which runs from {span}"
        )
    return found


def _nearest(positions: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """The index on an evenly spaced `axis`; -1 beyond its ends."""
    step = (axis[-1] - axis[0]) / (len(axis) - 1) if len(axis) > 1 else 1
    index = np.floor((positions - axis[0]) / step + 0.5)
    return np.where((index >= 0) & (index < len(axis)), index, -1).astype(int)


def _number(cell: str, heading: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise InputError(f"{cell!r} under `{heading}` is no position; give a number in every row") from None
