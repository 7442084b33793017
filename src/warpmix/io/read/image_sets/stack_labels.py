"""What lies beside a stack of images: their labels and names, which also show the axis that counts them."""

import math
import re

import numpy as np

from warpmix.geometry import LEAST_SIDE, RGB
from warpmix.io.formats.file_array import LOADED_VALUES, Stored
from warpmix.io.read.finding import vectors_beside

_LABEL_NAMES = ("label", "labels", "class", "classes", "target", "targets", "y")
_FILE_NAMES = ("file", "files", "filenames", "names")
_STRIP = 16
"""So many steps of the middle axis show how rough the array is."""
_CLEARLY = math.log(1.5)
"""Mean squares of noise differ by less, and those between images and between pixels by more."""


def names_and_labels(array: Stored, arrays: list[Stored], count: int) -> tuple[list[str], list[str]]:
    """Either is empty if the file does not give it."""
    vectors = _vectors(array, arrays, count)
    if any(axis.name == "y" for axis in array.axes) or "x" in vectors:
        vectors.pop("y", None)
    return _texts(vectors, _FILE_NAMES), _texts(vectors, _label_names(array))


def unused_labels(array: Stored, arrays: list[Stored]) -> list[str]:
    """The arrays that are named as labels, for a note where none could be used."""
    names = set(_label_names(array)) - {"y"}
    return [other.name for other in arrays if other is not array and _own_name(other) in names]


def counts_images_last(array: Stored, arrays: list[Stored], is_matlab: bool) -> bool:
    """As MATLAB's users stack pictures. Labels show it; in that format also the pixels, or else a square."""
    if len(array.shape) != 3 or min(array.shape[:2]) < LEAST_SIDE or any(axis.name for axis in array.axes):
        return False
    first, last = (_vectors(array, arrays, n).keys() & _label_names(array) for n in array.shape[::2])
    if first != last and (first or last - {"y"}):
        return not first
    if not is_matlab:
        return False
    if array.shape[2] < LEAST_SIDE:  # Too short to be a side.
        return array.shape[2] not in (1, len(RGB))
    if abs(evidence := _last_is_odd(array)) > _CLEARLY:
        return evidence > 0
    return array.shape[0] == array.shape[1] != array.shape[2]


def _last_is_odd(array: Stored) -> float:
    """How much more the last axis differs in roughness from the middle one than the first does, as a log.

    The middle axis is a side in either order. The other side is about as rough; from image to image,
    specimens differ by more than neighbouring pixels do, and the frames of a film by less.
    """
    width = min(_STRIP, array.shape[1], LOADED_VALUES // math.prod(array.shape[::2]))
    if width < 2:
        return 0
    start = (array.shape[1] - width) // 2
    strip = array.take(1, slice(start, start + width)).astype(np.float32)
    squares = [np.ma.masked_invalid(np.diff(strip, axis=axis) ** 2).mean() or 1e-30 for axis in range(3)]
    first, middle, last = np.log(squares)
    return abs(last - middle) - abs(first - middle)


def _own_name(array: Stored) -> str:
    return array.name.rpartition("/")[2].lower()


def _label_names(array: Stored) -> tuple[str, ...]:
    """Those of `x_train` are `y_train`."""
    own = re.sub("^x|images", lambda part: "y" if part[0] == "x" else "labels", _own_name(array))
    return _LABEL_NAMES if own == _own_name(array) else (own, *_LABEL_NAMES)


def _vectors(array: Stored, arrays: list[Stored], count: int) -> dict[str, Stored]:
    names = _label_names(array)
    plain = [_from_one_hot(other, count) if _own_name(other) in names else other for other in arrays]
    return {key.lower(): vector for key, vector in vectors_beside(array, plain, count).items()}


def _from_one_hot(table: Stored, count: int) -> Stored:
    """A table with a single 1 for each image becomes the places of those ones, from 0."""
    is_table = table.is_numeric and len(table.shape) == 2 and min(table.shape) > 1
    if is_table and count in table.shape and math.prod(table.shape) <= LOADED_VALUES:
        values = table.read()
        for rows in (values, values.T):
            if len(rows) == count and np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all():
                return Stored.sliced(table.name, rows.argmax(axis=1))
    return table


def _texts(vectors: dict[str, Stored], names: tuple[str, ...]) -> list[str]:
    vector = next((vectors[name] for name in names if name in vectors), None)
    values = [] if vector is None else vector.read().ravel().tolist()
    whole = (int(value) if isinstance(value, float) and value.is_integer() else value for value in values)
    return [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in whole]
