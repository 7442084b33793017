"""Result files: NetCDF that explains itself, written whole or not at all."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import netCDF4
import xarray as xr

from warpmix import __version__
from warpmix.errors import InputError
from warpmix.lazy import BLOCK_VALUES, row_blocks
from warpmix.progress import progress

FORMAT_VERSION = 2


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """A scratch path with the same suffix, which becomes `path` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_result(result: xr.Dataset, path: str | Path, settings: Mapping[str, Any] | None = None) -> None:
    """Write a stage's result with the settings that made it. Large variables go a block at a time."""
    stamps = {"format_version": FORMAT_VERSION, "warpmix_version": __version__}
    result = result.drop_encoding().assign_attrs(stamps, settings=json.dumps(settings or {}))
    large = [name for name, data in result.items() if data.size > BLOCK_VALUES and data.dtype.kind == "f"]
    with atomic(path) as scratch:
        try:
            result.drop_vars(large).to_netcdf(scratch, engine="netcdf4")
            for name in large:
                _append_by_blocks(scratch, str(name), result[name].variable)
        except RuntimeError as error:  # All that netCDF4 says of a full disk is "HDF error".
            raise OSError(f"{Path(path).name} could not be written ({error}); is the disk full?") from error


def copy_result(source: str | Path, path: str | Path, **attrs: str) -> None:
    """Copy a stage's result with these attributes changed: far quicker than to read and write it."""
    with atomic(path) as scratch:
        shutil.copyfile(source, scratch)
        with netCDF4.Dataset(scratch, "a") as file:
            file.setncatts(attrs)


def open_result(path: str | Path) -> xr.Dataset:
    """Open a stage's result; its variables are read when they are used."""
    result = xr.open_dataset(path, engine="netcdf4", cache=False, decode_times=False, decode_timedelta=False)
    if result.attrs.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer warpmix; upgrade to read it")
    return result


def _append_by_blocks(path: Path, name: str, variable: xr.Variable) -> None:
    with netCDF4.Dataset(path, "a") as file:
        for dim, size in variable.sizes.items():
            if dim not in file.dimensions:
                file.createDimension(str(dim), size)
        stored = file.createVariable(name, variable.dtype, tuple(map(str, variable.dims)), fill_value=False)
        stored.setncatts(variable.attrs)
        for rows in progress(row_blocks(variable.shape), f"writing {name}"):
            stored[rows] = variable[rows].values
