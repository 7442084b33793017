"""What the results of a cube share: described variables, the size of a pixel, the place on Earth."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from warpmix.geometry import GEOREFERENCING


class PixelSize(NamedTuple):
    height: float
    width: float
    units: str
    area_units: str

    @property
    def area(self) -> float:
        return self.height * self.width


def pixel_size(data: xr.DataArray | xr.Dataset) -> PixelSize:
    """In the units of the positions, or else one pixel. The pixels of a single line are taken as square."""
    axes = [data[dim] for dim in ("y", "x") if data.sizes[dim] > 1]
    units = {axis.attrs.get("units") or "px" for axis in axes}
    if len(units) != 1 or units == {"px"}:
        return PixelSize(1.0, 1.0, "px", "px")
    steps = [float(np.ptp(axis.values)) / (len(axis) - 1) for axis in axes]
    (unit,) = units
    return PixelSize(steps[0], steps[-1], unit, f"{unit}²")


def georeferencing(data: xr.DataArray | xr.Dataset) -> dict[str, str]:
    """The attributes that place `data` on Earth, if it has any."""
    return {key: data.attrs[key] for key in GEOREFERENCING if key in data.attrs}


def map_coordinates(data: xr.DataArray | xr.Dataset) -> dict[str, xr.Variable]:
    """The positions; and in a mosaic of samples, which sample each pixel is from."""
    numbers = {"sample_number": data["sample_number"].variable} if "sample_number" in data.coords else {}
    return {"y": data["y"].variable, "x": data["x"].variable} | numbers


def variable(dims: str, values: Any, long_name: str, units: str | None = None) -> xr.Variable:
    """`dims` are parted by spaces."""
    return xr.Variable(dims.split(), values, {"long_name": long_name} | ({"units": units} if units else {}))
