"""An atlas: the template that a run saved, or any picture or volume."""

from pathlib import Path

import xarray as xr

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.read.images import read_images
from warpmix.io.results import open_result
from warpmix.io.sources import EXAMPLE, existing, format_of


def read_atlas(path: str | Path, ndim: int, max_side: int | None = None) -> xr.Dataset | xr.DataArray:
    """The result that holds a template, or else one image. `max_side` shrinks the image."""
    if (saved := Path(path).expanduser() / "template.nc").exists():
        raise InputError(f"{path} is the folder of a run; give {saved} as the atlas")
    if not str(path).startswith(EXAMPLE) and format_of(existing(path)) == "netcdf":
        with guards.reading(path):
            result = open_result(existing(path))
        if {"basis", "warpmix_version"} & set(result.attrs):
            return result
    image = read_images(path, volumes=True if ndim == 3 else None, max_side=max_side)
    if len(image) > 1:
        raise InputError(
            f"{path} holds {len(image)} images; an atlas is a template.nc, a picture or a volume"
        )
    return image
