"""Where an image on the common grid came from: its original pixels, and their place in space."""

import json
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import xarray as xr

SPATIAL_DIMS = ("z", "y", "x")
METRES = {"pm": 1e-12, "Å": 1e-10, "nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3}
METRES |= {"inch": 0.0254, "ft": 0.3048}
RGB = ("red", "green", "blue")
LUMA = (0.299, 0.587, 0.114)
"""The shares of red, green and blue in the brightness, by ITU-R BT.601."""
ALPHA = "alpha"
GEOREFERENCING = ("geotransform", "coordinate_system", "map_info", "projection_info")
"""The attributes that place a map on Earth; see `warpmix.io.georeference`."""
LEAST_SIDE = 8
"""The fewest pixels along any axis of an image that can be warped."""
_MATRICES = ("to_original", "to_world", "to_stored")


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
        Of those positions; `px` where the file gives none. ITK's positions need not be true ones: it takes
        72 dpi at its word, and passes over ImageJ's pixel size. True sizes come from the common grid.
    to_stored
        From an index in the original to one in the array that the file stores, with x last.
    """

    shape: tuple[int, ...]
    to_original: np.ndarray
    to_world: np.ndarray
    units: str = "px"
    to_stored: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        if not self.to_stored.size:
            object.__setattr__(self, "to_stored", np.eye(len(self.shape) + 1))

    def to_json(self) -> str:
        matrices = {name: getattr(self, name).tolist() for name in _MATRICES}
        return json.dumps({"shape": list(map(int, self.shape)), **matrices, "units": self.units})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        matrices = {name: np.array(fields[name]) for name in _MATRICES}
        return cls(tuple(fields["shape"]), units=fields["units"], **matrices)


def spatial_dims(data: xr.DataArray | xr.Dataset) -> tuple[str, ...]:
    """(y, x) or (z, y, x)."""
    return tuple(dim for dim in SPATIAL_DIMS if dim in data.dims)


def is_rgb(data: xr.DataArray | xr.Dataset) -> bool:
    """Whether the channels are colours: so named, or three without names."""
    if "channel" in data.coords:
        return tuple(np.ravel(data["channel"])) == RGB
    return data.sizes.get("channel") == len(RGB)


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
