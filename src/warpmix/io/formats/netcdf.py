"""NetCDF, classic or on HDF5."""

from pathlib import Path
from typing import Any

import netCDF4
import xarray as xr

from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Stored


def read_netcdf(path: Path) -> list[Stored]:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic in (b"CDF\1", b"CDF\2"):
        from scipy.io import netcdf_file

        netcdf_file(path, mmap=True).close()  # It fails on a short file, where netCDF4 would read zeros.
    elif not magic.startswith(b"CDF"):
        from warpmix.io.formats.hdf5 import refuse_other_files

        refuse_other_files(path)
    undecoded: Any = dict.fromkeys(
        ("mask_and_scale", "decode_times", "decode_timedelta", "decode_coords"), False
    )
    groups = xr.open_groups(path, engine="netcdf4", cache=False, create_default_indexes=False, **undecoded)
    return [_stored(prefix, group, str(name)) for prefix, group in groups.items() for name in group.variables]


def _stored(prefix: str, group: xr.Dataset, name: str) -> Stored:
    variable = group.variables[name]
    attrs = {key: group.attrs[key] for key in ("map_info", "coordinate_system") if key in group.attrs}
    if variable.dtype.kind == "f":  # What the library returns for values that were never written.
        attrs["_FillValue"] = netCDF4.default_fillvals["f4"]
    if (mapping := group.variables.get(variable.attrs.get("grid_mapping"))) is not None:
        attrs["coordinate_system"] = mapping.attrs.get("crs_wkt") or mapping.attrs.get("spatial_ref", "")
    axes = [_axis(group, str(dim)) for dim in variable.dims]
    chunks = variable.encoding.get("chunksizes") or (1,) * (variable.ndim - 1) + variable.shape[-1:]
    path = f"{prefix}/{name}".lstrip("/")
    return Stored.sliced(path, variable, axes=axes, attrs=attrs | variable.attrs, chunks=chunks)


def _axis(group: xr.Dataset, dim: str) -> Axis:
    if dim not in group.variables:
        return Axis(dim)
    guards.PIXELS.check(group.sizes[dim])
    variable = group.variables[dim]
    name = variable.attrs.get("long_name", dim) if dim == "band" else dim
    return Axis(str(name), variable.values, str(variable.attrs.get("units", "")), spectral=dim == "band")
