"""Separable bases of velocity fields (2.3) and their penalties Γ.

Each component of a velocity is a sum of products of one function of each axis, so coefficients have the
shape (d, [kz,] ky, kx). Positions run from 0 to 1 between the outer edges of the image.
"""

import math
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import Any, Self

import numpy as np

from warpmix.errors import InputError
from warpmix.settings.images import Matching

SPLINE_SCALES = np.array([0, 1, 1, 2, 2, 2, 2])
PIXELS_PER_MODE = {2: 4.0, 3: 2.6}
"""The shortest half-wave of a velocity, by dimension: each function then has about 16 pixels of its own."""
NODES_PER_MODE = 1.5
"""Three nodes to a wave: more than the two that sampling needs, since flows compose waves."""
LEAST_PIXELS = 4
"""No axis is halved to fewer pixels than cubic interpolation reads."""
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


def halvings(shape: tuple[int, ...], spacing: tuple[float, ...], depth: int) -> tuple[int, ...]:
    """How often each axis is halved at `depth` in the pyramid. Coarse axes wait for the fine ones."""
    waits = (round(math.log2(step / min(spacing))) for step in spacing)
    limits = (int(math.log2(side / LEAST_PIXELS)) for side in shape)
    return tuple(max(0, min(depth - wait, limit)) for wait, limit in zip(waits, limits, strict=True))


@dataclass(frozen=True)
class Basis:
    """The basis `kind` with `size` functions along each axis, for images of `shape`.

    Velocities are sampled, and flows integrated, on a grid of `nodes` that spans the image. `spacing` is
    the distance between pixels along each axis, in any unit; it is even if it is not given.
    """

    kind: str
    shape: tuple[int, ...]
    size: tuple[int, ...]
    nodes: tuple[int, ...]
    spacing: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "spacing", self.spacing or (1.0,) * len(self.shape))

    @classmethod
    def for_images(
        cls, shape: tuple[int, ...], matching: Matching, depth: int = 0, spacing: tuple[float, ...] = ()
    ) -> Self:
        """The basis that images of `shape` can support at `depth` in their pyramid."""
        shape = tuple(shape)
        spacing = spacing or (1.0,) * len(shape)
        if matching.basis == "splines":
            if len(shape) != 2:
                raise InputError("the paper's splines are for 2-D images; use the default method for volumes")
            nodes = tuple(min(max(side // 2 ** (depth + 1), 6 if depth else 12), 48) + 1 for side in shape)
            return cls("splines", shape, (len(SPLINE_SCALES),) * 2, nodes, spacing)
        extent = np.multiply(shape, spacing)
        half_wave = max(
            PIXELS_PER_MODE[len(shape)] * min(spacing) * 2**depth, _mean_side(extent) / matching.detail
        )
        # Thick slices hold a wave to every four of them at most.
        half_waves = np.maximum(half_wave, 2 * np.array(spacing))
        size = tuple(max(2, round(count)) for count in extent / half_waves)
        if matching.transform != "deformable":
            size = (2,) * len(shape)
        nodes = tuple(math.ceil(NODES_PER_MODE * count) + 1 for count in size)
        return cls("beam" if matching.transform == "deformable" else "affine", shape, size, nodes, spacing)

    @classmethod
    def from_attrs(cls, attrs: dict[Any, Any]) -> Self:
        shape, size, nodes = (tuple(map(int, attrs[f"basis_{key}"])) for key in ("shape", "size", "nodes"))
        return cls(attrs["basis"], shape, size, nodes, tuple(map(float, attrs.get("basis_spacing", ()))))

    @property
    def attrs(self) -> dict[str, Any]:
        """What a result file needs to turn its coefficients into warps."""
        sizes = {
            f"basis_{key}": np.array(getattr(self, key)) for key in ("shape", "size", "nodes", "spacing")
        }
        return {"basis": self.kind, **sizes}

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def unit(self) -> np.ndarray:
        """Pixels per unit of velocity. The paper stretches images to a square; the beam is isotropic."""
        if self.kind == "splines":
            return np.array(self.shape)
        return _mean_side(np.multiply(self.shape, self.spacing)) / np.array(self.spacing)

    @property
    def used(self) -> np.ndarray:
        """Which products belong to the basis: the 21 splines within one scale, or a constant and slopes."""
        if self.kind == "splines":
            return SPLINE_SCALES[:, None] == SPLINE_SCALES
        if self.kind == "affine":
            return self.is_affine
        return np.ones(self.size, bool)

    @property
    def is_affine(self) -> np.ndarray:
        """Which products of beam modes are the constant and the slopes."""
        return np.indices(self.size).sum(0) <= 1

    def functions(self, axis: int, positions: np.ndarray) -> np.ndarray:
        return splines(positions) if self.kind == "splines" else beam_modes(positions, self.size[axis])

    def resized(self, coefficients: np.ndarray) -> np.ndarray:
        """Velocities (n, d, ...) from a basis with more or fewer functions, on this one."""
        result = np.zeros((len(coefficients), self.ndim, *self.size), np.float32)
        shared = tuple(map(slice, map(min, result.shape, coefficients.shape)))
        result[shared] = coefficients[shared]
        return result

    def gram(self) -> np.ndarray:
        """G: the inner products of the used functions over the unit square."""
        samples = [self.functions(axis, (np.arange(600) + 0.5) / 600) for axis in range(self.ndim)]
        used = self.used.ravel()
        return reduce(np.kron, (values.T @ values / len(values) for values in samples))[np.ix_(used, used)]

    def penalty(self, choice: str | tuple, membrane: float = MEMBRANE) -> tuple[np.ndarray, np.ndarray]:
        """Γ as its diagonal and the rest, over the flattened coefficients. If diagonal, the rest is empty."""
        if choice in ("bending", "identity"):
            diagonal = self._bending(membrane) if choice == "bending" else np.ones(self.size)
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

    def _bending(self, membrane: float) -> np.ndarray:
        """Each function's thin-plate energy ∫ Σ (∂ᵢ∂ⱼv)², plus a little of ∫ |∇v|² and ∫ v²."""
        slopes = []
        curvatures = []
        for count, length in zip(self.size, self.shape / self.unit, strict=True):
            beta = _wavenumbers(count)
            slopes.append(np.where(np.arange(count) == 1, 12, beta * (beta + 6)) / length**2)
            curvatures.append((beta / length) ** 4)
        twists = sum(first * second for first, second in combinations(np.ix_(*slopes), 2))
        return sum(np.ix_(*curvatures)) + 2 * twists + membrane * (sum(np.ix_(*slopes)) + np.ones(self.size))


def _mean_side(extent: np.ndarray) -> float:
    return float(extent.prod() ** (1 / len(extent)))
