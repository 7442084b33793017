"""Where an image on the common grid came from: its original pixels, and their place in space."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

SPATIAL_DIMS = ("z", "y", "x")
RGB = ("red", "green", "blue")


@dataclass(frozen=True, eq=False)
class Geometry:
    """One image's original grid. Matrices are homogeneous, (d + 1, d + 1), on indices ([z,] y, x).

    `read_images` keeps it, as JSON, in the coordinate `geometry` along `image`.

    Attributes
    ----------
    shape
        The original's size, upright, before any resampling or padding.
    to_original
        From an index on the common grid to an index in the original.
    to_world
        From an index in the original to the position ([z,] y, x) at which ITK puts that pixel of the file.
    units
        Of those positions; `px` where the file gives none.
    """

    shape: tuple[int, ...]
    to_original: np.ndarray
    to_world: np.ndarray
    units: str = "px"

    def to_json(self) -> str:
        matrices = {"to_original": self.to_original.tolist(), "to_world": self.to_world.tolist()}
        return json.dumps({"shape": list(map(int, self.shape)), **matrices, "units": self.units})

    @classmethod
    def from_json(cls, text: str) -> Self:
        shape, to_original, to_world, units = json.loads(text).values()
        return cls(tuple(shape), np.array(to_original), np.array(to_world), units)


def spatial_dims(data: xr.DataArray | xr.Dataset) -> tuple[str, ...]:
    """(y, x) or (z, y, x)."""
    return tuple(dim for dim in SPATIAL_DIMS if dim in data.dims)


def spacing_of(data: xr.DataArray | xr.Dataset) -> np.ndarray:
    """The distance between neighbouring pixels along each spatial axis; 1 without coordinates."""
    axes = [data[dim].values for dim in spatial_dims(data)]
    return np.array([np.ptp(axis) / (len(axis) - 1) if len(axis) > 1 else 1.0 for axis in axes])


def geometries(data: xr.DataArray | xr.Dataset) -> list[Geometry]:
    """The geometry of each image. Images that were not read from files are their own originals."""
    if "geometry" in data.coords:
        return [Geometry.from_json(text) for text in data["geometry"].values]
    dims = spatial_dims(data)
    shape = tuple(data.sizes[dim] for dim in dims)
    units = data[dims[-1]].attrs.get("units", "px")
    own = Geometry(shape, np.eye(len(dims) + 1), np.diag([*spacing_of(data), 1]), units)
    return [own] * data.sizes["image"]
