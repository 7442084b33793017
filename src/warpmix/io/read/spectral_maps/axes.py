"""Which axes of an array are y, x and band, and their values: the file's, or else the user's."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from warpmix.errors import InputError
from warpmix.geometry import GEOREFERENCING
from warpmix.io import georeference
from warpmix.io.companions import world_files
from warpmix.io.formats.file_array import Axis, Stored
from warpmix.io.georeference import Georeference
from warpmix.io.read.finding import axes_beside, band_anywhere, find_array, is_index, long_axes, role_of
from warpmix.io.sources import format_of
from warpmix.io.units import parse_pixel_size
from warpmix.settings.reading import CubeReading

DIMS = ("y", "x", "band")


def axis_order(array: Stored, arrays: list[Stored], reading: CubeReading) -> tuple[list[int], list[str]]:
    """The stored axes that are y, x and band, and a note if that is a doubtful guess."""
    axes = long_axes(array, 3)
    notes = []
    roles = _roles(array, arrays, axes)
    free = [axis for axis in axes if roles[axis] not in ("x", "y")]
    n_stated = len(reading.band_values) if isinstance(reading.band_values, tuple) else 0
    evidence = (
        [axis for axis in axes if array.axes[axis].spectral],
        [axis for axis in axes if roles[axis] == "band"],
        free if len(free) == 1 else [],
        [axis for axis in free if array.shape[axis] == n_stated > 2],
        [axis for axis in free if "band" in axes_beside(array, arrays, array.shape[axis])],
        [axis for axis in free if band_anywhere(arrays, array.shape[axis])],
    )
    if (stated := reading.spectral_axis) is not None:
        band = axes[{"first": 0, "last": 2}[stated] if isinstance(stated, str) else stated]
        roles = {} if roles[band] in ("x", "y") else roles
    elif any(evidence):
        band = next(filter(None, evidence))[-1]
    else:
        band = (free or axes)[-1]
        if array.shape[band] < array.shape[axes[0]] or array.shape[band] == array.shape[axes[1]]:
            notes.append(_doubt(array, axes, band))
    if stated is None and array.attrs.get("is_bare") and array.shape[axes[1]] != array.shape[axes[2]]:
        notes = [_doubt(array, axes, band)]
    y, x = (axis for axis in axes if axis != band)
    is_transposed = roles.get(y) == "x" or roles.get(x) == "y"
    return ([x, y, band] if is_transposed else [y, x, band]), notes


def _roles(array: Stored, arrays: list[Stored], axes: list[int]) -> dict[int, str | None]:
    """By the axes' own names, or else by a pair of vectors `x` and `y` that each fit one axis."""
    roles = {axis: role_of(array.axes[axis]) for axis in axes}
    first, second, last = (array.shape[axis] for axis in axes)
    if array.attrs.get("is_bare") and first == second != last:  # (y, x, band), cut into a TIFF's pages.
        return dict(zip(axes, DIMS, strict=True))
    beside = {axis: axes_beside(array, arrays, array.shape[axis]) for axis in axes}
    x, y = ([axis for axis in axes if dim in beside[axis]] for dim in "xy")
    if len(x) == len(y) == 1 and x != y and not (roles[x[0]] or roles[y[0]]):
        return roles | {x[0]: "x", y[0]: "y"}
    return roles


def _doubt(array: Stored, axes: list[int], band: int) -> str:
    shape = tuple(array.shape[axis] for axis in axes)
    taken = ("first", "second", "last")[axes.index(band)]
    return (
        f"The file does not say which axis of {shape} is spectral, so the {taken} was taken; "
        "set `spectral_axis` if that is wrong."
    )


def file_axes(array: Stored, arrays: list[Stored], order: list[int]) -> list[Axis]:
    """An axis that merely counts takes the values of a vector beside the cube, such as `wavenumbers`."""
    axes = []
    for dim, index in zip(DIMS, order, strict=True):
        axis = array.axes[index]
        length = array.shape[index]
        if dim == "band" and axis.name == "z":  # A TIFF's pages, with a spacing that means nothing here.
            axis = Axis()
        if axis.values is None or is_index(axis):
            beside = axes_beside(array, arrays, length).get(dim)
            if dim == "band" and (beside is None or is_index(beside)):
                beside = band_anywhere(arrays, length) or beside
            axis = beside or axis
        axes.append(axis)
    return axes


def stated_band(band: Axis, length: int, arrays: list[Stored], reading: CubeReading) -> Axis:
    """With the config's values and units in place of the file's."""
    stated = reading.band_values
    if isinstance(stated, str):
        what = f"`band_values`, a vector of {length}"
        vector = find_array(arrays, stated, what, lambda array: [n for n in array.shape if n > 1] == [length])
        values = vector.decoded(range(len(vector.shape)), float).ravel()
        band = Axis(stated.rpartition("/")[2], values, str(vector.attrs.get("units", "")))
    elif stated is not None:
        if len(stated) not in (2, length) or min(stated) == max(stated):
            raise InputError(f"`band_values` does not fit; give all {length} values, or the first and last")
        band = replace(band, values=np.linspace(*stated, length) if len(stated) == 2 else np.array(stated))
    if reading.band_units is None:
        return band
    if band.values is None:
        raise InputError("the file gives no spectral axis for `band_units`; set `band_values` too")
    return Axis("", band.values, reading.band_units)


def stated_pixels(pixel_size: str, shape: list[int]) -> list[Axis]:
    lengths, units = parse_pixel_size(pixel_size)
    if len(lengths) > 2:
        raise InputError("`pixel_size` has three lengths; give one, or those along y and x")
    return [
        Axis("y", lengths[0] * np.arange(shape[0]), units),
        Axis("x", lengths[-1] * np.arange(shape[1]), units),
    ]


def on_earth(
    path: Path, array: Stored, axes: list[Axis], shape: list[int]
) -> tuple[list[Axis], dict[str, Any], str]:
    """The axes y and x, the attributes that place the map, and a note."""
    attrs = {key: array.attrs[key] for key in GEOREFERENCING if len(array.attrs.get(key, ""))}
    is_geotiff = array.attrs.get("is_geotiff") or (format_of(path) == "tiff" and world_files(path))
    is_arbitrary = (
        attrs.get("map_info", "").lower().startswith("arbitrary") and "coordinate_system" not in attrs
    )
    if is_arbitrary or not (attrs or is_geotiff or "grid_mapping" in array.attrs):
        return axes[:2], attrs, ""
    if not georeference.is_installed():
        note = "The file is georeferenced; for the exported maps to be so too: pip install 'warpmix[geo]'."
        return axes[:2], attrs, note
    if is_geotiff:
        place = Georeference.from_file(path, "GTiff")
    elif "geotransform" in attrs or "map_info" in attrs:
        place = Georeference.from_attrs(attrs)
    else:
        variable = array.attrs.get("grid_mapping", array.name)
        place = Georeference.from_netcdf(path, variable, attrs.get("coordinate_system", ""), *axes[:2])
    if place is None:
        note = "The file's georeferencing is no even grid in a known system, so the exported maps lack it."
        return axes[:2], {}, note * (not is_geotiff or bool(array.attrs.get("is_geotiff")))
    return list(place.axes(*shape[:2])), attrs | place.attrs(), ""
