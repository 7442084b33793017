"""Label maps: their value between pixels, and the fusion of several by votes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

UNSEEN = -1
"""The label of a place that a map does not cover."""


class Fusion(NamedTuple):
    labels: np.ndarray
    agreement: np.ndarray
    """The share of the maps that cover a pixel which gave it its label; NaN if none covers it."""


def labels_at(labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The label of the pixel nearest to each of `points` (..., axis), or `UNSEEN` beyond the map.

    Interpolating each region would give smoother borders, but takes 15% from the volume of small ones.
    """
    framed = np.pad(labels.astype(np.int32, copy=False), 1, constant_values=UNSEEN)
    nearest = np.floor(np.moveaxis(points, -1, 0) + 1.5).astype(int)
    return framed.take(np.ravel_multi_index(tuple(nearest), framed.shape, "clip"))


def fuse(maps: Sequence[np.ndarray]) -> Fusion:
    """The commonest label at each pixel, among the maps that cover it; of equals, the earliest map's."""
    winner = np.zeros(maps[0].shape, np.int32)
    most = np.zeros(maps[0].shape, np.uint16)
    voters = np.zeros_like(most)
    for first, candidate in enumerate(maps):
        votes = np.zeros_like(most)
        for other in maps[first:]:  # An earlier map with this label has counted all of its votes.
            votes += other == candidate
        seen = candidate != UNSEEN
        np.copyto(winner, candidate, where=seen & (votes > most))
        np.maximum(most, votes * seen, out=most)
        voters += seen
    with np.errstate(invalid="ignore"):
        return Fusion(winner, np.divide(most, voters, dtype=np.float32))
