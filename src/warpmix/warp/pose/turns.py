"""The group of similarities: its generators, and even grids of its rotations."""

from functools import lru_cache
from itertools import combinations

import numpy as np

from warpmix.warp.pose.similarity import homogeneous


@lru_cache
def generators(ndim: int, can_turn: bool, can_scale: bool) -> np.ndarray:
    """The velocities of the shifts, turns and scaling, as homogeneous matrices."""
    unit = np.eye(ndim + 1)
    found = [np.outer(unit[axis], unit[-1]) for axis in range(ndim)]
    if can_turn:
        found += [np.outer(b, a) - np.outer(a, b) for a, b in combinations(unit[:-1], 2)]
    if can_scale:
        found.append(np.diag(1 - unit[-1]))
    return np.array(found)


@lru_cache
def rotations(ndim: int, count: int) -> np.ndarray:
    """`count` rotations, spread evenly, as homogeneous matrices."""
    if ndim == 2:
        angles = 2 * np.pi * np.arange(count) / count
        cosine, sine = np.cos(angles), np.sin(angles)
        return homogeneous(np.moveaxis([[cosine, -sine], [sine, cosine]], -1, 0))
    # Unit quaternions on a double spiral, whose two periods (√2, and the root of ψ⁴ = ψ + 4) never meet.
    steps = np.arange(count) + 0.5
    first = np.sqrt(steps / count) * np.exp(2j * np.pi * steps / 2**0.5)
    second = np.sqrt(1 - steps / count) * np.exp(2j * np.pi * steps / 1.5337511687552043)
    axes = np.stack([first.imag, first.real, second.imag], axis=1)
    cross = np.cross(np.eye(3), axes[:, None])
    return homogeneous(np.eye(3) + 2 * second.real[:, None, None] * cross + 2 * cross @ cross)


def mirror(ndim: int) -> np.ndarray:
    """The reflection that reverses x."""
    return np.diag([1.0] * (ndim - 1) + [-1, 1])
