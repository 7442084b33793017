"""The poses of a set of images that has no reference."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
from numpy.typing import ArrayLike

from warpmix.settings.pose import PoseLimits
from warpmix.warp.pose.consensus import Consensus, mean_placement
from warpmix.warp.pose.evidence import TURNS, convincing, decide
from warpmix.warp.pose.features import Specimen
from warpmix.warp.pose.search import Search
from warpmix.warp.pose.similarity import index_to_space, limited

MEMBERS = 48
"""The first images, which make the consensus. The others are laid on it one by one, and not kept."""
PROBES = 4
SEEDS = 3
SAMPLE = 12
SUSPECT = 0.25
"""In a set that lies upright, the share of the images, those that fit worst, that are searched widely."""


def find_poses(images: Iterable[np.ndarray], limits: PoseLimits, spacing: ArrayLike = 1.0) -> np.ndarray:
    """doc"""
    images = iter(images)
    first = next(images)
    images = chain([first], images)
    if not limits.search:
        return np.array([np.eye(first.ndim + 1) for _ in images])
    specimens = (Specimen.of(image, spacing) for image in images)
    members = list(islice(specimens, MEMBERS))
    if len(members) == 1:
        return np.eye(first.ndim + 1)[None]

    consensus = _upright_consensus(members, limits)
    searches = list(_searches(consensus, members, limits))
    scores = np.array([search.upright.score for search in searches])
    poor = np.quantile(scores, SUSPECT)
    if _misses_poses(consensus, scores.argmax(), limits):
        consensus = _free_consensus(members, np.argsort(-scores), limits)
        searches = list(_searches(consensus, members, limits))
        poor = np.inf

    rivals = []
    frames = []
    others = (Search(consensus.reference_for(MEMBERS), specimen, limits) for specimen in specimens)
    for search in chain(searches, others):
        rivals.append(search.rivals(widely=search.upright.score <= poor))
        frames.append(search.moving.to_space)
    placements = np.array(frames) @ decide(rivals)
    template = mean_placement(placements)
    poses = [limited(pose, template[:-1, -1], limits) for pose in placements @ np.linalg.inv(template)]
    to_space = index_to_space(first.shape, spacing)
    return np.linalg.solve(to_space, poses @ to_space).round(9) + 0.0


def _searches(consensus: Consensus, specimens: list[Specimen], limits: PoseLimits) -> Iterator[Search]:
    return (Search(consensus.reference_for(i), specimen, limits) for i, specimen in enumerate(specimens))


def _upright_consensus(members: list[Specimen], limits: PoseLimits) -> Consensus:
    frames = np.array([member.to_space for member in members])
    as_given = Consensus(members, np.linalg.solve(frames, mean_placement(frames)))
    return Consensus(
        members, np.array([search.upright.pose for search in _searches(as_given, members, limits)])
    )


def _misses_poses(consensus: Consensus, typical: int, limits: PoseLimits) -> bool:
    """Whether any of the specimens least like the `typical` one fits it clearly better in another pose."""
    searches = [Search(consensus.specimens[typical], other, limits) for other in consensus.specimens]
    implied = consensus.poses @ np.linalg.inv(consensus.poses[typical])
    fits = [search.judge.fit(pose) for search, pose in zip(searches, implied, strict=True)]
    for index in np.argsort([fit.score for fit in fits])[:PROBES]:
        search = searches[index]
        holder = max(fits[index], search.climb(implied[index, None]), key=lambda fit: fit.score)
        if convincing(np.array([search.judge.evidence(search.best, holder)]), TURNS)[0]:
            return True
    return False


def _free_consensus(members: list[Specimen], order: np.ndarray, limits: PoseLimits) -> Consensus:
    sample = [members[i] for i in order[:: -(-len(members) // SAMPLE)]]
    trials = []
    for seed in sample[:SEEDS]:
        trials.append(
            Consensus(sample, np.array([Search(seed, other, limits).best.pose for other in sample]))
        )
    reference = max(trials, key=lambda trial: trial.coherence).reference_for(SAMPLE)
    consensus = Consensus(
        members, np.array([Search(reference, member, limits).best.pose for member in members])
    )
    return Consensus(members, decide([search.rivals() for search in _searches(consensus, members, limits)]))
