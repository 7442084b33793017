"""Reading a hyperspectral cube from any format."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.geometry import ALPHA
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Stored, variable_from
from warpmix.io.read.arrays import read_arrays
from warpmix.io.read.finding import coordinate
from warpmix.io.read.spectral_maps.axes import (
    DIMS,
    axis_order,
    file_axes,
    on_earth,
    stated_band,
    stated_pixels,
)
from warpmix.io.read.spectral_maps.binning import binned
from warpmix.io.read.spectral_maps.choosing import choose_cube
from warpmix.io.read.spectral_maps.examples import example_scene
from warpmix.io.sources import EXAMPLE_CUBES, example_name, existing, format_of
from warpmix.settings.reading import CubeReading

_ACCEPTED = "ENVI, NetCDF, HDF5, MATLAB, .npy, .npz, TIFF, imzML, a text table or an instrument's file"


def read_cube(
    path: str | Path,
    *,
    variable: str | None = None,
    spectral_axis: int | str | None = None,
    shape: tuple[int, int] | None = None,
    band_values: Sequence[float] | str | None = None,
    band_units: str | None = None,
    value_units: str | None = None,
    pixel_size: str | None = None,
    bin_pixels: int = 1,
) -> xr.DataArray:
    """Read a hyperspectral cube. A large one is read when it is used.

    Parameters
    ----------
    path
        A file, or `example:indian_pines`, `varnish_64`, `varnish_8` or `varnish_1`.
    variable
        The array, series or column to read, in a file with several.
    spectral_axis
        Which stored axis is spectral: `"first"`, `"last"` or its number. By default the file says.
    shape
        The rows and columns of the map, for a matrix of spectra without positions.
    band_values
        The spectral axis: every value, the first and last of an even one, or the name of a vector.
    band_units, value_units
        The units of the spectral axis, such as `"cm-1"`, and of the values, such as `"%T"`.
    pixel_size
        Such as `"5.5 um"`, or `"4 x 2 mm"` for y and x. It replaces any georeferencing.
    bin_pixels
        Average blocks of this many pixels a side. `shape` and `pixel_size` are those of the file.

    Returns
    -------
    xarray.DataArray
        (y, x, band), with positions and the spectral axis as coordinates. Values are as stored, in float32
        unless that would round them, and NaN where the file has none. `attrs["notes"]` says what was assumed.

    Raises
    ------
    InputError
        With the file, the cause and the remedy.

    Examples
    --------
    >>> import warpmix
    >>> cube = warpmix.read_cube("example:indian_pines")
    >>> dict(cube.sizes), cube["band"].units
    ({'y': 145, 'x': 145, 'band': 200}, 'nm')

    A matrix with a row for each pixel, and nothing else in the file:

    >>> import tempfile, numpy as np
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/scan.npy", np.ones((12, 50)))
    ...     cube = warpmix.read_cube(f"{folder}/scan.npy", shape=(3, 4), band_values=(1800, 900))
    >>> cube.shape, cube["band"].values[-1].item()
    ((3, 4, 50), 900.0)
    """
    layout: dict[str, Any] = {
        "variable": variable,
        "spectral_axis": spectral_axis,
        "shape": shape,
        "pixel_size": pixel_size,
    }
    layout["bin_pixels"] = bin_pixels
    reading = CubeReading.parse(
        {**layout, "band_values": band_values, "band_units": band_units, "value_units": value_units}
    )
    name = example_name(path, EXAMPLE_CUBES)
    path = path if name else existing(path)
    with guards.reading(path):
        if name:
            return _as_stated(example_scene(name)["cube"], [], reading)
        return _read(Path(path), reading)


def _read(path: Path, reading: CubeReading) -> xr.DataArray:
    if path.is_dir():
        raise InputError(f"a cube is a file, not a folder; give {_ACCEPTED}")
    if format_of(path) == "text":
        from warpmix.io.formats.spectral_tables import read_spectral_table

        arrays = read_spectral_table(path, reading.shape and math.prod(reading.shape))
    else:
        arrays = read_arrays(path, _ACCEPTED)
    array, notes = choose_cube(arrays, reading.variable, reading.shape, format_of(path) == "matlab")
    order, doubts = axis_order(array, arrays, reading)
    shape = [array.shape[axis] for axis in order]
    if reading.shape and tuple(shape[:2]) != reading.shape:
        raise InputError(f"the map is {shape[0]} × {shape[1]} pixels, which is not `shape`; remove that key")
    guards.PIXELS.check(shape[0] * shape[1])
    guards.BANDS.check(shape[2])
    guards.VALUES_IN_A_ROW.check(shape[1] * shape[2])
    axes = file_axes(array, arrays, order)
    place: dict[str, Any] = {}
    if not reading.pixel_size:
        axes[:2], place, note = on_earth(path, array, axes, shape)
        notes.append(note)
    dtype = np.result_type(array.dtype, np.float32)  # float32, unless that would round the stored values.
    has_alpha = _is_alpha(array, order[2], axes[2])
    shape[2] -= has_alpha
    coords = {dim: coordinate(dim, axis, length) for dim, axis, length in zip(DIMS, axes, shape, strict=True)}
    attrs = {
        "long_name": "spectra",
        "units": str(array.attrs.get("units") or ""),
        "notes": "\n".join(filter(None, [str(array.attrs.get("notes", "")), *notes, *doubts])),
        **{key: value for key, value in place.items() if len(value)},
    }
    values = variable_from(path, DIMS, shape, dtype, _row_reader(array, order, dtype, has_alpha))
    return _as_stated(xr.DataArray(values, coords, name="cube", attrs=attrs), arrays, reading)


def _is_alpha(array: Stored, axis: int, band: Axis) -> bool:
    """Writers call any fourth band alpha. True alpha is clear or opaque nearly everywhere."""
    if not isinstance(band.values, list | tuple) or band.values[-1] != ALPHA:
        return False
    last = array.take(axis, slice(array.shape[axis] - 1, array.shape[axis]))
    return bool(last.any() and np.mean((last == 0) | (last == np.nanmax(last))) > 0.5)


def _row_reader(
    array: Stored, order: list[int], dtype: np.dtype, has_alpha: bool
) -> Callable[[slice], np.ndarray]:
    read_stored = array.row_reader(order, dtype)
    bad_bands = np.flatnonzero(array.attrs.get("bad_bands", []))

    def read_rows(rows: slice) -> np.ndarray:
        values = read_stored(rows)
        values[..., bad_bands] = np.nan
        return np.where(values[..., -1:] > 0, values[..., :-1], np.nan) if has_alpha else values

    return read_rows


def _as_stated(cube: xr.DataArray, arrays: list[Stored], reading: CubeReading) -> xr.DataArray:
    """With what the config says in place of what the file says."""
    axes = {}
    if reading.pixel_size:
        axes = dict(zip("yx", stated_pixels(reading.pixel_size, list(cube.shape)), strict=True))
    if reading.band_values is not None or reading.band_units is not None:
        band = cube["band"]
        is_counted = not band.attrs.get("units") and (band.values == np.arange(len(band))).all()
        own = Axis(
            band.attrs.get("long_name", ""), None if is_counted else band.values, band.attrs.get("units", "")
        )
        axes["band"] = stated_band(own, len(band), arrays, reading)
    cube = cube.assign_coords({dim: coordinate(dim, axis, cube.sizes[dim]) for dim, axis in axes.items()})
    cube = binned(cube, reading.bin_pixels) if reading.bin_pixels > 1 else cube
    return cube if reading.value_units is None else cube.assign_attrs(units=reading.value_units)
