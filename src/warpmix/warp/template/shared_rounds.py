"""The rounds of one large template, as stages that several jobs share. The result is that of one job."""

from collections.abc import Iterable
from typing import Any

import xarray as xr

from warpmix.parallel import serial_blas
from warpmix.settings.images import ImageSettings
from warpmix.warp.matching.levels import Matches
from warpmix.warp.stack import Stack
from warpmix.warp.template.refinement import (
    average_round,
    finished,
    match_round,
    round_matching,
    starting_point,
)
from warpmix.warp.template.result import Estimate, coefficient_dims


@serial_blas()
def match_share(
    images: Any, last: xr.Dataset, settings: ImageSettings, share: int, n_shares: int
) -> xr.Dataset:
    """The stage: match the `last` template, or the direct mean, onto one `share` (from 1) of `images`."""
    stack = Stack(images, settings.matching.fit_intensity, settings.align_on)
    blocks = stack.blocks[(share - 1) * len(stack.blocks) // n_shares : share * len(stack.blocks) // n_shares]
    if not blocks:
        return xr.Dataset()
    estimate = _estimate_of(last, stack, settings)
    matches = match_round(stack, blocks, estimate, round_matching(estimate, settings))
    dims = ("image", *coefficient_dims(len(stack.shape)))
    variables = {key: (dims[: values.ndim], values) for key, values in matches._asdict().items()}
    return xr.Dataset(variables, {"image": last["image"].values[blocks[0].start : blocks[-1].stop]})


def joined_shares(shares: Iterable[xr.Dataset]) -> xr.Dataset:
    """One table of matches. With more jobs than blocks of images, some shares are empty."""
    filled = [share for share in shares if "image" in share.dims]
    return xr.concat(filled, "image") if filled else xr.Dataset()


@serial_blas()
def average_shares(images: Any, last: xr.Dataset, shares: xr.Dataset, settings: ImageSettings) -> xr.Dataset:
    """The stage: the template after one more round, from the `joined_shares` of all `images`."""
    stack = Stack(images, settings.matching.fit_intensity, settings.align_on)
    own = shares.sel(image=last["image"].values)
    matches = Matches(**{key: own[key].values for key in Matches._fields})
    estimate = average_round(stack, _estimate_of(last, stack, settings), matches, settings)
    return finished(estimate, last, stack, settings)


def _estimate_of(last: xr.Dataset, stack: Stack, settings: ImageSettings) -> Estimate:
    if "template" in last:
        return Estimate.from_dataset(last, "template")
    return starting_point(stack, Estimate.from_dataset(last, "direct_mean"), settings.template)
