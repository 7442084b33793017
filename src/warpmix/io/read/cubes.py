"""Reading a hyperspectral cube from any format."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Stored, variable_from
from warpmix.io.formats.instruments import vendors
from warpmix.io.formats.spectral_tables import read_spectral_table
from warpmix.io.georeference import Georeference
from warpmix.io.read.arrays import read_arrays
from warpmix.io.read.example_cubes import example_scene
from warpmix.io.read.finding import axes_beside, coordinate, find_array, long_axes, role_of
from warpmix.io.read.stage_positions import on_grid
from warpmix.io.sources import EXAMPLE_CUBES, example_name, existing, format_of
from warpmix.settings.reading import CubeReading

DIMS = ("y", "x", "band")
_ACCEPTED = "ENVI, NetCDF, HDF5, MATLAB, .npy, .npz, TIFF, a text table, .wdf, .dat, .dmt, .map or .fsm"
_READERS = {
    "text": read_spectral_table,
    "renishaw": vendors.read_renishaw,
    "agilent": vendors.read_agilent,
    "omnic": vendors.read_omnic,
    "perkin_elmer": vendors.read_perkin_elmer,
}


def read_cube(
    path: str | Path, *, variable: str | None = None, spectral_axis: int | str | None = None
) -> xr.DataArray:
    """The cube (y, x, band) in a file, or `example:NAME`. Pixels and bands without data are NaN.

    A large cube is read when it is used. The options are those of `CubeReading`.
    """
    CubeReading.parse({"variable": variable, "spectral_axis": spectral_axis})
    if name := example_name(path, EXAMPLE_CUBES):
        with guards.reading(path):
            return example_scene(name)["cube"]
    path = existing(path)
    with guards.reading(path):
        if path.is_dir():
            raise InputError(f"a cube is a file, not a folder; give {_ACCEPTED}")
        reader = _READERS.get(format_of(path) or "")
        arrays = [reader(path)] if reader else read_arrays(path, _ACCEPTED)
        array = _find_cube(arrays, variable)
        order, notes = _axis_order(array, arrays, spectral_axis)
        return _cube(path, array, order, _axes(array, arrays, order), notes)


def _find_cube(arrays: list[Stored], variable: str | None) -> Stored:
    """An array of three axes, or else a list of spectra with their positions beside it."""

    def points_axis(array: Stored) -> int | None:
        is_table = len(array.shape) == 2 and min(array.shape) > 1
        placed = (
            i for i in (0, 1) if is_table and {"x", "y"} <= set(axes_beside(array, arrays, array.shape[i]))
        )
        return next(placed, None)

    array = find_array(
        arrays,
        variable,
        "a cube of three axes",
        lambda array: sum(length > 1 for length in array.shape) == 3,
        lambda array: len(long_axes(array, 3)) == 3,
        lambda array: points_axis(array) is not None,
    )
    if (points := points_axis(array)) is None:
        return array
    guards.VALUES_AT_ONCE.check(array.shape[0] * array.shape[1])
    spectra = array.row_reader((points, 1 - points), _float_type(array))(slice(0, array.shape[points]))
    positions = axes_beside(array, arrays, len(spectra))
    band = axes_beside(array, arrays, spectra.shape[1]).get("band", Axis())
    return on_grid(spectra, positions["x"], positions["y"], band, units=array.attrs.get("units", ""))


def _axis_order(array: Stored, arrays: list[Stored], stated: int | str | None) -> tuple[list[int], list[str]]:
    """The stored axes that are y, x and band, and a note if that is a doubtful guess."""
    axes, notes = long_axes(array, 3), []
    roles = {axis: role_of(array.axes[axis]) for axis in axes}
    free = [axis for axis in axes if roles[axis] not in ("x", "y")]
    evidence = (
        [axis for axis in axes if array.axes[axis].spectral],
        [axis for axis in axes if roles[axis] == "band"],
        free if len(free) == 1 else [],
        [axis for axis in free if "band" in axes_beside(array, arrays, array.shape[axis])],
    )
    if stated is not None:
        band = axes[{"first": 0, "last": 2}[stated] if isinstance(stated, str) else stated]
        roles = {} if roles[band] in ("x", "y") else roles
    elif any(evidence):
        band = next(filter(None, evidence))[-1]
    else:
        band = (free or axes)[-1]
        if array.shape[band] < array.shape[axes[0]] or array.shape[band] == array.shape[axes[1]]:
            notes.append(
                f"The file does not say which axis of {array.shape} is spectral, so the last was taken; "
                "set `spectral_axis` if that is wrong."
            )
    y, x = (axis for axis in axes if axis != band)
    is_transposed = roles.get(y) == "x" or roles.get(x) == "y"
    return ([x, y, band] if is_transposed else [y, x, band]), notes


def _axes(array: Stored, arrays: list[Stored], order: list[int]) -> list[Axis]:
    """An axis without values takes those of a vector beside the cube, such as `wavenumbers`."""
    axes = []
    for dim, index in zip(DIMS, order, strict=True):
        axis = array.axes[index]
        if axis.values is None:
            axis = axes_beside(array, arrays, array.shape[index]).get(dim, axis)
        axes.append(axis)
    return axes


def _cube(path: Path, array: Stored, order: list[int], axes: list[Axis], notes: list[str]) -> xr.DataArray:
    height, width, n_bands = shape = [array.shape[axis] for axis in order]
    guards.PIXELS.check(height * width)
    guards.BANDS.check(n_bands)
    guards.VALUES_IN_A_ROW.check(width * n_bands)
    read_stored, bad_bands = array.row_reader(order, _float_type(array)), array.attrs.get("bad_bands", [])

    def read_rows(rows: slice) -> np.ndarray:
        values = read_stored(rows)
        values[..., np.flatnonzero(bad_bands)] = np.nan
        return values

    coords = {dim: coordinate(dim, axis, length) for dim, axis, length in zip(DIMS, axes, shape, strict=True)}
    attrs: dict[str, Any] = {"long_name": "spectra", "units": str(array.attrs.get("units") or "")}
    attrs["notes"] = "\n".join(filter(None, [str(array.attrs.get("notes", "")), *notes]))
    place = {key: array.attrs.get(key) for key in ("map_info", "coordinate_system")}
    if place["coordinate_system"] and not place["map_info"] and min(height, width) > 1:
        place |= Georeference.from_centres(coords["y"][1], coords["x"][1], place["coordinate_system"]).attrs()
    attrs |= {key: str(value) for key, value in place.items() if value}
    return xr.DataArray(
        variable_from(path, DIMS, shape, _float_type(array), read_rows), coords, name="cube", attrs=attrs
    )


def _float_type(array: Stored) -> np.dtype:
    """float32, unless that would round the stored values."""
    return np.result_type(array.dtype, np.float32)
