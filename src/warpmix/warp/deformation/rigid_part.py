"""The part of a velocity that belongs to a pose: its shift, turn and scaling, or all that is affine."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.grids import (
    HALF,
    Tables,
    flat,
    grid_of,
    local_products,
    single,
    tables,
    transform,
)
from warpmix.warp.deformation.interpolation import posed
from warpmix.warp.pose.similarity import generators, index_to_space


class Freedom(NamedTuple):
    """What a pose may do besides shifting."""

    turn: bool
    scale: bool
    shear: bool


class Split(NamedTuple):
    """The flow of v is, to second order, a pose composed with the flow of the rest."""

    poses: np.ndarray
    """As matrices on indices."""
    rest: np.ndarray


def split_off_poses(basis: Basis, coefficients: np.ndarray, steep: np.ndarray, freedom: Freedom) -> Split:
    """Fit each velocity (n, d, ...) by least squares, under the weights `steep`.

    Those are the template's squared slopes: elsewhere a velocity is only a guess.
    """
    from scipy.linalg import expm

    grid = grid_of(basis)
    motions = _generators(basis.ndim, freedom)
    moves = _as_coefficients(basis, motions)
    ones = np.ones(steep.size, np.float32)
    weights = local_products(np.empty((0, steep.size), np.float32), ones, single(steep).ravel(), grid.lattice)
    weights = weights / (weights.mean() or 1) + np.float32(1e-3)  # A blank image weighs all places alike.
    fields = (transform(flat(move), grid.to_nodes) for move in moves)
    duals = np.array([transform(weights * field, grid.from_nodes).ravel() for field in fields], float)
    amounts = np.linalg.solve(duals @ flat(moves).T, duals @ flat(coefficients).T).T
    to_space = index_to_space(basis.shape, basis.spacing)
    logarithms = np.linalg.inv(to_space) @ np.tensordot(amounts, motions, 1) @ to_space
    rest = single(coefficients - np.tensordot(amounts, moves, 1))
    for velocity, logarithm in zip(rest, single(logarithms), strict=True):
        velocity -= _half_bracket(basis, logarithm, velocity)
    return Split(expm(logarithms), rest)


def _half_bracket(basis: Basis, logarithm: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """½ (Ds·r - Dr·s), for the velocity s of a pose with this `logarithm`, and r of `coefficients`.

    By Baker, Campbell and Hausdorff, the flows of s and r compose to that of s + r and this term.
    """
    grid = grid_of(basis)
    steps = grid.lattice.spacing[:, None]
    unit = single(basis.unit)[:, None]
    rest = unit * transform(flat(coefficients), grid.to_nodes)
    rigid = posed(logarithm, _node_positions(basis)) / steps
    bracket = logarithm[:-1, :-1] @ rest
    for axis, slopes in enumerate(_differences(basis)):
        bracket -= transform(flat(coefficients), slopes) * (unit * rigid[axis])
    return transform(bracket / (2 * unit), _least_squares(basis)).reshape(coefficients.shape)


@lru_cache(maxsize=8)
def _node_positions(basis: Basis) -> np.ndarray:
    """As indices of pixels: (d, node)."""
    return flat(np.indices(basis.nodes)) * grid_of(basis).lattice.spacing[:, None] - HALF


def _at_nodes(basis: Basis) -> list[np.ndarray]:
    return [basis.functions(axis, np.linspace(0, 1, count)) for axis, count in enumerate(basis.nodes)]


@lru_cache(maxsize=8)
def _differences(basis: Basis) -> list[Tables]:
    """For each axis, from coefficients to their field's change from node to node."""
    functions = list(enumerate(_at_nodes(basis)))
    return [
        tables(np.gradient(table, axis=0) if other == axis else table for other, table in functions)
        for axis in range(basis.ndim)
    ]


@lru_cache(maxsize=8)
def _least_squares(basis: Basis) -> Tables:
    """From a field on the nodes to its coefficients."""
    return tables(map(np.linalg.pinv, _at_nodes(basis)))


def _generators(ndim: int, freedom: Freedom) -> np.ndarray:
    """Homogeneous matrices G, whose velocities x ↦ Gx span the poses that are free."""
    if not freedom.shear:
        return generators(ndim, freedom.turn, freedom.scale)
    linear = [np.outer(row, column) for row, column in product(np.eye(ndim + 1)[:-1], repeat=2)]
    return np.concatenate([generators(ndim, can_turn=False, can_scale=False), linear])


def _as_coefficients(basis: Basis, generators: np.ndarray) -> np.ndarray:
    """The first beam mode is 1, and the second is -√12 x / length, with x from the middle."""
    extent = np.multiply(basis.shape, basis.spacing)
    coefficients = np.zeros((len(generators), basis.ndim, *basis.size))
    coefficients.reshape(len(generators), basis.ndim, -1)[..., 0] = generators[:, :-1, -1]
    for axis, slope in enumerate(np.eye(basis.ndim, dtype=int)):
        coefficients[(..., *slope)] = -generators[:, :-1, axis] * extent[axis] / np.sqrt(12)
    return coefficients / (basis.unit[0] * basis.spacing[0])
