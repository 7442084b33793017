"""NetCDF, classic or on HDF5."""

from pathlib import Path

import netCDF4
import xarray as xr

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.stored import Axis, Stored


def read_netcdf(path: Path) -> list[Stored]:
    with path.open("rb") as file:
        is_classic = file.read(3) == b"CDF"
    if not is_classic:
        from warpmix.io.formats.hdf5 import refuse_other_files

        refuse_other_files(path)
    groups = xr.open_groups(
        path, engine="netcdf4", decode_cf=False, cache=False, create_default_indexes=False
    )
    if is_classic and (needed := groups["/"].nbytes) > (found := path.stat().st_size):
        raise InputError(f"the header calls for over {needed} bytes, but the file has {found}; copy it again")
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
