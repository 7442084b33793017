"""Images laid on the grid of a template or fixed image, by their poses."""

import numpy as np

from warpmix.settings.images import Matching
from warpmix.settings.pose import PoseLimits
from warpmix.warp.deformation.basis import LEAST_PIXELS
from warpmix.warp.deformation.interpolation import is_identity, resample
from warpmix.warp.deformation.rigid_part import Freedom
from warpmix.warp.matching.coarse_to_fine import pyramid
from warpmix.warp.matching.levels import Level
from warpmix.warp.matching.pyramid import halve
from warpmix.warp.pose.similarity import homogeneous

NEARLY = 0.25
"""An image is halved before it is sampled at 2^(1 - NEARLY) = 1.7 pixels or more to a step."""
SLIGHT_TURN = 0.3
SLIGHT_SHIFT = 0.1
"""In radians and image sides: about a pixel at the coarsest level of the pyramid, which finds such moves."""


def shifts_of(poses: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """How far each of `poses` (n, d + 1, d + 1) moves the centre of a grid of `shape`, in image sides."""
    moves = (poses - np.eye(len(shape) + 1))[:, :-1]
    return np.abs(moves @ np.append(np.divide(shape, 2), 1) / shape).max(1)


def reach_of(poses: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """How far each of `poses` moves a grid of `shape`, in slight turns or shifts."""
    turns = np.abs(poses[:, :-1, :-1] - np.eye(len(shape))).max((1, 2))
    return np.maximum(turns / SLIGHT_TURN, shifts_of(poses, shape) / SLIGHT_SHIFT)


def are_slight(poses: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Whether all `poses` are so near the identity that the pyramid finds them."""
    return bool(reach_of(poses, shape).max() < 1)


def posed_pyramid(images: np.ndarray, poses: np.ndarray, levels: list[Level]) -> list[np.ndarray]:
    """Grey `images` at each of `levels`, each under its pose; NaN where it does not reach."""
    if images.shape[1:] == levels[0].basis.shape and all(map(is_identity, poses)):
        return pyramid(images, levels)
    finest = np.array([_on_level(image, pose, levels[0]) for image, pose in zip(images, poses, strict=True)])
    return pyramid(finest, levels, levels[0].halvings)


def within(limits: PoseLimits, matching: Matching) -> PoseLimits:
    """The limits of the search, which must not scale if the transform is rigid."""
    return limits.model_copy(update={"max_scale": 1.0}) if matching.transform == "rigid" else limits


def freedom_of(limits: PoseLimits, matching: Matching) -> Freedom:
    """What of a flow belongs to the pose."""
    limits = within(limits, matching)
    return Freedom(limits.max_angle > 0, limits.max_scale > 1, matching.transform == "affine")


def _on_level(image: np.ndarray, pose: np.ndarray, level: Level) -> np.ndarray:
    to_image = pose @ _from_halved(np.array(level.halvings))
    steps = np.linalg.norm(to_image[:-1, :-1], axis=1)
    times = (
        np.minimum(np.log2(steps) + NEARLY, np.log2(np.divide(image.shape, LEAST_PIXELS))).clip(0).astype(int)
    )
    to_halved = np.linalg.solve(_from_halved(times), to_image)
    return resample(halve(image[None], times), to_halved, level.shape)[0]


def _from_halved(times: np.ndarray) -> np.ndarray:
    """From the indices of an image that was halved so many `times` along each axis, to its own."""
    return homogeneous(np.diag(2.0**times), (2.0**times - 1) / 2)
