"""The group of similarities: its generators, and even grids of its rotations."""

from functools import lru_cache
from itertools import combinations, product

import numpy as np

from warpmix.warp.pose.similarity import angle_of, homogeneous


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


@lru_cache
def turns_within(ndim: int, count: int, max_angle: float, mirrored: bool) -> np.ndarray:
    """The identity, the half turns about the axes and `count` even rotations, if within `max_angle`.

    If `mirrored`, x is reversed before each.
    """
    flips = [np.diag([*signs, 1.0]) for signs in product((1, -1), repeat=ndim) if np.prod(signs) > 0]
    turns = np.concatenate([flips, rotations(ndim, count)])
    turns = turns[np.sort(np.unique(turns.round(6) + 0.0, axis=0, return_index=True)[1])]
    turns = turns[angle_of(turns[:, :-1, :-1]) <= max_angle]
    turns[..., -2] *= -1 if mirrored else 1
    return turns
