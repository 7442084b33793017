"""The poses of a set of images that has no reference."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
from numpy.typing import ArrayLike

from warpmix.settings.pose import PoseLimits
from warpmix.warp.pose.consensus import Consensus, is_typical, mean_placement
from warpmix.warp.pose.decision import CLEAR, decide
from warpmix.warp.pose.features import Specimen
from warpmix.warp.pose.search import Search, by_score
from warpmix.warp.pose.similarity import index_to_space, limited

MEMBERS = 48
"""The first images, which make the consensus. The others are laid on it one by one, and not kept."""
PROBES = 4
"""The pairs that are searched to tell whether a set lies upright."""
SUSPECT = 0.2
"""In a set that lies upright, the share of the images, those that fit worst, that are searched widely."""
SEEDS = 3
SAMPLE = 12
"""The specimens that are laid on each seed, to choose the seed on which they agree best."""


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
    placements, scores = _placements(specimens, limits)
    template = mean_placement(placements[is_typical(scores)])
    placements[~is_typical(scores)] = template
    poses = [limited(pose, template[:-1, -1], limits) for pose in placements @ np.linalg.inv(template)]
    to_space = index_to_space(shape, spacing)
    return np.linalg.solve(to_space, poses @ to_space).round(9) + 0.0  # An identity is exact, and has no -0.


def _placements(specimens: Iterator[Specimen], limits: PoseLimits) -> tuple[np.ndarray, list[float]]:
    """For each specimen, the similarity from common unit coordinates to its space; and how well it fits."""
    members = list(islice(specimens, MEMBERS))
    frames = np.array([member.to_space for member in members])
    consensus = Consensus(members, np.linalg.solve(frames, mean_placement(frames)))
    consensus = Consensus(members, [search.upright.pose for search in _searches(consensus, limits)])

    searches = _searches(consensus, limits)
    scores = np.array([search.upright.score for search in searches])
    poor = np.quantile(scores, SUSPECT)
    for search in searches:
        search.widely = search.upright.score <= poor
    is_upright = True
    is_hinted = any(search.rivals.z_turned > CLEAR for search in searches)
    if is_hinted or _pairs_hint_at_turns(consensus, scores.argmax(), limits):
        free = _free_consensus(members, np.argsort(-scores), limits)
        free_searches = _searches(free, limits)
        free_scores = np.array([search.best.score for search in free_searches])
        # Some gain comes of the freedom alone. It must exceed the difference between two specimens.
        gains = free_scores - scores
        is_upright = bool(gains.mean() <= 2**0.5 * min(gains.std(), free_scores.std()))
        consensus = consensus if is_upright else free
        searches = _searches(consensus, limits) if is_upright else free_searches
        poor = np.inf

    rivals = [search.rivals for search in searches]
    to_space = list(frames)
    for specimen in specimens:
        search = Search(consensus.mean, specimen, limits)
        search.widely = search.upright.score <= poor
        rivals.append(search.rivals)
        to_space.append(specimen.to_space)
    return np.array(to_space) @ decide(rivals, is_upright), [image.score for image in rivals]


def _searches(consensus: Consensus, limits: PoseLimits) -> list[Search]:
    return [Search(consensus.without(i), member, limits) for i, member in enumerate(consensus.members)]


def _pairs_hint_at_turns(consensus: Consensus, typical: int, limits: PoseLimits) -> bool:
    """Whether some members fit the `typical` one better in another pose than the consensus gives them.

    The consensus itself cannot tell: that of a half mirrored set is symmetric.
    """
    searches = [Search(consensus.members[typical], other, limits) for other in consensus.members]
    implied = consensus.poses @ np.linalg.inv(consensus.poses[typical])
    fits = [search.judge.fit(pose) for search, pose in zip(searches, implied, strict=True)]
    worse_half = np.argsort([fit.score for fit in fits])[: (len(fits) + 1) // 2]
    for index in worse_half[:: -(-len(worse_half) // PROBES)]:
        search = searches[index]
        holder = max(fits[index], search.climb(implied[index, None]), key=by_score)
        if search.judge.evidence(search.best, holder) > CLEAR:
            return True
    return False


def _free_consensus(members: list[Specimen], order: np.ndarray, limits: PoseLimits) -> Consensus:
    """The consensus of members that lie anyhow. `order` has the most typical first.

    Each first takes its best pose, however thin the evidence, so that a subject with a hand shows it.
    Then those for which the evidence is too thin go back.
    """
    sample = [members[i] for i in order[:: -(-len(members) // SAMPLE)]]
    trials = [_laid_on(seed, sample, limits) for seed in sample[:SEEDS]]
    consensus = _laid_on(max(trials, key=lambda trial: trial.coherence).mean, members, limits)
    consensus = Consensus(members, [search.best.pose for search in _searches(consensus, limits)])
    rivals = [search.rivals for search in _searches(consensus, limits)]
    return Consensus(members, decide(rivals, is_upright=False))


def _laid_on(reference: Specimen, members: list[Specimen], limits: PoseLimits) -> Consensus:
    return Consensus(members, [Search(reference, member, limits).best.pose for member in members])
