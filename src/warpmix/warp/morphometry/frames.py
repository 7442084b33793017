"""Between the template and each image's original pixels, as they were before padding or shrinking."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.geometry import METRES, Geometry, geometries, spacing_of, spatial_dims
from warpmix.lazy import row_blocks
from warpmix.warp.deformation.warps import Warp, Warps
from warpmix.warp.morphometry.labels import labels_at


@dataclass(frozen=True, eq=False)
class Frame:
    """The original pixels of one image, or those of the template. Points are (..., axis), as ([z,] y, x).

    Attributes
    ----------
    geometry
        From the grid on which it was matched to its original pixels.
    spacing
        The physical distance between that grid's pixels.
    warp
        What aligns it with the template; None for the template itself.
    """

    geometry: Geometry
    spacing: np.ndarray
    warp: Warp | None = None

    @property
    def pixel_size(self) -> np.ndarray:
        """The physical sides of an original pixel."""
        return self.spacing / np.abs(np.diag(self.geometry.to_original)[:-1])

    def to_template(self, points: np.ndarray) -> np.ndarray:
        on_grid = transformed(np.linalg.inv(self.geometry.to_original), points)
        return self.warp.inverse.positions(on_grid) if self.warp else on_grid

    def from_template(self, points: np.ndarray) -> np.ndarray:
        return transformed(self.geometry.to_original, self.warp.positions(points) if self.warp else points)

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Whether points, in original pixels, lie within the picture."""
        return ((points >= -0.5) & (points <= np.array(self.geometry.shape) - 0.5)).all(axis=-1)


def transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`points` (..., axis) under a homogeneous matrix."""
    return points @ matrix[:-1, :-1].T + matrix[:-1, -1]


def carry_labels(
    labels: np.ndarray, shape: tuple[int, ...], to_labels: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """`labels` on a grid of `shape`, whose pixels `to_labels` takes to their places on that map."""
    carried = np.empty(shape, np.int32)
    for rows in row_blocks((*shape, len(shape))):
        pixels = np.moveaxis(np.indices(carried[rows].shape, float), 0, -1)
        pixels[..., 0] += rows.start
        carried[rows] = labels_at(labels, to_labels(pixels))
    return carried


def image_frames(result: xr.Dataset) -> list[Frame]:
    warps = Warps.from_dataset(result)
    spacing = image_spacing(result)
    return [
        Frame(geometry, spacing, warp) for geometry, warp in zip(image_geometries(result), warps, strict=True)
    ]


def image_spacing(result: xr.Dataset) -> np.ndarray:
    """That of the images' common grid, which is the template's unless that is an atlas."""
    return np.asarray(result.attrs.get("image_spacing", spacing_of(result)), float)


def image_units(result: xr.Dataset) -> str:
    """The units of `image_spacing`."""
    return str(result.attrs.get("image_units") or result["x"].attrs.get("units") or "px")


def image_geometries(result: xr.Dataset) -> list[Geometry]:
    if "geometry" in result.coords or "image_shape" not in result.attrs:
        return geometries(result)
    shape = tuple(map(int, result.attrs["image_shape"]))
    own = Geometry(shape, np.eye(len(shape) + 1), np.diag([*image_spacing(result), 1]), image_units(result))
    return [own] * result.sizes["image"]


def template_frame(result: xr.Dataset) -> Frame:
    """An atlas keeps its own pixels and place in space. Other templates lie where their first image does."""
    if "atlas_geometry" in result.attrs:
        return Frame(Geometry.from_json(result.attrs["atlas_geometry"]), spacing_of(result))
    shape = tuple(result.sizes[dim] for dim in spatial_dims(result))
    first = image_geometries(result.isel(image=[0]))[0]
    to_world = first.to_world @ first.to_original
    if (
        len(shape) == 3
    ):  # ITK does not read the spacing of a TIFF stack, but the NIfTI that we write needs it.
        millimetres = spacing_of(result) * METRES.get(image_units(result), 1e-3) / METRES["mm"]
        to_world[:-1, :-1] *= millimetres / np.linalg.norm(to_world[:-1, :-1], axis=0)
    return Frame(Geometry(shape, np.eye(len(shape) + 1), to_world, first.units), spacing_of(result))


def group_of_each(result: xr.Dataset) -> np.ndarray:
    """The position along `group` of each image's template. Classes that share a template are one group."""
    if result.sizes.get("group", 1) == 1:
        return np.zeros(result.sizes["image"], int)
    return result.indexes["group"].get_indexer(result["label"].values)


def one_template(result: xr.Dataset) -> xr.Dataset:
    """`result` without its dimension `group`."""
    Warps.from_dataset(result)
    if result.sizes.get("group", 1) > 1:
        raise InputError(
            f"this result holds a template for each of {result.sizes['group']} classes, and one for all is "
            "needed; build it with common_template"
        )
    return result.squeeze("group", drop=True) if "group" in result.dims else result


def images_of(result: xr.Dataset, images: xr.DataArray | np.ndarray) -> xr.DataArray:
    """The images from which `result` was made, in its order."""
    shape = Warps.from_dataset(result)[0].source_shape
    if not isinstance(images, xr.DataArray):
        images = np.asarray(images)
        images = xr.DataArray(images, dims=("image", *spatial_dims(result), "channel")[: images.ndim])
    is_numbered = "image" in images.indexes and images.indexes["image"].is_unique
    if is_numbered and np.isin(result["image"], images["image"]).all():
        images = images.sel(image=result["image"].values)
    if images.shape[: 1 + len(shape)] != (result.sizes["image"], *shape):
        raise InputError(
            f"the warps are those of {result.sizes['image']} images of shape {shape}, but these images have "
            f"shape {images.shape}; give the ones that were fitted"
        )
    return images
