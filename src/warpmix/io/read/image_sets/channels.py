"""The channels that a set of images shares."""

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.geometry import LUMA, RGB
from warpmix.io.read.image_sets.runs import GREY, ImageSet


def common_channels(images: ImageSet) -> tuple[str, ...]:
    """Those of the first image that has several. Grey images may lie among RGB ones."""
    channels = next((run.channels for run in images.runs if run.channels != GREY), GREY)
    _check(images, channels, "others have")
    return channels


def channels_like(like: xr.DataArray, images: ImageSet) -> tuple[str, ...]:
    channels = GREY
    if "channel" in like.coords:
        channels = tuple(map(str, like["channel"].values))
    elif count := like.sizes.get("channel"):
        channels = RGB if count == len(RGB) else tuple(f"channel {number}" for number in range(count))
    _check(images, channels, "the images to match have")
    return channels


def in_channels(image: np.ndarray, own: tuple[str, ...], wanted: tuple[str, ...]) -> np.ndarray:
    """`image` (…, channel) in the order of the `wanted` names. Grey stays one channel, to be broadcast."""
    if own == RGB and wanted == GREY:
        return (image * np.array(LUMA, np.float32)).sum(axis=-1, keepdims=True)
    if own != wanted and set(own) == set(wanted):
        return image[..., [own.index(name) for name in wanted]]
    return image


def _check(images: ImageSet, channels: tuple[str, ...], whose: str) -> None:
    for run, start in zip(images.runs, images.starts, strict=False):
        if len(run.channels) != len(channels) and {run.channels, channels} != {GREY, RGB}:
            raise InputError(
                f"{images.files[start]} has {len(run.channels)} channels, but {whose} {len(channels)}; "
                "save the same channels in every file"
            )
