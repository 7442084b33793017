"""Which pose is taken: the plainest, unless the evidence for another beats the prior odds."""

from typing import NamedTuple, Self

import numpy as np


class Departure(NamedTuple):
    """One way in which an image may depart from a plainer pose."""

    expected: float
    """How many images of a set, or of one pair, are expected to depart so before any is seen."""
    chances: int
    """How many separate poses of this kind might fit well by luck."""
    variance: float
    """Of z by chance. Over 1, as a symmetric subject partly variance a block's evidence in its image."""

    def bar(self, z: np.ndarray) -> float:
        """The z at which the likelihood ratio, exp(z² / 2 `variance`), meets the odds `chances` (1 - π) / π.

        π is the share of the images that depart. It is counted up from none, so that the bar falls
        only as far as images have cleared it.
        """
        found = 0
        while True:
            odds = self.chances * (len(z) - found) / (found + self.expected)
            bar = float(np.sqrt(2 * self.variance * np.log(max(odds, 1))))
            if np.sum(z > bar) == found:
                return bar
            found = int(np.sum(z > bar))


MOVED = Departure(expected=0.1, chances=1, variance=1)
TURNED = Departure(expected=0.05, chances=4, variance=1.5)
MIRRORED = Departure(expected=0.005, chances=1, variance=1.5)
UPRIGHT = 180 / TURNED.chances
"""A pose within this many degrees has only moved."""
CLEAR = 3.0
"""A z that a symmetric subject seldom reaches: 2.5 standard deviations."""


class Rivals(NamedTuple):
    """The best pose of each kind for one image, and the evidence for each over the plainer kinds."""

    as_given: np.ndarray
    upright: np.ndarray
    turned: np.ndarray
    mirrored: np.ndarray
    score: float
    z_moved: float
    z_turned: float
    z_mirrored: float


class Bars(NamedTuple):
    """The z that each departure must exceed."""

    moved: float
    turned: float
    mirrored: float

    @classmethod
    def for_set(cls, images: list[Rivals], is_upright: bool = True) -> Self:
        """If the set as a whole is known not to lie upright, turns are expected.

        So are reflections then, if most images tell one hand from the other.
        """
        z_mirrored = np.array([image.z_mirrored for image in images])
        has_hand = np.median(np.abs(z_mirrored)) > CLEAR
        turned = TURNED if is_upright else TURNED._replace(expected=len(images))
        mirrored = MIRRORED if is_upright or not has_hand else MIRRORED._replace(expected=1)
        return cls(
            moved=MOVED.bar(np.array([image.z_moved for image in images])),
            turned=turned.bar(np.array([image.z_turned for image in images])),
            mirrored=mirrored.bar(z_mirrored),
        )

    def choose(self, image: Rivals) -> np.ndarray:
        """The plainest pose that the evidence leaves standing."""
        if image.z_mirrored > self.mirrored:
            return image.mirrored
        if image.z_turned > self.turned:
            return image.turned
        return image.upright if image.z_moved > self.moved else image.as_given
