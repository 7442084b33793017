"""The pose of one image relative to another."""

import numpy as np
from numpy.typing import ArrayLike

from warpmix.settings.pose import PoseLimits
from warpmix.warp.pose.crops import windows_like
from warpmix.warp.pose.decision import Bars
from warpmix.warp.pose.features import Specimen
from warpmix.warp.pose.search import LOST, Search
from warpmix.warp.pose.similarity import homogeneous, index_to_space, limited

SAME_SPECIMEN = 0.9
"""Only images that fit this well can share the fine detail that a nearer look would show."""


def find_pose(
    fixed: np.ndarray,
    moving: np.ndarray,
    limits: PoseLimits,
    spacing: ArrayLike = 1.0,
    moving_spacing: ArrayLike | None = None,
) -> np.ndarray:
    """The similarity, perhaps mirrored, that lays the subject of `moving` on that of `fixed`.

    The images are left as they lie, middle on middle, unless another pose fits significantly better.

    Parameters
    ----------
    fixed, moving
        Grey images or volumes, ([z,] y, x), with NaN for no data. Shapes and contrasts may differ.
    limits
        Which poses are allowed.
    spacing
        The distance between the pixels of `fixed` along each axis.
    moving_spacing
        That of `moving`, if it differs.

    Returns
    -------
    numpy.ndarray
        The homogeneous matrix (d + 1, d + 1) from indices of `fixed` to indices of `moving`.

    Examples
    --------
    >>> from warpmix.warp.pose.similarity import describe_pose
    >>> letter = np.zeros((64, 64))
    >>> letter[12:52, 20:26] = letter[12:18, 20:46] = letter[28:34, 20:38] = 1
    >>> pose = find_pose(letter, np.rot90(letter), PoseLimits())
    >>> print(describe_pose(pose).angle.round())
    90.0
    """
    moving_spacing = spacing if moving_spacing is None else moving_spacing
    fixed_to_space = index_to_space(fixed.shape, spacing)
    moving_to_index = np.linalg.inv(index_to_space(moving.shape, moving_spacing))
    if not limits.search:
        return moving_to_index @ fixed_to_space
    first = Specimen.of(fixed, spacing)
    second = Specimen.of(moving, moving_spacing)
    search = Search(first, second, limits)
    if search.best.score < LOST:
        crops = {
            score: (first, w) for score, w in windows_like(first, second, moving, moving_spacing, limits)
        }
        crops |= {score: (w, second) for score, w in windows_like(second, first, fixed, spacing, limits)}
        search = Search(*crops[max(crops)], limits) if crops else search
    rivals = search.rivals
    bars = Bars.for_set([rivals])
    if rivals.score > SAME_SPECIMEN and 1 < rivals.z_mirrored <= bars.mirrored:
        z = _hand_from_nearer(search, fixed, spacing, moving, moving_spacing)
        rivals = rivals._replace(z_mirrored=z)
    found = bars.choose(rivals)
    if np.array_equal(found, search.as_given):
        return moving_to_index @ fixed_to_space
    pose = search.moving.to_space @ found @ np.linalg.inv(search.fixed.to_space)
    return moving_to_index @ limited(pose, search.fixed.to_space[:-1, -1], limits) @ fixed_to_space


def _hand_from_nearer(
    search: Search, fixed: np.ndarray, spacing: ArrayLike, moving: np.ndarray, moving_spacing: ArrayLike
) -> float:
    """The evidence for the mirrored pose in the middle half of the subject, at twice the resolution.

    Two pictures of one nearly symmetric specimen, such as a brain, tell the hands apart by finer detail.
    """
    halve = homogeneous(np.eye(search.ndim) / 2)
    placements = [search.moving.to_space @ fit.pose @ halve for fit in search.by_hand]
    nearer = Search(
        Specimen.of_window(fixed, spacing, search.fixed.to_space @ halve),
        Specimen.of_window(moving, moving_spacing, placements[1]),
        search.limits,
    )
    starts = np.linalg.solve(nearer.moving.to_space, placements)
    proper, mirrored = (nearer.climb(start[None], first_level=1) for start in starts)
    return nearer.judge.evidence_beyond_shape(mirrored, proper)
