"""The flow Φ of a velocity field (2.2), its derivative and its inverse, on the grid of nodes.

Φ is found by scaling and squaring: a short step along the velocity is composed with itself.
"""

from typing import NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.grids import BLOCK, HALF, ONE, Grid, Shape, pair, to_positions, transform
from warpmix.warp.deformation.interpolation import (
    corner_offset,
    corner_share,
    linear_with_slopes,
    locate_block,
)
from warpmix.warp.deformation.matrices import adjugate, multiply, plus

SQUARINGS = 3
"""The first step is an eighth of the velocity, so a flow can shrink lengths by far more than any does."""
LEAST_JACOBIAN = np.float32(0.03)
"""A cell whose volume falls below this share counts as folded; the margin covers its inside."""
NEWTON_STEPS = 50
NEWTON_TOLERANCE = np.float32(2e-3)
"""In node spacings."""


class Flow(NamedTuple):
    """Φ, and the maps h from which it was squared, for `pull_back`."""

    moved: np.ndarray
    """Φ(p) - p at the nodes: (d, node)."""
    landings: np.ndarray
    """h(p): (squaring, d, node)."""
    slopes: np.ndarray
    """Dh at h(p): (squaring, d, d, node)."""


@kernel
def flow(coefficients: np.ndarray, grid: Grid) -> Flow:
    """The flow of the velocity with `coefficients` (d, function)."""
    nodes = grid.lattice.nodes
    moved = transform(coefficients, grid.to_nodes)
    size = moved.shape[1]
    landings = np.empty((SQUARINGS, len(nodes), size), np.float32)
    slopes = np.empty((SQUARINGS, len(nodes), len(nodes), size), np.float32)
    unscaled = np.ones(len(nodes), np.float32)
    for a in range(len(nodes)):
        step = grid.unit[a] / np.float32(2**SQUARINGS)
        for i in range(size):
            moved[a, i] *= step
    for k in range(SQUARINGS):
        for a in range(len(nodes)):
            for i in range(size):
                landings[k, a, i] = moved[a, i]
        to_positions(landings[k], nodes, unscaled)
        there = linear_with_slopes(moved, nodes, landings[k])
        for a in range(len(nodes)):
            for i in range(size):
                moved[a, i] += there[a, 0, i]
            for b in range(len(nodes)):
                identity = np.float32(a == b)
                for i in range(size):
                    slopes[k, a, b, i] = identity + there[a, 1 + b, i]
    return Flow(moved, landings, slopes)


@kernel
def pull_back(loads: np.ndarray, path: Flow, nodes: Shape) -> np.ndarray:
    """Carry `loads` from Φ back to the first short step: a stiffness, by `pair`, and then a force.

    A change δ of the map h changes h∘h by δ∘h + Dh·δ. The force follows the transpose of this exactly: it is
    the adjoint of the equation for ψ in section 5.2. The stiffness follows (a + b)² ≤ 2a² + 2b², so it stays
    local and never falls below the Gauss-Newton matrix; `linearise` applies the factors of 2.
    """
    ndim = len(nodes)
    size = loads.shape[1]
    cells = np.zeros(BLOCK, np.uint32)
    parts = np.empty((ndim, BLOCK), np.float32)
    shares = np.empty((1 << ndim, BLOCK), np.float32)
    column = np.empty((ndim, size), np.float32)
    for k in range(SQUARINGS - 1, -1, -1):
        slopes = path.slopes[k]
        early = np.empty((pair(ndim, ndim), size), np.float32)
        for b in range(ndim + 1):
            # Column b of S·Dh, or after those the force; then Dhᵀ times it.
            for c in range(ndim):
                if b == ndim:
                    for i in range(size):
                        column[c, i] = loads[pair(c, ndim), i]
                else:
                    for i in range(size):
                        total = np.float32(0)
                        for e in range(ndim):
                            total += loads[pair(c, e), i] * slopes[e, b, i]
                        column[c, i] = total
            for a in range(min(b + 1, ndim)):
                entry = early[pair(a, b)]
                for i in range(size):
                    total = np.float32(0)
                    for c in range(ndim):
                        total += slopes[c, a, i] * column[c, i]
                    entry[i] = total
        for start in range(0, size, BLOCK):
            count = locate_block(path.landings[k], start, nodes, cells, parts)
            for corner in range(1 << ndim):
                for i in range(count):
                    shares[corner, i] = corner_share(corner, parts, i, ndim)
            for i in range(count):
                for c in range(pair(ndim, ndim)):
                    load = loads[c, np.uint64(start + i)]
                    for corner in range(1 << ndim):
                        early[c, np.uint64(cells[i]) + corner_offset(corner, nodes)] += (
                            shares[corner, i] * load
                        )
        loads = early
    return loads


@kernel(inline="always")
def _edge(moved: np.ndarray, a: int, b: int, corner: int, at: np.uint64, nodes: Shape) -> np.float32:
    """∂Φ_a / ∂p_b at a corner of the cell `at`."""
    step = 1 << (len(nodes) - 1 - b)
    end = moved[a, at + corner_offset(corner | step, nodes)]
    return np.float32(a == b) + end - moved[a, at + corner_offset(corner & ~step, nodes)]


