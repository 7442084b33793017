"""Thumbnails of specimens that lie anyhow, laid one way before they are compared."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from warpmix.parallel import map_threads
from warpmix.settings.pose import PoseLimits
from warpmix.warp.deformation.interpolation import resample
from warpmix.warp.learning.splits import classmate_pairs
from warpmix.warp.learning.thumbnails import fill_gaps
from warpmix.warp.learning.views import ground_of
from warpmix.warp.pose.decision import CLEAR, Bars
from warpmix.warp.pose.features import Specimen
from warpmix.warp.pose.reference import IN_FULL, MEMBERS, Reference, reference_of
from warpmix.warp.pose.search import Search
from warpmix.warp.pose.similarity import homogeneous, index_to_space, nearest_orthogonal, size_of

PROBES = 16
"""The pairs of classmates that tell whether pose is worth removing."""
TURNED_SHARE = 0.25
"""Of those pairs. Upright digits stay under a tenth, and specimens at any angle reach about a half."""


class Group(NamedTuple):
    reference: Reference
    turn: np.ndarray
    """From the common unit coordinates to the reference's."""


@dataclass(frozen=True)
class Orientation:
    """A reference for each group of images. A thumbnail is laid on the one that it fits best."""

    groups: list[Group]
    bars: Bars
    keeps_size: bool

    @classmethod
    def learn(
        cls, images: np.ndarray, groups: np.ndarray, limits: PoseLimits, keeps_size: bool = False
    ) -> Self:
        """From the first thumbnails of each group; `groups` numbers them from 0."""

        def reference(group: int) -> Reference:
            members = images[np.flatnonzero(groups == group)[:MEMBERS], 0]
            return reference_of([Specimen.of(image, 1.0) for image in members], limits)

        references = map_threads(reference, range(groups.max() + 1))
        members = [member for reference in references for member in reference.members]
        bars = Bars.for_set(members, all(reference.is_upright for reference in references))
        if len(references) > 1:
            # Each group's own majority is no direction to keep, and the hand may be what tells groups apart.
            has_both_hands = any(member.z_mirrored > bars.mirrored for member in members)
            limits = limits.model_copy(update={"mirror": has_both_hands})
            references = [reference._replace(limits=limits, usual_scores=IN_FULL) for reference in references]
            bars = Bars(moved=-np.inf, turned=-np.inf, mirrored=0.0)
        return cls(_laid_alike(references), bars, keeps_size)

    @property
    def is_upright(self) -> bool:
        return all(group.reference.is_upright for group in self.groups)

    def apply(self, images: np.ndarray) -> np.ndarray:
        """The thumbnails in the common frame, on their own ground: a missing corner would show the angle."""
        return np.stack(map_threads(self._laid, images))

    def _laid(self, image: np.ndarray) -> np.ndarray:
        specimen = Specimen.of(image[0], 1.0)
        fits = [(group.reference.rivals_of(specimen), group.turn) for group in self.groups]
        rivals, turn = max(fits, key=lambda fit: fit[0].score)
        frame = self.groups[0].reference.mean.to_space
        placement = specimen.to_space @ self.bars.choose(rivals) @ turn
        if self.keeps_size:
            placement[:-1, :-1] *= size_of(frame[:-1, :-1]) / size_of(placement[:-1, :-1])
        to_space = index_to_space(image.shape[1:], 1.0)
        pose = np.linalg.solve(to_space, placement @ np.linalg.solve(frame, to_space))
        laid = resample(image, pose.round(9), image.shape[1:])
        is_outside = resample(np.zeros_like(image[:1]), pose.round(9), image.shape[1:], fill=1.0) > 0
        return np.where(is_outside, ground_of(fill_gaps(image[None].copy())[0]), laid)


def classmates_lie_anyhow(images: np.ndarray, classes: np.ndarray, limits: PoseLimits, seed: int) -> bool:
    """Whether many pairs of thumbnails of one class fit clearly better when one is turned or mirrored."""
    pairs = classmate_pairs(classes, np.random.default_rng(seed))[:PROBES]
    if not limits.search or not len(pairs):
        return False

    def is_turned(pair: np.ndarray) -> bool:
        first, second = (Specimen.of(image, 1.0) for image in images[pair, 0])
        return Search(first, second, limits, lost=0).rivals.z_turned > CLEAR

    return sum(map_threads(is_turned, pairs)) >= TURNED_SHARE * len(pairs)


def _laid_alike(references: list[Reference]) -> list[Group]:
    """Turn each reference as the earlier one that it is most like, so that confusing them does no harm."""
    groups = [Group(references[0], np.eye(references[0].mean.ndim + 1))]
    for reference in references[1:]:
        fits = [(Search(g.reference.mean, reference.mean, reference.limits).best, g.turn) for g in groups]
        best, turn = max(fits, key=lambda fit: fit[0].score)
        groups.append(Group(reference, homogeneous(nearest_orthogonal(best.pose[:-1, :-1])) @ turn))
    return groups
