"""A smooth bend on top of a pose, so that poses are not judged by what a flow would mend anyway."""

from functools import lru_cache
from itertools import product

import numpy as np

from warpmix.warp.pose.ascent import ball_of, sample
from warpmix.warp.pose.features import Features

LEVEL = 1
DEGREE = 4
"""Of the polynomial displacement: 30 coefficients in an image, 105 in a volume."""
STEPS = 5
STIFFNESS = 0.02
"""The ridge on the coefficients, as a share of the mean curvature of the fit."""


class Bender:
    """Bends moving features onto `fixed`, by Gauss-Newton steps with the fixed features' derivatives."""

    def __init__(self, fixed: Features, ndim: int) -> None:
        self.ball = ball = ball_of(ndim, LEVEL)
        self.target = sample(fixed[LEVEL], np.eye(ndim + 1), ball)
        lengths = np.linalg.norm(fixed[LEVEL][:, ball.pixels], axis=1, keepdims=True) + 1e-9
        cubes = (fixed[LEVEL] / lengths).reshape(-1, *ball.shape)
        slopes = np.array(np.gradient(cubes, 2 / ball.shape[0], axis=tuple(range(1, ndim + 1))))
        slopes = slopes.reshape(ndim, 1, len(cubes), -1)[..., ball.pixels]
        changes = (slopes * _polynomials(ndim, LEVEL)[:, None]).reshape(-1, self.target.size)
        curvature = changes @ changes.T
        self.changes = changes
        self.ridge = STIFFNESS * curvature.diagonal().mean() + 1e-9
        self.inverse = np.linalg.inv(curvature + self.ridge * np.eye(len(curvature)))

    def bend(self, moving: Features, pose: np.ndarray) -> np.ndarray:
        """The coefficients (axis, polynomial) of the bend that fits best under `pose`."""
        ndim = len(pose) - 1
        best = trial = np.zeros((ndim, len(self.changes) // ndim))
        best_score = 0.0
        for _ in range(STEPS + 1):
            moved = bent_sample(moving, pose, trial, LEVEL)
            moved[0] *= -1 if moved[0] @ self.target[0] < 0 else 1
            score = np.vdot(moved, self.target) / len(moved)
            if score <= best_score:
                break
            best = trial
            best_score = score
            slope = self.changes @ (moved / score - self.target).ravel() + self.ridge * best.ravel()
            trial = best - (self.inverse @ slope).reshape(best.shape)
        return best


def bent_sample(features: Features, pose: np.ndarray, bend: np.ndarray, level: int) -> np.ndarray:
    """As `sample`, with the ball's points first displaced by the polynomials of coefficients `bend`."""
    ball = ball_of(len(bend), level)
    points = ball.points + bend.astype(np.float32) @ _polynomials(len(bend), level)
    return sample(features[level], pose, ball._replace(points=points))


@lru_cache
def _polynomials(ndim: int, level: int) -> np.ndarray:
    """(polynomial, point): products of Legendre polynomials on the ball, up to a total `DEGREE`."""
    values = np.polynomial.legendre.legvander(ball_of(ndim, level).points, DEGREE)
    degrees = [powers for powers in product(range(DEGREE + 1), repeat=ndim) if sum(powers) <= DEGREE]
    return np.array([values[range(ndim), :, powers].prod(0) for powers in degrees], np.float32)
