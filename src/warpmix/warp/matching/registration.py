"""Warp one image onto another."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from warpmix.parallel import serial_blas
from warpmix.settings.images import PAIR, ImageSettings, Matching
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.matching.coarse_to_fine import levels_for, match_pairs
from warpmix.warp.stack import Stack, grey


@dataclass(frozen=True, eq=False)
class Registration:
    """`warped`(p) = `moving`(p + `displacement`(p)), and fixed ≈ `gain` · `warped` + `offset`."""

    moving: np.ndarray
    warp: Warp
    gain: float
    offset: float
    distance: float
    """The RMS difference that is left, over the fixed image's standard deviation."""
    criterion: float
    """The value of (5.1)."""

    @property
    def displacement(self) -> np.ndarray:
        return self.warp.displacement

    @cached_property
    def warped(self) -> np.ndarray:
        return self.warp.apply(self.moving)


@serial_blas()
def register(fixed: ArrayLike, moving: ArrayLike, *, method: str = "default", **options: Any) -> Registration:
    """Warp `moving` onto `fixed`, both (y, x) or (y, x, channel). `options` are keys of `matching`."""
    matching = _settings(method, options) if options else _preset(method)
    stack = Stack([fixed, moving], matching.fit_intensity)
    images = grey(stack.read(slice(2)))
    found = match_pairs(images[:1], images[1:], np.zeros((1, 2), np.int64), matching)
    gain = float(found.gain[0] * stack.scale[0] / stack.scale[1])
    offset = float(stack.shift[0] + stack.scale[0] * found.offset[0] - gain * stack.shift[1])
    warp = Warp(levels_for(stack.shape, matching)[0].basis, found.coefficients[0])
    distance = float(found.unexplained[0]) ** 0.5 if images.any() else 0.0
    return Registration(stack.images[1], warp, gain, offset, distance, float(found.criterion[0]))


def _settings(method: str, options: dict[str, Any]) -> Matching:
    options = PAIR | options if method == "default" else options
    return ImageSettings.parse({"method": method, "matching": options}).matching


@lru_cache
def _preset(method: str) -> Matching:
    return _settings(method, {})
