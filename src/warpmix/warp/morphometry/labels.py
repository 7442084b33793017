"""Label maps: their value between pixels, and the fusion of several by votes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel

UNSEEN = -1
"""The label of a place that a map does not cover."""


class Fusion(NamedTuple):
    labels: np.ndarray
    agreement: np.ndarray
    """The share of the maps that cover a pixel which gave it its label; NaN if none covers it."""


def labels_at(labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The label at each of `points` (..., axis), or `UNSEEN` beyond the map.

    The pixels around a point vote with the weights of linear interpolation. Unlike the nearest pixel, this
    keeps a border smooth when a map is enlarged.
    """
    flat = np.ascontiguousarray(points, float).reshape(-1, labels.ndim)
    voters = np.ascontiguousarray(labels, np.int32).ravel()
    return _weighted_votes(voters, np.array(labels.shape), flat).reshape(points.shape[:-1])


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


@kernel
def _weighted_votes(labels: np.ndarray, shape: np.ndarray, points: np.ndarray) -> np.ndarray:
    result = np.full(len(points), UNSEEN, np.int32)
    corners = np.empty(2 ** len(shape), np.int64)
    weights = np.empty(len(corners))
    for i in range(len(points)):
        corners[0] = 0
        weights[0] = 1.0
        count = 1
        for axis in range(len(shape)):
            last = shape[axis] - 1
            if not -0.5 <= points[i, axis] <= last + 0.5:
                break
            position = min(max(points[i, axis], 0.0), last)
            low = int(position)
            for k in range(count):
                corners[count + k] = corners[k] * shape[axis] + min(low + 1, last)
                corners[k] = corners[k] * shape[axis] + low
                weights[count + k] = weights[k] * (position - low)
                weights[k] -= weights[count + k]
            count *= 2
        else:
            most = 0.0
            for candidate in range(count):
                votes = 0.0
                for k in range(count):
                    votes += weights[k] * (labels[corners[k]] == labels[corners[candidate]])
                if votes > most:
                    most = votes
                    result[i] = labels[corners[candidate]]
                if most > 0.5:
                    break
    return result
