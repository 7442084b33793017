"""What a set of specimens shows of how its subject lies, and a reference on which to lay any other."""

from functools import partial
from typing import NamedTuple

import numpy as np

from warpmix.settings.pose import PoseLimits
from warpmix.warp.pose.consensus import Consensus, mean_placement
from warpmix.warp.pose.decision import CLEAR, Bars, Rivals
from warpmix.warp.pose.features import Specimen
from warpmix.warp.pose.search import Effort, Search, by_score

MEMBERS = 48
"""Enough specimens to make a reference."""
SHARP = 0.8
"""A mean of the images as they lie that fits most of them this well needs no second round."""
PROBES = 3
"""The pairs that are searched to tell whether a set lies upright."""
SUSPECT = 0.15
"""In a set that lies upright, the share of the images, those that fit worst, that are searched in full."""
DOUBTFUL = 0.5
"""The share that is tried with reversed axes. An image that fits better than most lies as most do."""
IN_FULL = np.zeros(0)
"""In place of the usual scores: every specimen is searched in full."""
LOST = 0.3
"""Lower than for a pair, since a member that is missed on one seed has more chances on the consensus."""
SEEDS = 3
SAMPLE = 12
"""The specimens that are laid on each seed, to choose the seed on which they agree best."""


_search = partial(Search, lost=LOST)


class Reference(NamedTuple):
    """The mean features of a set under its poses."""

    mean: Specimen
    limits: PoseLimits
    is_upright: bool
    """False if the set as a whole fits far better when it is turned or mirrored."""
    usual_scores: np.ndarray
    """The members' upright scores, or `IN_FULL`."""
    members: list[Rivals]
    """The poses of the specimens that made it."""

    def rivals_of(self, specimen: Specimen) -> Rivals:
        return _as_needed(_search(self.mean, specimen, self.limits, Effort.NONE), self.usual_scores)


def reference_of(members: list[Specimen], limits: PoseLimits) -> Reference:
    """Lay `members` on each other upright; and again at any angle, if anything hints that they lie so."""
    if len(members) == 1:
        return Reference(members[0], limits, True, IN_FULL, [Search(members[0], members[0], limits).rivals])
    frames = np.array([member.to_space for member in members])
    consensus = Consensus(members, np.linalg.solve(frames, mean_placement(frames)))
    for is_last in (False, True):
        searches = _searches(consensus, limits, Effort.NONE)
        scores = np.array([search.upright.score for search in searches])
        if is_last or np.median(scores) > SHARP:
            break
        consensus = Consensus(members, [search.upright.pose for search in searches])
    upright = np.array([search.upright.pose for search in searches])
    rivals = [_as_needed(search, scores) for search in searches]
    is_hinted = any(member.z_turned > CLEAR for member in rivals)
    if not is_hinted and not _pairs_hint_at_turns(members, upright, int(scores.argmax()), limits):
        return Reference(consensus.mean, limits, True, scores, rivals)

    free = _free_consensus(members, np.argsort(-scores), limits)
    free_rivals = _rivals(free, limits)
    searches = _searches(consensus, limits)
    free_scores = np.array([member.score for member in free_rivals])
    # Some gain comes of the freedom alone. It must exceed the usual difference between two specimens.
    gains = free_scores - [search.upright.score for search in searches]
    if gains.mean() > 2**0.5 * min(gains.std(), free_scores.std()):
        return Reference(free.mean, limits, False, IN_FULL, free_rivals)
    return Reference(consensus.mean, limits, True, scores, [search.rivals for search in searches])


def _as_needed(search: Search, usual_scores: np.ndarray) -> Rivals:
    """Finish a search with the more effort, the worse its specimen fits upright beside the others."""
    rank = np.mean(usual_scores < search.upright.score) if len(usual_scores) else 0
    if rank < SUSPECT:
        return _search(search.fixed, search.moving, search.limits).rivals
    search.effort = Effort.AXES if rank < DOUBTFUL else Effort.NONE
    return search.rivals


def _searches(consensus: Consensus, limits: PoseLimits, effort: Effort = Effort.ALL) -> list[Search]:
    members = enumerate(consensus.members)
    return [_search(consensus.without(i), member, limits, effort) for i, member in members]


def _rivals(consensus: Consensus, limits: PoseLimits) -> list[Rivals]:
    return [search.rivals for search in _searches(consensus, limits)]


def _pairs_hint_at_turns(
    members: list[Specimen], poses: np.ndarray, typical: int, limits: PoseLimits
) -> bool:
    """Whether some members fit the `typical` one better in another pose than their `poses` imply.

    A consensus cannot tell: that of a half mirrored set is symmetric.
    """
    searches = [_search(members[typical], other, limits) for other in members]
    implied = poses @ np.linalg.inv(poses[typical])
    fits = [search.judge.fit(pose) for search, pose in zip(searches, implied, strict=True)]
    worse_half = np.argsort([fit.score for fit in fits])[: (len(fits) + 1) // 2]
    for index in worse_half[:: -(-len(worse_half) // PROBES)]:
        search = searches[index]
        holder = max(fits[index], search.climb(implied[index, None], first_level=1), key=by_score)
        if search.judge.evidence_beyond_shape(search.best, holder) > CLEAR:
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
    rivals = _rivals(consensus, limits)
    bars = Bars.for_set(rivals, is_upright=False)
    return Consensus(members, [bars.choose(member) for member in rivals])


def _laid_on(reference: Specimen, members: list[Specimen], limits: PoseLimits) -> Consensus:
    return Consensus(members, [_search(reference, member, limits).best.pose for member in members])
