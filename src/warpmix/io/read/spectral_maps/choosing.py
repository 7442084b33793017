"""Which of a file's arrays holds the spectra: a cube, a matrix of spectra, or an array for each band."""

import math
import re
from dataclasses import replace
from itertools import combinations

import numpy as np

from warpmix.io import guards
from warpmix.io.formats.file_array import CF_PACKING, Axis, Stored
from warpmix.io.read.finding import axes_beside, find_array, long_axes, role_of
from warpmix.io.read.spectral_maps.stage_positions import on_grid
from warpmix.io.sources import natural_key

_ROWS = r"(n|num)?_?(rows?|lines?)|h|height|ny|nl"
_COLUMNS = r"(n|num)?_?(cols?|columns?|samples?)|w|width|nx|nc"
_COLOURS = 4
"""The most channels that a preview has."""
_BANDS_PER_MAP = 4
"""Spectra have at least so many bands for each map that is derived from them, such as an abundance."""
_SCRAMBLED = 1.25
"""How much rougher one order of the pixels must be than the other for the format's own to be given up."""


def choose_cube(
    arrays: list[Stored], variable: str | None, shape: tuple[int, int] | None, by_columns: bool
) -> tuple[Stored, list[str]]:
    """An array with three long axes, and notes. `by_columns` is the format's order of pixels."""
    arrays = [*arrays, *_stacked_bands(arrays)]
    numeric = [array for array in arrays if array.is_numeric and 0 not in array.shape]
    cubes = [array for array in numeric if _n_long(array) == 3]
    matrices = {id(array): found for array in numeric if (found := _pixels_of(array, numeric, shape))}

    def extent(array: Stored) -> tuple[int, int]:
        """How many pixels and bands."""
        band = 1 - matrices[id(array)][0] if id(array) in matrices else _likely_band(array)
        return math.prod(array.shape) // array.shape[band], array.shape[band]

    def is_plainly_spectra(array: Stored) -> bool:
        rivals = (
            cubes if _n_long(array) == 3 else [a for a in numeric if id(a) in matrices or _n_long(a) == 3]
        )
        is_candidate = any(array is other for other in rivals)
        return is_candidate and all(other is array or _is_derived(other, *extent(array)) for other in rivals)

    array = find_array(
        arrays,
        variable,
        "a cube of three axes, or a matrix of spectra with `shape`",
        lambda array: _n_long(array) == 3 and array.rank > 0,
        lambda array: id(array) in matrices and is_plainly_spectra(array),
        lambda array: _n_long(array) == 3 and is_plainly_spectra(array),
        lambda array: _n_long(array) == 3,
        lambda array: id(array) in matrices,
        lambda array: len(long_axes(array, 3)) == 3,
    )
    others = [other.name for other in numeric if _n_long(other) > 1 and other is not array]
    notes = []
    if variable is None and others and not array.attrs.get("is_stacked"):
        notes.append(
            f"The array {array.name} was read, and not {guards.listed(others)}; `variable` picks another."
        )
    if id(array) not in matrices:
        return array, notes
    return _from_matrix(array, arrays, *matrices[id(array)], by_columns, notes), notes


def _n_long(array: Stored) -> int:
    return sum(length > 1 for length in array.shape)


def _likely_band(array: Stored) -> int:
    axes = long_axes(array, 3)
    roles = [role_of(array.axes[axis]) for axis in axes]
    return axes[roles.index("band")] if "band" in roles else axes[-1]


def _is_derived(other: Stored, n_pixels: int, n_bands: int) -> bool:
    """Whether `other` is a preview, or a few maps on the same pixels, beside spectra of this extent."""
    lengths = [length for length in other.shape if length > 1]
    if n_bands in lengths and math.prod(lengths) != n_pixels * min(lengths):
        return False
    n_maps = math.prod(lengths) / n_pixels
    return min(lengths) <= _COLOURS < n_bands or (n_maps in lengths and _BANDS_PER_MAP * n_maps <= n_bands)


