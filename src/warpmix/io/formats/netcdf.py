"""NetCDF, classic or on HDF5.

netCDF4 unpacks and masks the values: xarray would take those outside `valid_range`, or unwritten, for data.
"""

import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from xarray.backends import CachingFileManager

from warpmix.geometry import GEOREFERENCING
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Stored

_LOCK = threading.Lock()  # The library is not safe for threads.
_MARKERS = {"_FillValue", "missing_value", "valid_min", "valid_max", "valid_range"}


def read_netcdf(path: Path) -> list[Stored]:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic in (b"CDF\1", b"CDF\2"):
        from scipy.io import netcdf_file

        netcdf_file(path, mmap=True).close()  # It fails on a short file, where netCDF4 would read zeros.
    elif not magic.startswith(b"CDF"):
        from warpmix.io.formats.hdf5 import refuse_other_files

        refuse_other_files(path)
    with _LOCK:
        # The file is closed when the last of its arrays is dropped.
        opened = CachingFileManager[Any](netCDF4.Dataset, path.absolute())
        return [_stored(opened, variable) for variable in _variables(opened.acquire()) if variable.ndim]


def _variables(group: Any) -> Iterator[Any]:
    yield from group.variables.values()
    for inner in group.groups.values():
        yield from _variables(inner)


def _stored(file: CachingFileManager, variable: Any) -> Stored:
    name = f"{variable.group().path}/{variable.name}".lstrip("/")

    def take(axis: int, part: slice) -> np.ndarray:
        with _LOCK:
            return _values(file.acquire()[name], (slice(None),) * axis + (part,))

    own = variable.__dict__
    attrs = {key: value for key, value in variable.group().__dict__.items() if key in GEOREFERENCING}
    attrs |= {
        key: own[key] for key in (*GEOREFERENCING, "units", "wavelength", "wavelength_units") if key in own
    }
    axes = [_axis(dim) for dim in variable.get_dims()]
    if (mapping := variable.group().variables.get(str(own.get("grid_mapping")))) is not None:
        attrs["grid_mapping"] = name
        attrs["coordinate_system"] = getattr(mapping, "crs_wkt", "") or getattr(mapping, "spatial_ref", "")
        if "GeoTransform" in mapping.ncattrs() and all(axis.values is None for axis in axes[-2:]):
            attrs["geotransform"] = np.array(mapping.GeoTransform.split(), float)
    elif {"degrees_north", "degrees_east"} <= {axis.units for axis in axes}:
        attrs |= {"grid_mapping": name, "coordinate_system": "EPSG:4326"}
    chunks = variable.chunking()
    if not isinstance(chunks, list):
        chunks = (1,) * (variable.ndim - 1) + variable.shape[-1:]
    is_text = variable.dtype == "S1" and "_Encoding" in own  # Its last axis counts characters.
    shape = variable.shape[: -1 if is_text else None]
    return Stored(name, shape, np.dtype(variable.dtype), take, axes[: len(shape)], attrs, chunks)


def _values(variable: Any, key: tuple[slice, ...]) -> np.ndarray:
    """Bytes have no default fill value, says NetCDF's guide; the library would mask 255."""
    variable.set_auto_mask(np.dtype(variable.dtype).itemsize > 1 or bool(_MARKERS & set(variable.ncattrs())))
    values = variable[key]
    if np.ma.is_masked(values) and values.dtype.kind in "iuf":
        return values.astype(np.result_type(values.dtype, np.float32)).filled(np.nan)
    return np.asarray(values)


def _axis(dim: Any) -> Axis:
    variable = dim.group().variables.get(dim.name)
    if variable is None or variable.dimensions != (dim.name,):
        return Axis(dim.name)
    guards.PIXELS.check(dim.size)
    name = getattr(variable, "long_name", dim.name) if dim.name == "band" else dim.name
    units = str(getattr(variable, "units", ""))
    return Axis(str(name), _values(variable, (slice(None),)), units, spectral=dim.name == "band")
