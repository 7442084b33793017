"""The criterion (5.1) of one pair: Σ w (target - moving∘Φ)² + λ₁ aᵀΓa, and its gradient."""

from typing import NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.flow import LEAST_JACOBIAN, SQUARINGS, Flow, least_jacobians, pull_back
from warpmix.warp.deformation.grids import (
    Grid,
    Lattice,
    Shape,
    along_rows,
    enlarge,
    local_products,
    pair,
    to_positions,
    transform,
)
from warpmix.warp.deformation.interpolation import corner_offset, is_inside, linear_with_slopes

BRAKE = np.float32(30)
"""The stiffness that a fold adds at its cell, over the average: enough to nearly stop those nodes."""


class Penalty(NamedTuple):
    """Γ, as `Basis.penalty` gives it, and 1 for the coefficients that are used."""

    diagonal: np.ndarray
    coupling: np.ndarray
    used: np.ndarray


class Sample(NamedTuple):
    warped: np.ndarray
    """The moving image and its derivatives at Φ: (1 + d, pixel)."""
    inside: np.ndarray
    """Whether Φ lands within the moving image."""


class Loads(NamedTuple):
    """The data term to second order."""

    force: np.ndarray
    """Minus half its gradient (5.3): (d, function)."""
    stiffness: np.ndarray
    """Half its Gauss-Newton matrix, at the velocity's nodes: (d, d, node)."""


@kernel
def penalise(coefficients: np.ndarray, penalty: Penalty) -> np.ndarray:
    """Γa."""
    if penalty.coupling.size:
        result = along_rows(coefficients, penalty.coupling)
    else:
        result = np.zeros(coefficients.shape, np.float32)
    for a in range(len(result)):
        for k in range(len(penalty.diagonal)):
            result[a, k] += penalty.diagonal[k] * coefficients[a, k]
    return result


@kernel
def sample(moving: np.ndarray, moved: np.ndarray, lattice: Lattice) -> Sample:
    """`moving` (1, pixel) under the flow that has `moved` the nodes."""
    positions = enlarge(moved, lattice)
    to_positions(positions, lattice.pixels, lattice.spacing)
    warped = linear_with_slopes(moving, lattice.pixels, positions)[0]
    return Sample(warped, is_inside(positions, lattice.pixels))


@kernel
def brake_folds(moved: np.ndarray, nodes: Shape, brakes: np.ndarray) -> bool:
    """Whether any cell folds. The corners of those that do are marked in `brakes`."""
    least = least_jacobians(moved, nodes)
    folds = False
    for i in range(len(least)):
        if not least[i] >= LEAST_JACOBIAN:
            folds = True
            for corner in range(1 << len(nodes)):
                brakes[np.uint64(i) + corner_offset(corner, nodes)] = True
    return folds


@kernel
def linearise(
    target: np.ndarray, warped: np.ndarray, weights: np.ndarray, path: Flow, grid: Grid, brakes: np.ndarray
) -> Loads:
    """Gather the pixels' forces and stiffness on the nodes, and carry them back through the flow.

    Nodes with `brakes` are made stiff, so that one tight spot does not shorten every later step.
    """
    lattice = grid.lattice
    ndim = len(lattice.nodes)
    residual = np.empty(len(target), np.float32)
    for i in range(len(target)):
        residual[i] = target[i] - warped[0, i]
    loads = local_products(warped[1:], residual, weights, lattice)
    size = loads.shape[1]
    for b in range(ndim + 1):  # From pixels to node spacings.
        for a in range(min(b + 1, ndim)):
            factor = lattice.spacing[a] * (lattice.spacing[b] if b < ndim else np.float32(1))
            for i in range(size):
                loads[pair(a, b), i] *= factor
    for a in range(ndim):
        diagonal = loads[pair(a, a)]
        total = np.float32(0)
        for i in range(size):
            total += diagonal[i]
        for i in range(size):
            diagonal[i] += BRAKE * total / np.float32(size) if brakes[i] else np.float32(0)
    loads = pull_back(loads, path, lattice.nodes)
    force = np.empty((ndim, size), np.float32)
    stiffness = np.empty((ndim, ndim, size), np.float32)
    for a in range(ndim):
        factor = grid.unit[a] / np.float32(2**SQUARINGS)
        for i in range(size):
            force[a, i] = factor * loads[pair(a, ndim), i]
        for b in range(ndim):
            both = factor * grid.unit[b]
            for i in range(size):
                stiffness[a, b, i] = both * loads[pair(a, b), i]
    return Loads(transform(force, grid.from_nodes), stiffness)