@kernel
def least_jacobians(moved: np.ndarray, nodes: Shape) -> np.ndarray:
    """At each cell's first node, the least Jacobian determinant at its corners; 1 where no cell begins."""
    least = np.full(moved.shape[1], np.inf, np.float32)
    edges = np.empty((len(nodes), len(nodes), BLOCK), np.float32)
    end = len(least) - np.int64(corner_offset((1 << len(nodes)) - 1, nodes))
    for start in range(0, end, BLOCK):
        found = least[start : min(start + BLOCK, end)]
        for corner in range(1 << len(nodes)):
            for a in range(len(nodes)):
                for b in range(len(nodes)):
                    for i in range(len(found)):
                        edges[a, b, i] = _edge(moved, a, b, corner, np.uint64(start) + np.uint64(i), nodes)
            for i in range(len(found)):
                value = edges[0, 0, i] * edges[1, 1, i] - edges[0, 1, i] * edges[1, 0, i]
                if len(nodes) == 3:
                    value *= edges[2, 2, i]
                    value += edges[2, 0, i] * (
                        edges[0, 1, i] * edges[1, 2, i] - edges[0, 2, i] * edges[1, 1, i]
                    )
                    value += edges[2, 1, i] * (
                        edges[0, 2, i] * edges[1, 0, i] - edges[0, 0, i] * edges[1, 2, i]
                    )
                found[i] = found[i] if found[i] < value else value
    inner = len(least)
    for axis in range(len(nodes)):
        inner //= nodes[axis]
        for last in range((nodes[axis] - 1) * inner, len(least), nodes[axis] * inner):
            for i in range(inner):
                least[last + i] = ONE
    return least


@kernel
def count_folds(moved: np.ndarray, nodes: Shape) -> int:
    """How many cells fold, or nearly."""
    count = 0
    least = least_jacobians(moved, nodes)
    for i in range(len(least)):
        count += not least[i] >= LEAST_JACOBIAN
    return count


@kernel
def safe_flow(coefficients: np.ndarray, grid: Grid) -> tuple[np.ndarray, Flow]:
    """The coefficients, shrunk if the nodes are too few to follow them without a fold; and their flow."""
    for _ in range(1000):
        path = flow(coefficients, grid)
        if not count_folds(path.moved, grid.lattice.nodes):
            break
        coefficients = plus(coefficients, np.float32(-0.05), coefficients)
    return coefficients, path


@kernel
def invert(moved: np.ndarray, nodes: Shape, targets: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Φ⁻¹(q) - q and then det DΦ⁻¹(q), at the points q of `targets` (d, point), in node spacings.

    Φ⁻¹ is the flow of -v, which gives a good `guess`. Solving Φ(p) = q by Newton's method makes it the exact
    inverse of the discrete map too.
    """
    ndim = len(nodes)
    result = np.ones((ndim + 1, targets.shape[1]), np.float32)
    for start in range(0, targets.shape[1], BLOCK):
        count = min(BLOCK, targets.shape[1] - start)
        unsettled = np.arange(count)
        least = np.full(count, np.inf, np.float32)
        steps = np.zeros((ndim, count), np.float32)
        for a in range(ndim):
            for i in range(count):
                result[a, start + i] = guess[a, start + i]
        for _ in range(NEWTON_STEPS):
            points = np.empty((ndim, count), np.float32)
            slopes = np.empty((ndim, ndim, count), np.float32)
            errors = np.empty((ndim, count), np.float32)
            for a in range(ndim):
                for j in range(count):
                    errors[a, j] = result[a, start + unsettled[j]]
                    points[a, j] = targets[a, start + unsettled[j]] + errors[a, j]
            there = linear_with_slopes(moved, nodes, points)
            for a in range(ndim):
                for j in range(count):
                    errors[a, j] += there[a, 0, j]
                for b in range(ndim):
                    for j in range(count):
                        slopes[a, b, j] = np.float32(a == b) + there[a, 1 + b, j]
            inverses, determinants = adjugate(slopes)
            corrections = multiply(inverses, errors)
            left = 0
            for j in range(count):
                i = unsettled[j]
                error = np.float32(0)
                for a in range(ndim):
                    error += abs(errors[a, j])
                overshot = error >= least[i]  # Then half of the last step is taken back.
                if not overshot:
                    least[i] = error
                    result[ndim, start + i] = ONE / max(determinants[j], np.float32(0.01))
                for a in range(ndim):
                    steps[a, i] = (
                        HALF * steps[a, i] if overshot else corrections[a, j] * result[ndim, start + i]
                    )
                    result[a, start + i] += steps[a, i] if overshot else -steps[a, i]
                if error >= NEWTON_TOLERANCE:
                    unsettled[left] = i
                    left += 1
            count = left
            if not count:
                break
    return result


@kernel
def inverse_at_nodes(coefficients: np.ndarray, moved: np.ndarray, grid: Grid) -> np.ndarray:
    """`invert` at the nodes, for the flow `moved` of `coefficients`."""
    nodes = grid.lattice.nodes
    targets = np.zeros(moved.shape, np.float32)
    to_positions(targets, nodes, grid.unit)
    return invert(moved, nodes, targets, flow(plus(coefficients, np.float32(-2), coefficients), grid).moved)
