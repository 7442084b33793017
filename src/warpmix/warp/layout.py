"""What the axes of a set of images mean: which are space, how far apart its pixels lie, what is matched."""

from typing import Any, TypeGuard

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.geometry import LEAST_SIDE, LUMA, RGB, SPATIAL_DIMS, spacing_of, spatial_dims
from warpmix.warp.deformation.basis import LEAST_PIXELS

BRIGHTNESS = -1
"""In place of a channel's number: colour images are matched by their brightness."""
DIMS = ("image", *SPATIAL_DIMS, "channel")


def checked(images: Any) -> np.ndarray | xr.DataArray:
    """`images` as an array (image, [z,] y, x[, channel]) of real numbers; a DataArray stays lazy."""
    if not isinstance(images, xr.DataArray):
        images = _as_array(images)
    if _is_named(images):
        images = images.transpose(*DIMS, missing_dims="ignore")
    elif images.ndim not in (3, 4) or images.shape[3:] >= (LEAST_SIDE,):
        raise InputError(
            f"expected 2-D images as (image, y, x) or (image, y, x, channel), not shape {images.shape}; "
            "give volumes, or many channels, as a DataArray with dimensions (image, [z,] y, x[, channel])"
        )
    if not images.size:
        raise InputError(f"expected 2-D images or volumes, but the shape {images.shape} holds none")
    if images.dtype.kind not in "biuf":
        raise InputError(f"images must hold real numbers, not {images.dtype}")
    shape = grid_shape(images)
    if min(shape[-2:]) < LEAST_SIDE or shape[0] < LEAST_PIXELS:
        slices = f", and a volume {LEAST_PIXELS} slices" if len(shape) == 3 else ""
        size = "×".join(map(str, shape))
        raise InputError(f"{size} images are too small to warp; each side needs {LEAST_SIDE} pixels{slices}")
    return images


def as_set(image: Any) -> Any:
    """One image as a set of one."""
    if isinstance(image, xr.DataArray):
        return image if "image" in image.dims else image.expand_dims("image")
    return np.asanyarray(image)[None]


def dims_of(images: np.ndarray | xr.DataArray) -> tuple[str, ...]:
    """The names of the axes of `checked` images. A bare array's fourth axis is its channels."""
    return (
        tuple(map(str, images.dims)) if _is_named(images) else ("image", "y", "x", "channel")[: images.ndim]
    )


def grid_shape(images: np.ndarray | xr.DataArray) -> tuple[int, ...]:
    return tuple(size for dim, size in zip(dims_of(images), images.shape, strict=True) if dim in SPATIAL_DIMS)


def grid_spacing(images: np.ndarray | xr.DataArray) -> tuple[float, ...]:
    """From the coordinates, less their rounding errors; 1 without them."""
    if not _is_named(images):
        return (1.0, 1.0)
    spacing = spacing_of(images)
    if not (spacing > 0).all():
        raise InputError(f"the coordinates {', '.join(spatial_dims(images))} must rise or fall evenly")
    return tuple(float(f"{step:.6g}") for step in spacing)


def channel_to_match(images: np.ndarray | xr.DataArray, align_on: int | str | None) -> int:
    """The number of the channel that `align_on` names. Unset: the first, or `BRIGHTNESS` if they are RGB."""
    count = images.shape[-1] if "channel" in dims_of(images) else 1
    names = tuple(map(str, getattr(images, "indexes", {}).get("channel", ())))
    if align_on is None:
        return BRIGHTNESS if count == len(RGB) and names in ((), RGB) else 0
    if isinstance(align_on, str) and align_on in names:
        return names.index(align_on)
    if isinstance(align_on, int) and align_on < count:
        return align_on
    choices = f"a number from 0 to {count - 1}" + (f", or one of {', '.join(names)}" if names else "")
    raise InputError(f"align_on is {align_on!r}, but the images have no such channel; give {choices}")


def channel_shares(channel: int, count: int) -> np.ndarray:
    """The share of each of `count` channels in what is matched."""
    return np.array(LUMA if channel == BRIGHTNESS else np.arange(count) == channel, np.float32)


def matched_channel(result: xr.Dataset, name: str = "template") -> xr.DataArray:
    """The variable `name` of a result, reduced to the channel, or the brightness, that was matched."""
    data = result[name]
    if "channel" not in data.dims:
        return data
    channel = int(result.attrs.get("align_on", BRIGHTNESS if data.sizes["channel"] == len(RGB) else 0))
    if channel == BRIGHTNESS:
        return data.dot(xr.DataArray(np.array(LUMA, np.float32), dims="channel"))
    return data.isel(channel=channel, drop=True)


def _is_named(images: np.ndarray | xr.DataArray) -> TypeGuard[xr.DataArray]:
    return isinstance(images, xr.DataArray) and {"image", "y", "x"} <= set(images.dims) <= set(DIMS)


def _as_array(images: Any) -> np.ndarray | xr.DataArray:
    try:
        if isinstance(images, list | tuple) and images and isinstance(images[0], xr.DataArray):
            return xr.concat(
                list[xr.DataArray](images), "image", coords="different", compat="equals", join="override"
            )
        return (
            np.ma.filled(images.astype(float), np.nan) if np.ma.isMaskedArray(images) else np.asarray(images)
        )
    except ValueError:
        raise InputError("the images differ in size; bring them to one grid, as read_images does") from None
