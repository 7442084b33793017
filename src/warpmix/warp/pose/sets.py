"""The poses of a set of images that has no reference."""

from collections.abc import Iterable
from itertools import chain, islice

import numpy as np
from numpy.typing import ArrayLike

from warpmix.settings.pose import PoseLimits
from warpmix.warp.pose.consensus import is_typical, mean_placement
from warpmix.warp.pose.decision import Bars
from warpmix.warp.pose.features import Specimen
from warpmix.warp.pose.reference import MEMBERS, reference_of
from warpmix.warp.pose.similarity import index_to_space, limited


def find_poses(images: Iterable[np.ndarray], limits: PoseLimits, spacing: ArrayLike = 1.0) -> np.ndarray:
    """The similarities, perhaps mirrored, that lay a set of images of one subject on each other.

    The template has the images' mean position and size, and the direction and hand of their majority.
    Time is linear in the number of images, and only thumbnails of the first few are kept.

    Parameters
    ----------
    images
        Grey images or volumes of one shape, ([z,] y, x), with NaN for no data. They are read once.
    limits
        Which poses are allowed.
    spacing
        The distance between pixels along each axis.

    Returns
    -------
    numpy.ndarray
        (image, d + 1, d + 1): the homogeneous matrices from indices of the template to those of each image.

    Examples
    --------
    >>> from warpmix.warp.pose.similarity import describe_pose
    >>> letter = np.zeros((64, 64))
    >>> letter[12:52, 20:26] = letter[12:18, 20:46] = letter[28:34, 20:38] = 1
    >>> poses = find_poses([letter, letter[:, ::-1], letter], PoseLimits())
    >>> describe_pose(poses).mirrored
    array([False,  True, False])
    """
    images = iter(images)
    first = list(islice(images, 2))
    shape = first[0].shape
    if not limits.search or len(first) == 1:
        return np.array([np.eye(len(shape) + 1) for _ in chain(first, images)])
    specimens = (Specimen.of(image, spacing) for image in chain(first, images))
    members = list(islice(specimens, MEMBERS))
    reference = reference_of(members, limits)
    rivals = list(reference.members)
    frames = [member.to_space for member in members]
    for specimen in specimens:
        rivals.append(reference.rivals_of(specimen))
        frames.append(specimen.to_space)

    bars = Bars.for_set(rivals, reference.is_upright)
    placements = np.array(frames) @ [bars.choose(image) for image in rivals]
    is_stray = ~is_typical([image.score for image in rivals])
    template = mean_placement(placements[~is_stray])
    placements[is_stray] = template
    poses = [limited(pose, template[:-1, -1], limits) for pose in placements @ np.linalg.inv(template)]
    to_space = index_to_space(shape, spacing)
    return np.linalg.solve(to_space, poses @ to_space).round(9) + 0.0  # An identity is exact, and has no -0.
