"""Landmarks in TPS files and in tables, as tpsDig, ImageJ, napari, 3D Slicer and spreadsheets save them."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from warpmix.errors import InputError
from warpmix.io.formats.number_tables import Layout

Frame = Literal["pixels", "pixels_up", "space"]
"""Pixels from the top left corner; pixels from the bottom left corner; or ITK's positions (LPS)."""

_IMAGE_HEADINGS = ("file", "filename", "file name", "file_name", "image", "specimen")
_NAME_HEADINGS = ("landmark", "name", "point", "label", "id")
_PIXELS = r"[(\[]?(px|pixels?|voxels?)[)\]]?"
_SYNONYMS = {"column": "x", "col": "x", "row": "y"}
_RAS_TO_LPS = np.array([1, -1, -1])  # As (z, y, x).
_Row = tuple[int, list[str]]
"""A line's number and its cells."""


@dataclass(frozen=True, eq=False)
class Configuration:
    """The landmarks of one specimen."""

    image: str
    """How the file names the image that they were drawn on; empty if it does not."""
    points: np.ndarray
    """(landmark, axis), as ([z,] y, x); NaN for a missing one."""
    frame: Frame = "pixels"
    names: tuple[str, ...] = ()
    scale: float = math.nan
    """The length of a pixel, in units that a TPS file does not name."""


def parse_landmarks(text: str, ndim: int, is_image: Callable[[str], bool]) -> list[Configuration]:
    """The configurations in a TPS file or a table. `is_image` says whether a cell names an image."""
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ").replace("\x1a", "")
    is_tps = re.search(r"^\s*LM3?\s*=", text, re.IGNORECASE | re.MULTILINE)
    found = _parse_tps(text, ndim) if is_tps else _parse_table(text, ndim, is_image)
    if not any(np.isfinite(each.points).any() for each in found):
        raise InputError("it holds no landmark; write a row for each, under the headings x and y")
    return found


def _parse_tps(text: str, ndim: int) -> list[Configuration]:
    """The points of curves follow the landmarks. Coordinates are pixels whatever the SCALE."""
    records: list[tuple[dict[str, str], list[_Row]]] = []
    promised = []
    for number, line in enumerate(text.split("\n"), start=1):
        key, equals, value = (part.strip() for part in line.partition("="))
        if key.upper() in ("LM", "LM3"):
            records.append(({}, []))
            promised.append(0)
        if not records or not key or key.startswith("#"):
            continue
        if key.upper() == "SCALE" and value:
            records[-1][0]["SCALE"] = str(_numbers([(number, [value])], [0]).item())
        elif not equals:
            records[-1][1].append((number, key.split()))
        elif key.upper() not in ("LM", "LM3", "POINTS"):
            records[-1][0][key.upper()] = value
        elif value.isdecimal():
            promised[-1] += int(value)
    found: list[Configuration] = []
    for count, (keys, rows) in zip(promised, records, strict=True):
        image = keys.get("IMAGE", "")
        if len(rows) != count or any(len(cells) != ndim for _, cells in rows):
            raise InputError(
                f"specimen {image or len(found) + 1} does not hold the {count} points of {ndim} coordinates "
                "that its LM= and POINTS= promise; correct it"
            )
        points = _numbers(rows, list(range(ndim)))[:, ::-1]
        points[(points == -1).all(axis=1)] = np.nan  # This is how tpsDig writes a missing landmark.
        image = image or (keys.get("ID", "") if len(records) > 1 else "")
        if count:
            scale = float(keys.get("SCALE") or "nan")
            found.append(Configuration(image, points, "pixels_up" if ndim == 2 else "pixels", scale=scale))
    return found


def _parse_table(text: str, ndim: int, is_image: Callable[[str], bool]) -> list[Configuration]:
    if not text.strip():
        return []
    tables = [_rows(text, separator) for separator in "\t;,| "]
    for rows in tables:
        for index, (_, cells) in enumerate(rows):
            headings = [_heading(cell, ndim) for cell in cells]
            body = [row for row in rows[index + 1 :] if not row[1][0].startswith("#") and row[1] != cells]
            if {"x", "y"} <= set(headings) or {"x1", "y1"} <= set(headings) or "s" in headings[2:]:
                return _under_headings(headings, _without_remarks(body), ndim, is_image, text)
    for rows in tables:
        body = _without_remarks([row for row in rows if not row[1][0].startswith("#")])
        if body and all(len(list(filter(None, cells))) == ndim for _, cells in body) and _has_number(body[0]):
            numbers = [(line, list(filter(None, cells))) for line, cells in body]
            return [Configuration("", _numbers(numbers, list(range(ndim)))[:, ::-1])]
    raise InputError(f"it is not clear which columns hold the positions; head them {', '.join('xyz'[:ndim])}")


def _rows(text: str, separator: str) -> list[_Row]:
    try:
        rows = [Layout(separator, ".").cells(line) for line in text.split("\n")]
    except csv.Error:
        return []
    return [(number, cells) for number, cells in enumerate(rows, start=1) if any(cells)]


