"""One image that shows only a small part of the other: a crop, or a higher magnification."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from warpmix.settings.pose import PoseLimits
from warpmix.warp.pose.features import Specimen
from warpmix.warp.pose.search import LOST, SIZE_STEP, Search
from warpmix.warp.pose.shifts import best_shifts
from warpmix.warp.pose.similarity import homogeneous, size_of, turns_within
from warpmix.warp.pose.thumbnails import SIDES

ZOOMS = SIZE_STEP ** np.arange(3, 8)
"""How many times wider than the part the whole may be: from 1.7, where the plain search ends, to 3.6."""
TURNS = 24
"""Under which all shifts are tried: a part of 10 pixels' radius is then at most 1.3 pixels off."""
FOUND = 1.5 * LOST
"""The least score of a window. It is the best of so many that chance reaches higher than for a frame."""


def windows_like(
    part: Specimen, whole: Specimen, image: np.ndarray, spacing: ArrayLike, limits: PoseLimits
) -> Iterator[tuple[float, Specimen]]:
    """The windows of `image`, whose specimen is `whole`, that show all of `part`, with their scores.

    For a volume, only the part's own size and direction are tried.
    """
    ndim = whole.ndim
    sides = SIDES[ndim]
    own_zoom = size_of(whole.to_space[:-1, :-1]) / size_of(part.to_space[:-1, :-1])
    zooms = [own_zoom] if own_zoom > SIZE_STEP else []
    turns = np.eye(ndim + 1)[None]
    if ndim == 2 and max(image.shape) >= sides[-1]:
        zooms += [zoom for zoom in ZOOMS if max(zoom / own_zoom, own_zoom / zoom) <= limits.max_scale]
        hands = [False, True] if limits.mirror else [False]
        turns = np.concatenate([turns_within(ndim, TURNS, limits.max_angle, hand) for hand in hands])
    for zoom in zooms:
        level = 1 if ndim == 2 and sides[1] / zoom > sides[0] else 2
        poses, scores = best_shifts(whole, part, homogeneous(zoom * np.eye(ndim)) @ turns, level)
        placement = whole.to_space @ np.linalg.inv(poses[scores.argmax()])
        window = Specimen.of_window(image, spacing, placement)
        score = Search(part, window, limits).climb(np.linalg.solve(window.to_space, placement)[None]).score
        if score > FOUND:
            yield score, window
