"""Separable bases of velocity fields (2.3) and their penalties Γ.

A velocity is `rows @ coefficients[axis] @ columns.T`, so coefficients have the shape (2, ky, kx).
Positions run from 0 to 1 between the outer edges of the image.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from warpmix.errors import InputError
from warpmix.settings.images import Matching

SPLINE_SCALES = np.array([0, 1, 1, 2, 2, 2, 2])
PIXELS_PER_MODE = 4.0
NODES_PER_MODE = 1.5
MEMBRANE = 15.0
"""The weight of stretching and shifting against bending."""


def splines(positions: np.ndarray) -> np.ndarray:
    """The quadratic B-splines φ_{j,ℓ} of section 4.2, for s = J = 3: (positions, 7)."""
    shifts = np.arange(len(SPLINE_SCALES)) - (2**SPLINE_SCALES - 1)
    distance = np.abs(positions[:, None] * (2**SPLINE_SCALES + 2) - shifts - 1.5)
    return np.where(distance < 0.5, 0.75 - distance**2, np.maximum(1.5 - distance, 0) ** 2 / 2)


def beam_modes(positions: np.ndarray, count: int) -> np.ndarray:
    """The vibration modes of a free beam, orthonormal to within 2%: a constant, a slope, then waves."""
    order, x = np.arange(count), positions[:, None]
    beta = _wavenumbers(count)
    modes = np.cos(beta * x) - np.sin(beta * x) + np.exp(-beta * x) + (-1) ** order * np.exp(beta * (x - 1))
    modes[:, 0], modes[:, 1] = 1, math.sqrt(3) * (1 - 2 * positions)
    return modes


def _wavenumbers(count: int) -> np.ndarray:
    order = np.arange(count)
    return np.where(order < 2, 0, (order - 0.5) * np.pi)


@dataclass(frozen=True)
class Basis:
    """The basis `kind` with `size` functions along each axis, for images of `shape`.

    Velocities are sampled, and flows integrated, on a grid of `nodes` that spans the image.
    """

    kind: str
    shape: tuple[int, int]
    size: tuple[int, int]
    nodes: tuple[int, int]

    @classmethod
    def for_images(cls, shape: tuple[int, ...], matching: Matching, depth: int = 0) -> Self:
        """The basis that images of `shape` can support once they are halved `depth` times."""
        height, width = shape
        if matching.basis == "splines":
            ny, nx = (min(max(side // 2 ** (depth + 1), 6 if depth else 12), 48) + 1 for side in shape)
            return cls("splines", (height, width), (len(SPLINE_SCALES),) * 2, (ny, nx))
        spacing = max(PIXELS_PER_MODE * 2**depth, math.sqrt(height * width) / matching.detail)
        ky, kx = (max(2, round(side / spacing)) for side in shape)
        ny, nx = (math.ceil(NODES_PER_MODE * count) + 1 for count in (ky, kx))
        return cls("beam", (height, width), (ky, kx), (ny, nx))

    @classmethod
    def from_attrs(cls, attrs: dict[Any, Any]) -> Self:
        shape, size, nodes = (tuple(map(int, attrs[f"basis_{key}"])) for key in ("shape", "size", "nodes"))
        return cls(attrs["basis"], shape, size, nodes)  # type: ignore[arg-type]

    @property
    def attrs(self) -> dict[str, Any]:
        """What a result file needs to turn its coefficients into warps."""
        sizes = {f"basis_{key}": np.array(getattr(self, key)) for key in ("shape", "size", "nodes")}
        return {"basis": self.kind, **sizes}

    @property
    def unit(self) -> np.ndarray:
        """Pixels per unit of velocity. The paper stretches images to a square; the beam is isotropic."""
        return (
            np.array(self.shape) if self.kind == "splines" else np.full(2, math.sqrt(math.prod(self.shape)))
        )

    @property
    def used(self) -> np.ndarray:
        """Which products of two functions belong to the basis: for splines, the 21 within one scale."""
        if self.kind == "splines":
            return SPLINE_SCALES[:, None] == SPLINE_SCALES
        return np.ones(self.size, bool)

    def functions(self, axis: int, positions: np.ndarray) -> np.ndarray:
        return splines(positions) if self.kind == "splines" else beam_modes(positions, self.size[axis])

    def widened(self, coefficients: np.ndarray) -> np.ndarray:
        """The same velocities (n, 2, ky, kx) on this basis, from one with fewer functions."""
        count, _, height, width = coefficients.shape
        result = np.zeros((count, 2, *self.size), np.float32)
        result[:, :, :height, :width] = coefficients
        return result

    def gram(self) -> np.ndarray:
        """G: the inner products of the used functions over the unit square."""
        samples = [self.functions(axis, (np.arange(600) + 0.5) / 600) for axis in (0, 1)]
        used = self.used.ravel()
        return np.kron(*(values.T @ values / len(values) for values in samples))[np.ix_(used, used)]

    def penalty(self, choice: str | tuple) -> tuple[np.ndarray, np.ndarray]:
        """Γ as its diagonal and the rest, over the flattened coefficients. If diagonal, the rest is empty."""
        if choice in ("bending", "identity"):
            diagonal = self._bending() if choice == "bending" else np.ones(self.size)
            return diagonal.ravel(), np.zeros((0, 0))
        given = self._inverse_gram() if choice == "gram" else np.array(choice)
        if not np.allclose(given, given.T) or np.linalg.eigvalsh(given)[0] <= 0:
            raise InputError("the penalty matrix is not symmetric positive definite; give one that is")
        used = self.used.ravel()
        matrix = np.eye(used.size)
        matrix[np.ix_(used, used)] = given
        return np.diag(matrix), matrix - np.diag(np.diag(matrix))

    def _inverse_gram(self) -> np.ndarray:
        """The splines have rank 20, so a ridge holds the one combination that moves nothing."""
        gram = self.gram()
        return np.linalg.pinv(gram, rcond=1e-10, hermitian=True) + 1e-3 * np.eye(len(gram))

    def _bending(self) -> np.ndarray:
        """Each function's thin-plate energy ∫ v_yy² + 2 v_xy² + v_xx², plus a little of ∫ |∇v|² and ∫ v²."""
        slopes, curvatures = [], []
        for count, length in zip(self.size, self.shape / self.unit, strict=True):
            beta = _wavenumbers(count)
            slopes.append(np.where(np.arange(count) == 1, 12, beta * (beta + 6)) / length**2)
            curvatures.append((beta / length) ** 4)
        return np.add.outer(*curvatures) + 2 * np.outer(*slopes) + MEMBRANE * (np.add.outer(*slopes) + 1)
