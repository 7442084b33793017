"""The flow Φ of a velocity field (2.2), its derivative and its inverse, on the grid of nodes.

Φ is found by scaling and squaring: a short step along the velocity is composed with itself.
"""

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.grids import Grid, sandwich, to_positions
from warpmix.warp.deformation.interpolation import HALF, ONE, ZERO, bilinear, locate, or_zero

SQUARINGS = 3
LEAST_JACOBIAN = np.float32(0.03)


@kernel
def flow(coefficients: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Φ(p) - p at the nodes, and the trace that `pull_back` needs.

    For each squaring the trace holds where the nodes land, and the four derivatives of the map there.
    """
    moved = sandwich(grid.rows, coefficients, grid.columns_t)
    _, height, width = moved.shape
    flat = moved.reshape(2, height * width)
    trace = np.empty((SQUARINGS, 6, height, width), np.float32)
    lines = trace.reshape(SQUARINGS, 6, height * width)
    for c in range(2):
        step = grid.unit[c] / np.float32(2**SQUARINGS)
        for i in range(height * width):
            flat[c, i] *= step
    for k in range(SQUARINGS):
        for c in range(2):
            for i in range(height * width):
                lines[k, c, i] = flat[c, i]
        to_positions(trace[k], ONE, ONE)
        there = bilinear(moved, trace[k]).reshape(2, 3, height * width)
        for c in range(2):
            for i in range(height * width):
                flat[c, i] += there[c, 0, i]
                lines[k, 2 + 2 * c, i], lines[k, 3 + 2 * c, i] = there[c, 1, i], there[c, 2, i]
    return moved, trace


@kernel
def pull_back(loads: np.ndarray, trace: np.ndarray) -> np.ndarray:
    """Carry a force (y, x) and a stiffness (yy, yx, xx) from Φ back to the first short step.

    A change δ of the map h changes h∘h by δ∘h + Dh·δ. The force follows the transpose of this exactly: it is
    the adjoint of the equation for ψ in section 5.2. The stiffness follows (a + b)² ≤ 2a² + 2b², so it stays
    local and never falls below the Gauss-Newton matrix; `linearise` applies the factors of 2.
    """
    _, height, width = loads.shape
    size = height * width
    cells, shares = np.empty(size, np.uint32), np.empty((4, size), np.float32)
    right, below = np.uint64(1), np.uint64(width)
    late = loads.reshape(5, size)
    for k in range(SQUARINGS - 1, -1, -1):
        step, early = trace[k].reshape(6, size), np.empty((5, size), np.float32)
        for i in range(size):
            row, down = locate(step[0, i], height)
            column, across = locate(step[1, i], width)
            cells[i] = row * np.int32(width) + column
            shares[0, i], shares[1, i] = (ONE - down) * (ONE - across), (ONE - down) * across
            shares[2, i], shares[3, i] = down * (ONE - across), down * across
        for i in range(size):
            yy, yx, xy, xx = ONE + step[2, i], step[3, i], step[4, i], ONE + step[5, i]
            early[0, i], early[1, i] = yy * late[0, i] + xy * late[1, i], yx * late[0, i] + xx * late[1, i]
        for i in range(size):
            yy, yx, xy, xx = ONE + step[2, i], step[3, i], step[4, i], ONE + step[5, i]
            a, b, c = late[2, i], late[3, i], late[4, i]
            early[2, i] = yy * (yy * a + xy * b) + xy * (yy * b + xy * c)
            early[3, i] = yx * (yy * a + xy * b) + xx * (yy * b + xy * c)
            early[4, i] = yx * (yx * a + xx * b) + xx * (yx * b + xx * c)
        for i in range(size):
            at = np.uint64(cells[i])
            first, second, third, fourth = shares[0, i], shares[1, i], shares[2, i], shares[3, i]
            for c in range(5):
                load = late[c, i]
                early[c, at] += first * load
                early[c, at + right] += second * load
                early[c, at + below] += third * load
                early[c, at + below + right] += fourth * load
        late = early
    return late.reshape(5, height, width)


@kernel
def count_folds(moved: np.ndarray) -> int:
    """How many cells fold, or nearly. The Jacobian determinant of a bilinear map is least at a corner."""
    count = 0
    for y in range(moved.shape[1] - 1):
        for x in range(moved.shape[2] - 1):
            sound = True
            for i in range(2):
                for j in range(2):
                    yy = ONE + moved[0, y + 1, x + j] - moved[0, y, x + j]
                    xy = moved[1, y + 1, x + j] - moved[1, y, x + j]
                    yx = moved[0, y + i, x + 1] - moved[0, y + i, x]
                    xx = ONE + moved[1, y + i, x + 1] - moved[1, y + i, x]
                    sound &= yy * xx - yx * xy >= LEAST_JACOBIAN
            count += not sound
    return count


@kernel
def safe_flow(coefficients: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The coefficients, shrunk if the nodes are too few to follow their flow without a fold; then `flow`."""
    coefficients = coefficients.copy()
    for _ in range(1000):
        moved, trace = flow(coefficients, grid)
        if not count_folds(moved):
            break
        flat = coefficients.ravel()
        for k in range(len(flat)):
            flat[k] *= np.float32(0.95)
    return coefficients, moved, trace


@kernel(inline="always")
def _field_at(field: np.ndarray, y: np.float32, x: np.float32) -> tuple[np.float32, np.float32, np.float32]:
    """`bilinear` at one point."""
    row, down = locate(y, field.shape[0])
    column, across = locate(x, field.shape[1])
    i, j, one = np.uint64(row), np.uint64(column), np.uint64(1)
    upper_slope, lower_slope = field[i, j + one] - field[i, j], field[i + one, j + one] - field[i + one, j]
    upper = field[i, j] + across * upper_slope
    rise = field[i + one, j] + across * lower_slope - upper
    run = upper_slope + down * (lower_slope - upper_slope)
    by_y = rise if ZERO <= y <= np.float32(field.shape[0] - 1) else ZERO
    return upper + down * rise, by_y, run if ZERO <= x <= np.float32(field.shape[1] - 1) else ZERO


@kernel
def invert(moved: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Φ⁻¹(q) - q and det DΦ⁻¹(q) at the points q of `targets` (2, y, x), in node spacings.

    Φ⁻¹ is the flow of -v. Solving Φ(p) = q by Newton's method, from a neighbour's answer, makes it the exact
    inverse of the discrete map too.
    """
    result = np.zeros((3, targets.shape[1], targets.shape[2]), np.float32)
    moved_y, moved_x = moved[0], moved[1]
    for i in range(targets.shape[1]):
        for j in range(targets.shape[2]):
            near_i, near_j = (i - 1, j) if i else (0, max(j - 1, 0))
            back_y, back_x = or_zero(result[0, near_i, near_j]), or_zero(result[1, near_i, near_j])
            step_y, step_x, determinant, least = ZERO, ZERO, ONE, np.float32(np.inf)
            for _ in range(50):
                y, x = targets[0, i, j] + back_y, targets[1, i, j] + back_x
                error_y, yy, yx = _field_at(moved_y, y, x)
                error_x, xy, xx = _field_at(moved_x, y, x)
                error_y, error_x, yy, xx = error_y + back_y, error_x + back_x, yy + ONE, xx + ONE
                error = abs(error_y) + abs(error_x)
                if error >= least:  # The step overshot: take half of it back.
                    step_y, step_x = HALF * step_y, HALF * step_x
                    back_y, back_x = back_y + step_y, back_x + step_x
                    continue
                least, determinant = error, max(yy * xx - yx * xy, np.float32(0.01))
                step_y = (xx * error_y - yx * error_x) / determinant
                step_x = (yy * error_x - xy * error_y) / determinant
                back_y, back_x = back_y - step_y, back_x - step_x
                if error < 2e-3:
                    break
            result[0, i, j], result[1, i, j], result[2, i, j] = back_y, back_x, ONE / determinant
    return result
