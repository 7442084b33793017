"""Finding the data among a file's arrays, and what each of its axes means. Once, for all formats."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from warpmix.errors import InputError
from warpmix.io.formats.file_array import Axis, Stored
from warpmix.io.guards import listed
from warpmix.io.units import plain

_ROLE_BY_NAME = {
    "band": r".*(band|wave|spectral|energy|shift|freq|lambda|channel).*|(wn|wl|wvl|wvn|wv|wav)s?|mz|m/z",
    "x": r"(.*[\W_])?x([\W_].*|pos.*|coord.*)?|(pos|stage)x|col(umn)?s?|samples?|lon(gitude)?|easting|width",
    "y": r"(.*[\W_])?y([\W_].*|pos.*|coord.*)?|(pos|stage)y|rows?|lines?|lat(itude)?|northing|height",
}
_NO_AXIS = r"fwhm|width.+|.+width|good|bad|mask|flag"
_SPECTRAL_UNITS = r".*(cm\W*1|1/cm|cm⁻¹).*|[km]?ev|[tg]?hz"


def find_array(
    arrays: list[Stored], variable: str | None, what: str, *tests: Callable[[Stored], bool]
) -> Stored:
    """The array named `variable`, or else the only one to pass the first of `tests` that any passes."""
    numeric = [array for array in arrays if array.is_numeric and array.shape and 0 not in array.shape]
    named = numeric
    if variable is not None:
        wanted = f"/{variable.strip('/')}"
        named = [array for array in numeric if f"/{array.name}" == wanted]
        named = named or [array for array in numeric if array.name.endswith(wanted)]
        if not named:
            raise InputError(
                f"there is no array {variable!r}; set `variable` to one of: {_described(numeric)}"
            )
    for test in tests:
        candidates = list(filter(test, named))
        best = max((array.rank for array in candidates), default=0)
        candidates = [array for array in candidates if array.rank == best]
        if len(candidates) > 1:
            raise InputError(
                f"several arrays could be {what}: {_described(candidates)}; pick one with `variable`"
            )
        if candidates:
            return candidates[0]
    found = _described(named or arrays) or "no array"
    raise InputError(f"expected {what}, in real numbers, but found {found}; save the data in that shape")


def long_axes(array: Stored, at_least: int) -> list[int]:
    """The array's axes, less those of length 1 while more than `at_least` remain."""
    singletons = [axis for axis, length in enumerate(array.shape) if length == 1]
    singletons.sort(key=lambda axis: role_of(array.axes[axis]) is not None)
    dropped = singletons[: max(0, len(array.shape) - at_least)]
    return [axis for axis in range(len(array.shape)) if axis not in dropped]


def role_of(axis: Axis) -> str | None:
    """`band`, `x` or `y`, if the format, the units or the name tell."""
    if axis.spectral or re.fullmatch(_SPECTRAL_UNITS, axis.units.lower()):
        return "band"
    name = axis.name.strip().lower()
    return next((role for role, pattern in _ROLE_BY_NAME.items() if re.fullmatch(pattern, name)), None)


def vectors_beside(array: Stored, arrays: list[Stored], length: int) -> dict[str, Stored]:
    """The 1-D arrays of a given length in the group of `array`, by their names within it."""
    group = array.name.rpartition("/")[0]
    return {
        other.name.rpartition("/")[2]: other
        for other in arrays
        if other.name.rpartition("/")[0] == group and [n for n in other.shape if n != 1] == [length]
    }


def axes_beside(array: Stored, arrays: list[Stored], length: int) -> dict[str, Axis]:
    """The vectors beside `array` that are named like an axis, by role. One that merely counts comes last."""
    axes = [axis for vector in vectors_beside(array, arrays, length).values() if (axis := _as_axis(vector))]
    axes.sort(key=lambda axis: (is_index(axis), not axis.units, not _is_monotone(axis)))
    return {str(role_of(axis)): axis for axis in reversed(axes)}


def band_anywhere(arrays: list[Stored], length: int) -> Axis | None:
    """The file's only spectral axis of this length, in whichever group."""
    axes = [_as_axis(array) for array in arrays if [n for n in array.shape if n != 1] == [length]]
    found = [
        axis
        for axis in axes
        if axis and role_of(axis) == "band" and _is_monotone(axis) and not is_index(axis)
    ]
    return found[0] if len({axis.values.tobytes() for axis in found}) == 1 else None


def is_index(axis: Axis) -> bool:
    """Whether the values count from 0 or 1, without units."""
    values = np.asarray(axis.values)
    is_numeric = values.dtype.kind in "iuf" and values.ndim == 1 and values.size > 0
    return is_numeric and not plain(axis.units) and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _as_axis(vector: Stored) -> Axis | None:
    axis = Axis(vector.name.rpartition("/")[2], units=str(vector.attrs.get("units", "")))
    if not (vector.is_numeric and role_of(axis)) or re.search(_NO_AXIS, axis.name.lower()):
        return None
    return replace(axis, values=vector.decoded(range(len(vector.shape)), float).ravel())


def _is_monotone(axis: Axis) -> bool:
    """Nearly: the spectrometers of one instrument may overlap."""
    return abs(np.sign(np.diff(axis.values)).sum()) > 0.8 * (len(axis.values) - 1)


def coordinate(dim: str, axis: Axis, length: int) -> tuple[str, np.ndarray, dict[str, str]]:
    """The axis as an xarray coordinate. Without usable values, it counts from 0."""
    values = np.asarray(() if axis.values is None else axis.values)
    is_usable = values.shape == (length,) and values.dtype.kind in "iuf" and np.isfinite(values).all()
    if not is_usable or (length > 1 and values.min() == values.max()):
        values = np.arange(length)
        axis = Axis()
    if dim != "band":
        return dim, values.astype(float), {"long_name": dim, "units": plain(axis.units) or "px"}
    return dim, values.astype(float), {"long_name": axis.name or "band", "units": plain(axis.units)}


def _described(arrays: Sequence[Stored]) -> str:
    return listed([f"{array.name} {array.shape}".strip() for array in arrays], most=20)
