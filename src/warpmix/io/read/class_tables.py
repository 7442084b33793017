"""A table of file names and classes, as a person or a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from warpmix.errors import InputError
from warpmix.io.guards import listed, reading
from warpmix.io.sources import existing
from warpmix.io.text import read_text

_CLASS_HEADING = r".*(class|label|group|categor|predicted).*"
_Rows = list[list[str]]


def read_classes(
    path: str | Path, files: list[str], column: str | None = None, optional: bool = False
) -> list[str]:
    """The class of each of `files`, or its cell under the heading `column`.

    The table may name the files by path, by name, or without the extension. If classes are `optional`,
    there are none unless a heading says so.
    """
    path = existing(path)
    with reading(path):
        if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise InputError("a workbook cannot be read; save the sheet as CSV")
        text = read_text(path)
        names = ImageNames(files)
        rows, name_column = _best_reading(text, names)
        first = next(i for i, row in enumerate(rows) if len(row) > 1 and names.find(_cell(row, name_column)))
        head = rows[:first]
        headings = [cell.lower() for row in head if sum(map(bool, row)) > 1 for cell in row]
        if optional and not any(re.fullmatch(r"(class|label|group)s?", cell) for cell in headings):
            return []
        class_column = (
            _named_column(head, column) if column else _class_column(head, rows[first:], name_column)
        )
        return _assign([(_cell(row, name_column), _cell(row, class_column)) for row in rows[first:]], names)


class ImageNames:
    """Finds images by the ways in which a table may spell them."""

    def __init__(self, files: list[str]) -> None:
        self.files = files
        self.spellings: list[dict[str, list[int]]] = [defaultdict(list) for _ in range(4)]
        for index, file in enumerate(map(_composed, files)):
            name = file.rpartition("/")[2].casefold()
            stems = {re.sub(r"\.\w+(\.gz)?$", "", form) for form in (file.casefold(), name)}
            stems |= set(re.findall(r"\[(\d+)\]$", name))  # The number of an image in a stack.
            for found, forms in zip(self.spellings, ([file], [file.casefold()], [name], stems), strict=True):
                for form in forms:
                    found[form].append(index)

    def find(self, cell: str) -> list[int]:
        parts = _composed(cell).replace("\\", "/").split("/")
        for tail in ("/".join(parts[start:]) for start in range(len(parts))):
            for found, form in zip(self.spellings, (tail, *[tail.casefold()] * 3), strict=True):
                if form in found:
                    return found[form]
        return []


def readings(text: str) -> Iterator[_Rows]:
    """The rows that are not empty, as each usual separator would split them."""
    for separator in "\t;,| ":
        try:
            parsed = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
        except csv.Error:
            continue
        yield [[cell.strip() for cell in row] for row in parsed if "".join(row).strip()]


def _best_reading(text: str, names: ImageNames) -> tuple[_Rows, int]:
    """The rows, split by whichever separator brings most images to light, and the column of their names."""
    best: tuple[int, _Rows, int] = 0, [], 0
    for rows in readings(text):
        hits = {
            (column, *names.find(cell)[:1]) for row in rows if len(row) > 1 for column, cell in enumerate(row)
        }
        for column, count in sorted(Counter(hit[0] for hit in hits if len(hit) > 1).items()):
            if count > best[0]:
                best = count, rows, column
    if not best[0]:
        raise InputError(f"no row gives an image and its class; write rows such as: {names.files[0]},healthy")
    return best[1:]


def _named_column(head: _Rows, heading: str) -> int:
    for row in reversed(head):
        folded = [_composed(cell).casefold() for cell in row]
        if folded.count(wanted := _composed(heading).casefold()) == 1:
            return folded.index(wanted)
    raise InputError(
        f"it has no one column {heading!r}; its headings are: {listed(head[-1]) if head else 'none'}"
    )


def _class_column(head: _Rows, body: _Rows, name_column: int) -> int:
    columns = sorted({c for row in body for c, cell in enumerate(row) if cell and c != name_column})
    headings = [row for row in head if _cell(row, name_column) and sum(map(bool, row)) > 1]
    named = [c for c in columns for row in headings if re.fullmatch(_CLASS_HEADING, _cell(row, c).lower())]
    exact = [c for c in named for row in headings if _cell(row, c).lower() in ("class", "label")]
    for candidates in (columns, named, exact):
        if len(set(candidates)) == 1:
            return candidates[0]
    if not columns:
        raise InputError("it names images but no classes; add a column of them")
    raise InputError("it is not clear which column holds the classes; head that one `class`")


def _assign(pairs: list[tuple[str, str]], names: ImageNames) -> list[str]:
    classes: dict[int, str] = {}
    unknown = []
    for name, label in pairs:
        found = names.find(name)
        if len(found) > 1:
            raise InputError(
                f"{name!r} could be {listed([names.files[i] for i in found])}; give its full path"
            )
        if not found and label and not name.startswith("#"):
            unknown.append(repr(name))
        if found and label and classes.setdefault(found[0], label) != label:
            raise InputError(f"{name!r} is both {classes[found[0]]!r} and {label!r}; keep one of its rows")
    if unknown:
        raise InputError(f"no image is named {listed(unknown)}; correct or remove those rows")
    if missing := [file for index, file in enumerate(names.files) if index not in classes]:
        raise InputError(f"it gives no class for {listed(missing)}; add them, or move those images elsewhere")
    return [_composed(classes[index]) for index in range(len(names.files))]


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _composed(text: str) -> str:
    """macOS stores an accent apart from its letter, and web pages leave no-break spaces."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