def _pixels_of(
    array: Stored, arrays: list[Stored], stated: tuple[int, int] | None
) -> tuple[int, tuple[int, ...] | None] | None:
    """Which axis of a matrix counts pixels, and the map's shape; None for that if there are positions."""
    if len(array.shape) != 2 or _n_long(array) != 2:
        return None
    axes = sorted((0, 1), key=lambda axis: "band" in axes_beside(array, arrays, array.shape[axis]))
    for axis in () if stated else axes:
        is_map = role_of(array.axes[1 - axis]) in ("x", "y")
        if not is_map and {"x", "y"} <= set(axes_beside(array, arrays, array.shape[axis])):
            return axis, None
    sides = (_scalar_beside(array, arrays, _ROWS), _scalar_beside(array, arrays, _COLUMNS))
    of_maps = [pair for other in arrays if len(other.shape) == 3 for pair in combinations(other.shape, 2)]
    shapes = [stated] if stated else [sides, *(pair for pair in of_maps if min(pair) > _COLOURS)]
    return next(((axis, one) for one in shapes for axis in axes if math.prod(one) == array.shape[axis]), None)


def _scalar_beside(array: Stored, arrays: list[Stored], pattern: str) -> int:
    group = array.name.rpartition("/")[0]
    for other in arrays:
        within, _, name = other.name.rpartition("/")
        if within == group and math.prod(other.shape) == 1 and re.fullmatch(pattern, name.lower()):
            return int(other.read().item())
    return 0


def _from_matrix(
    array: Stored,
    arrays: list[Stored],
    points: int,
    shape: tuple[int, ...] | None,
    by_columns: bool,
    notes: list[str],
) -> Stored:
    spectra = array.decoded((points, 1 - points), np.result_type(array.dtype, np.float32))
    band = array.axes[1 - points]
    band = (
        band if band.values is not None else axes_beside(array, arrays, spectra.shape[1]).get("band", Axis())
    )
    attrs = {key: array.attrs.get(key, "") for key in ("units", "notes")}
    if shape is None:
        positions = axes_beside(array, arrays, len(spectra))
        return on_grid(spectra, positions["x"], positions["y"], band, **attrs)
    cubes = {False: spectra.reshape(*shape, -1), True: spectra.reshape(*shape[::-1], -1).swapaxes(0, 1)}
    if _roughness(cubes[by_columns]) > _SCRAMBLED * _roughness(cubes[not by_columns]):
        by_columns = not by_columns
    order = "column by column" if by_columns else "row by row"
    notes.append(f"The {len(spectra)} spectra were laid {order} on {shape[0]} × {shape[1]} pixels.")
    axes = [Axis("y"), Axis("x"), replace(band, spectral=True)]
    return Stored.sliced(array.name, cubes[by_columns], axes=axes, attrs=attrs)


def _roughness(cube: np.ndarray) -> float:
    """The summed steps between neighbours, in a few bands."""
    some = cube[..., :: math.ceil(cube.shape[2] / 16)]
    return float(sum(np.nansum(np.abs(np.diff(some, axis=axis))) for axis in (0, 1)))


def _stacked_bands(arrays: list[Stored]) -> list[Stored]:
    """The cube of 2-D arrays named `Band1`, `Band2`…, as GDAL writes NetCDF."""
    bands = [a for a in arrays if len(a.shape) == 2 and re.fullmatch(r"(?i)(.*/)?b(and)?[ _]?\d+", a.name)]
    if len(bands) < 2 or len({(band.shape, band.name.rpartition("/")[0]) for band in bands}) > 1:
        return []
    bands.sort(key=lambda band: natural_key(band.name))
    first = bands[0]
    dtype = np.result_type(np.float32, *(band.dtype for band in bands))
    readers = [band.row_reader((0, 1), dtype) for band in bands]

    def take(axis: int, part: slice) -> np.ndarray:
        rows = part if axis == 0 else slice(0, first.shape[0])
        values = np.stack([read(rows) for read in readers], axis=-1)
        return values[(slice(None),) * axis + (part,)] if axis else values

    spectral = Axis(spectral=True)
    if all("wavelength" in band.attrs for band in bands):
        values = [float(band.attrs["wavelength"]) for band in bands]
        spectral = Axis("wavelength", values, str(first.attrs.get("wavelength_units", "")), spectral=True)
    attrs = {key: value for key, value in first.attrs.items() if key not in CF_PACKING} | {"is_stacked": True}
    return [Stored("bands", (*first.shape, len(bands)), dtype, take, [*first.axes, spectral], attrs)]
