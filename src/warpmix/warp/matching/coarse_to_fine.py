"""Match many pairs of images, from coarse to fine."""

import numpy as np

from warpmix.parallel import map_threads
from warpmix.settings.images import Matching
from warpmix.warp.matching.levels import UNTUNED, Level, Matches, Tuning, levels_for
from warpmix.warp.matching.pyramid import halve

ONE_PAIR = np.zeros((1, 2), np.int64)
PIXELS_PER_TASK = 2**16
"""Enough work for a thread that handing it over costs little."""


def pyramid(images: np.ndarray, levels: list[Level], done: tuple[int, ...] = ()) -> list[np.ndarray]:
    """`images` (image, ...) at each of the `levels`, after the halvings that are already `done`."""
    reduced = []
    done = done or (0,) * (images.ndim - 1)
    for level in levels:
        images = halve(images, (wanted - had for wanted, had in zip(level.halvings, done, strict=True)))
        done = level.halvings
        reduced.append(images)
    return reduced


def no_warps(count: int, ndim: int) -> np.ndarray:
    """Starts at the identity, on any basis."""
    return np.zeros((count, ndim, *[0] * ndim), np.float32)


def joined(parts: list[Matches]) -> Matches:
    return Matches(*map(np.concatenate, zip(*parts, strict=True)))


def descend(
    levels: list[Level],
    fixed: list[np.ndarray],
    moving: list[np.ndarray],
    pairs: np.ndarray,
    starts: np.ndarray | None = None,
) -> Matches:
    """Match two pyramids from the coarsest of `levels` to the finest."""
    starts = no_warps(len(pairs), levels[0].basis.ndim) if starts is None else starts
    for number in reversed(range(len(levels))):
        matches = levels[number].match(fixed[number], moving[number], pairs, starts)
        starts = matches.coefficients
    return matches


def match_pairs(
    fixed: np.ndarray,
    moving: np.ndarray,
    pairs: np.ndarray,
    matching: Matching,
    spacing: tuple[float, ...] = (),
) -> Matches:
    """Warp `moving[j]` onto `fixed[i]` for each row (i, j) of `pairs`, as they lie.

    Both stacks are grey, (image, [z,] y, x), and may hold NaN. Intensities are used as they are, and should
    be of the order of 1. Nothing is chosen from the data: the metric `auto` is `squares`.
    """
    tuning = Tuning("local") if matching.metric == "local" else UNTUNED
    levels = levels_for(fixed.shape[1:], matching, spacing, tuning)
    targets = pyramid(fixed, levels)
    sources = pyramid(moving, levels)
    pairs = np.array(pairs, np.int64, order="C")
    step = max(1, PIXELS_PER_TASK // fixed[0].size)
    tasks = (pairs[start : start + step] for start in range(0, len(pairs), step))
    return joined(map_threads(lambda some: descend(levels, targets, sources, some), tasks))
