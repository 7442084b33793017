"""Warp one image onto another."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from warpmix.parallel import serial_blas
from warpmix.settings.images import PAIR, ImageSettings
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.layout import as_set
from warpmix.warp.matching.pairs import common_spacings, match_pair
from warpmix.warp.stack import Stack, standardised


@dataclass(frozen=True, eq=False)
class Registration:
    """What `register` found: `warped`(p) = `moving`(p + `displacement`(p)) on the fixed image's grid.

    Attributes
    ----------
    fixed, moving
        The two images.
    warp
        The `Warp`, which also moves other images, label maps and points, and has an inverse.
    gain, offset
        fixed ≈ gain · warped + offset.
    distance
        The RMS difference that is left, over the fixed image's standard deviation.
    criterion
        The value of (5.1).
    """

    fixed: np.ndarray
    moving: np.ndarray
    warp: Warp
    gain: float
    offset: float
    distance: float
    criterion: float

    @property
    def displacement(self) -> np.ndarray:
        """(d, [z,] y, x), in pixels, in the order of the axes, pose included."""
        return self.warp.displacement

    @cached_property
    def warped(self) -> np.ndarray:
        """NaN where the moving image does not reach, unless its border is a plain ground of one value."""
        sides = (np.take(self.moving, [0, -1], axis) for axis in range(self.warp.basis.ndim))
        corner = self.moving[(0,) * self.warp.basis.ndim]
        return self.warp.apply(self.moving, None if all((side == corner).all() for side in sides) else np.nan)


@serial_blas()
def register(
    fixed: ArrayLike,
    moving: ArrayLike,
    *,
    method: str = "default",
    align_on: int | str | None = None,
    pose: dict[str, Any] | None = None,
    **options: Any,
) -> Registration:
    """Warp the image or volume `moving` onto `fixed`, by a pose and a smooth flow that never folds.

    The two may differ in size, spacing, position, angle, handedness and contrast.

    Parameters
    ----------
    fixed, moving
        Arrays (y, x) or (y, x, channel), or DataArrays with dimensions ([z,] y, x[, channel]), whose
        coordinates give the spacing. A volume must be a DataArray. NaN marks pixels that are left out.
    method
        "default", or "paper" for the model of Bigot, Gadat and Loubes: 2-D splines, and no pose.
    align_on
        The channel that is matched, by number or name. Unset: the first, or the brightness of RGB.
    pose
        Limits of the pose: `search`, `max_angle`, `max_scale` and `mirror`, as in {"mirror": False}.
    **options
        Keys of the config's section `matching`. The usual ones are `transform` ("rigid", "similarity",
        "affine" or "deformable"), `metric` ("auto", "squares" or "local"), `stiffness`, which multiplies
        the one chosen from the data, and `detail`.

    Returns
    -------
    Registration
        With `warped`, `displacement`, `warp` and `distance`.

    Raises
    ------
    InputError
        If an image is too small or has no valid pixel, or an option is unknown.

    Examples
    --------
    >>> y, x = np.indices((48, 48))
    >>> fixed = np.exp(-((y - 24) ** 2 + (x - 24) ** 2) / 72)
    >>> moving = np.exp(-((y - 27) ** 2 + (x - 22) ** 2) / 72)
    >>> match = register(fixed, moving)
    >>> match.displacement[:, 24, 24].round()
    array([ 3., -2.], dtype=float32)
    >>> match.warp.apply_to_points([27, 22]).round()
    array([24., 24.])
    """
    if options or pose or align_on is not None:
        settings = _settings(method, options, pose=pose or {}, align_on=align_on)
    else:
        settings = _preset(method)
    matching = settings.matching
    stacks = [Stack(as_set(image), True, settings.align_on) for image in (fixed, moving)]
    target, source = (stack.read(slice(1)) for stack in stacks)
    if not matching.fit_intensity:
        span = min(stack.span[0] for stack in stacks), max(stack.span[1] for stack in stacks)
        target, source = (standardised(stack.grey(stack.raw(slice(1))), span) for stack in stacks)
    found = match_pair(target.images, source.images, common_spacings(*stacks), matching, settings.pose)

    matches = found.matches
    gain = float(matches.gain[0] * target.scale[0] / source.scale[0])
    return Registration(
        fixed=np.asarray(stacks[0].images[0]),
        moving=np.asarray(stacks[1].images[0]),
        warp=Warp(found.level.basis, matches.coefficients[0], pose=found.pose, image_shape=stacks[1].shape),
        gain=gain,
        offset=float(target.shift[0] + target.scale[0] * matches.offset[0] - gain * source.shift[0]),
        distance=float(matches.unexplained[0]) ** 0.5 if target.images.any() or source.images.any() else 0.0,
        criterion=float(matches.criterion[0]),
    )


def _settings(method: str, options: dict[str, Any], **others: Any) -> ImageSettings:
    options = PAIR | options if method == "default" else options
    return ImageSettings.parse({"method": method, "matching": options, **others})


@lru_cache
def _preset(method: str) -> ImageSettings:
    return _settings(method, {})