def _heading(cell: str, ndim: int) -> str:
    """`X (px)`, `column` and napari's last axis are all `x`, and `X_07` is `x7`."""
    heading = re.sub(rf"[ _]*{_PIXELS}$", "", cell.lower().lstrip("# "))
    if numbered := re.fullmatch(r"([xyz])[ _.]?(\d+)", heading):
        return f"{numbered[1]}{int(numbered[2])}"
    if re.fullmatch(r"[xyz] *[(\[_] *(nm|[uµμ]m|mm|cm|m|microns?)[)\]]?", heading):
        raise InputError(f"the column {cell!r} is not in pixels; save the landmarks without a scale")
    napari = {f"axis-{axis}": name for axis, name in enumerate("zyx"[-ndim:])}
    return (_SYNONYMS | napari).get(heading, heading)


def _has_number(row: _Row) -> bool:
    return any(re.fullmatch(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", cell, re.IGNORECASE) for cell in row[1])


def _without_remarks(rows: list[_Row]) -> list[_Row]:
    """Less a title, a closing remark, and a row of units."""
    if rows and all(re.fullmatch(rf"{_PIXELS}|-|", cell.lower()) for cell in rows[0][1]):
        rows = rows[1:]
    for line, cells in rows:
        if summaries := {"total", "sum", "mean"} & {cell.lower() for cell in cells}:
            raise InputError(f"line {line} is a {summaries.pop()}, not a landmark; remove it")
    return [row for row in rows if _has_number(row) or sum(map(bool, row[1])) > 1]


def _under_headings(
    headings: list[str], body: list[_Row], ndim: int, is_image: Callable[[str], bool], text: str
) -> list[Configuration]:
    for line, cells in body:
        if any(cells[len(headings) :]):
            raise InputError(f"line {line} has more cells than there are headings; correct it")
        cells += [""] * (len(headings) - len(cells))
    is_wide = "x1" in headings and "x" not in headings
    # ImageJ writes a selection's name after the image's: `wing.tif:0123-0456`.
    columns = {
        heading: [re.sub(r"(\.\w{2,4}):.*", r"\1", cells[k]) for _, cells in body]
        for k, heading in enumerate(headings)
    }
    images = _image_column(columns, is_wide, is_image) or [""] * len(body)

    def coordinates(*wanted: str) -> np.ndarray:
        if unclear := [heading for heading in wanted if headings.count(heading) != 1]:
            raise InputError(f"it needs one column headed {unclear[0]}, and has {headings.count(unclear[0])}")
        return _numbers(body, [headings.index(heading) for heading in wanted])

    if is_wide:
        names = tuple(heading[1:] for heading in headings if re.fullmatch(r"x\d+", heading))
        points = coordinates(*(axis + name for name in names for axis in "zyx"[-ndim:]))
        return [
            Configuration(image, row.reshape(-1, ndim), names=names)
            for image, row in zip(images, points, strict=True)
        ]

    system = re.search(r"^# *CoordinateSystem *= *(\w+)", text, re.MULTILINE)  # Slicer's .fcsv
    frame: Frame = "space" if system or "x" not in headings else "pixels"
    if "x" not in headings:
        points = coordinates(*"spl") if "l" in headings else coordinates(*"sar") * _RAS_TO_LPS
    elif system:
        points = coordinates(*"zyx") * (_RAS_TO_LPS if system[1] in ("RAS", "0") else 1)
    elif ndim == 3 and "z" not in headings and "slice" in headings:
        points = coordinates("slice", "y", "x") - [1, 0, 0]  # ImageJ counts slices from 1.
    else:
        points = coordinates(*"zyx"[-ndim:])
    rows_of = defaultdict(list)
    for row, image in enumerate(images):
        rows_of[image].append(row)
    labels = next((columns[key] for key in _NAME_HEADINGS if columns.get(key, images) != images), None)
    return [
        Configuration(image, points[rows, -ndim:], frame, _distinct([labels[k] for k in rows if labels]))
        for image, rows in rows_of.items()
    ]


def _image_column(
    columns: dict[str, list[str]], is_wide: bool, is_image: Callable[[str], bool]
) -> list[str] | None:
    """ImageJ's `Label` names the image, and a spreadsheet's the landmark: the cells tell which."""
    if named := [columns[heading] for heading in _IMAGE_HEADINGS if heading in columns]:
        return named[0]
    for names in columns.values():
        is_text = not any(_has_number((0, [name])) for name in names)
        if (is_text or is_wide) and all(map(is_image, names)):
            return names
    return None


def _distinct(names: list[str]) -> tuple[str, ...]:
    """No names, unless they tell the landmarks apart."""
    return tuple(names) if all(names) and len(set(names)) == len(names) else ()


def _numbers(rows: list[_Row], columns: list[int]) -> np.ndarray:
    """With a decimal point or a decimal comma throughout."""
    cells = [(line, row[column]) for line, row in rows for column in columns]
    commas = [cell for _, cell in cells if "," in cell]
    may_be_thousands = all(re.fullmatch(r"[1-9]\d?,\d{3}", cell) for cell in commas)
    layout = Layout(" ", "." if may_be_thousands or any("." in cell for _, cell in cells) else ",")
    values = []
    for line, cell in cells:
        if (value := layout.number(cell)) is None or math.isinf(value):
            raise InputError(f"line {line} has {cell[:40]!r} for a number; write numbers such as 1234.5")
        values.append(value)
    return np.reshape(values, (len(rows), len(columns)))
