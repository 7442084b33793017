"""Means over square blocks of pixels, which trade resolution for less noise and a smaller cube."""

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.lazy import lazy_variable, row_blocks


def binned(cube: xr.DataArray, size: int) -> xr.DataArray:
    """The mean of the known values in each block of `size` × `size` pixels, computed as it is read.

    Rows and columns that fill no block are left out. A single line is binned along itself.
    """
    height, width = (size if length > 1 else 1 for length in cube.shape[:2])
    shape = (cube.shape[0] // height, cube.shape[1] // width, cube.shape[2])
    if not all(shape):
        raise InputError(f"bin_pixels is {size}, but the map has {cube.shape[0]} × {cube.shape[1]} pixels")

    def read(rows: slice) -> np.ndarray:
        means = np.full((rows.stop - rows.start, *shape[1:]), np.nan, cube.dtype)
        for part in row_blocks((len(means), height, *cube.shape[1:])):
            source = slice((rows.start + part.start) * height, (rows.start + part.stop) * height)
            blocks = cube.variable[source].values[:, : shape[1] * width]
            blocks = blocks.reshape(-1, height, shape[1], width, shape[2])
            is_known = np.isfinite(blocks) & blocks.any(axis=4, keepdims=True)  # All zero is no data.
            counts = is_known.sum(axis=(1, 3))
            np.divide(blocks.sum(axis=(1, 3), where=is_known), counts, out=means[part], where=counts > 0)
        return means

    coords = cube.coords.to_dataset().coarsen(y=height, x=width, boundary="trim").mean().coords
    attrs = dict(cube.attrs)
    if "geotransform" in attrs:
        attrs["geotransform"] = attrs["geotransform"] * (1, width, height, 1, width, height)
    attrs.pop("map_info", None)  # It gives the former pixel size; exports write it anew from the transform.
    return xr.DataArray(
        lazy_variable(("y", "x", "band"), shape, cube.dtype, read), coords, name=cube.name, attrs=attrs
    )
