"""The structures [μ L D A] and their M step: Σ_k = L_k D_k A_k D_k', after Celeux and Govaert.

A rule for the basis and a rule for the volume and shape compose into all 14 models.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.mixture.model.gaussians import Gaussians, Moments

MOST_ROUNDS = 200


@dataclass(frozen=True)
class Structure:
    """Each part is equal across classes (E), variable (V), the identity (I) or known (K)."""

    volume: str
    shape: str
    basis: str
    means: str = "V"
    known: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The value of each known part, for every class."""

    @classmethod
    def named(cls, name: str) -> "Structure":
        return cls(name[0], name[1], name[2])

    @property
    def is_diagonal(self) -> bool:
        return self.basis == "I"

    def dimension(self, k: int, d: int) -> int:
        """dim([μ L D A]^K), the free parameters of `k` Gaussians in `d` dimensions."""
        sizes = [(self.means, d), (self.volume, 1), (self.shape, d - 1), (self.basis, d * (d - 1) // 2)]
        return sum(size * {"E": 1, "V": k}.get(rule, 0) for rule, size in sizes)

    def least_count(self, d: int) -> int:
        """The fewest pixels of a class that determine its own parameters."""
        if (self.shape == "V" and self.basis != "I") or self.basis == "V":
            return d + 1
        return 2 if "V" in (self.volume, self.shape) else 1

    def maximise(self, moments: Moments, floor: float, previous: Gaussians | None, tol: float) -> Gaussians:
        """The M step, with no eigenvalue below `floor`.

        Parts that depend on each other are improved in turn from `previous`, so the likelihood never
        falls, until a round gains less than `tol` a pixel.
        """
        counts = moments.counts
        scatters = moments.scatters
        means = self.known.get("means", moments.means)
        gaussians = previous
        misfit = np.inf
        for _ in range(MOST_ROUNDS):
            if self.means == "E":
                means = _common_mean(moments, gaussians)
            if self.means != "V":
                scatters = moments.scatters_about(means)
            if misfit == np.inf or self.basis == "E" or self.means == "E":
                bases = self._bases(scatters, gaussians)
                spreads = np.maximum(((scatters @ bases) * bases).sum(1), floor * counts[:, None])
            variances = np.maximum(self._variances(spreads, counts, gaussians), floor)
            gaussians = Gaussians(means, variances, bases)
            if not self._is_coupled():
                break
            last = misfit
            misfit = counts @ np.log(variances).sum(1) + (spreads / variances).sum()
            if not last - misfit > 2 * tol * counts.sum():
                break
        assert gaussians is not None
        return gaussians

    def _is_coupled(self) -> bool:
        shares_a_part = (self.shape == "E" and self.volume == "V") or (
            self.basis == "E" and self.shape != "E"
        )
        return shares_a_part or self.means == "E"

    def _bases(self, scatters: np.ndarray, current: Gaussians | None) -> np.ndarray:
        """The best D_k for the current variances, or a better one where there is no closed form."""
        if self.basis in "IK":
            return np.broadcast_to(self.known.get("basis", np.eye(scatters.shape[1])), scatters.shape)
        if self.basis == "V":
            bases = np.linalg.eigh(scatters)[1]
        elif current is None or self.shape == "E":
            volumes = self.known.get("volume", _volumes(current, len(scatters)))
            pooled = (scatters / volumes[:, None, None]).sum(0)
            bases = np.broadcast_to(np.linalg.eigh(pooled)[1], scatters.shape)
        else:
            basis = current.bases[0].copy()
            _rotate_pairs(basis, basis.T @ scatters @ basis, 1 / current.variances)
            return np.broadcast_to(basis, scatters.shape)
        if self.shape == "K":  # The axis of the i-th least scatter takes the i-th least variance.
            ranks = self.known["shape"].argsort().argsort()
            return np.take_along_axis(bases, ranks[: None if self.basis == "V" else 1, None, :], axis=2)
        return bases

    def _variances(self, spreads: np.ndarray, counts: np.ndarray, current: Gaussians | None) -> np.ndarray:
        """L_k A_k from the scatter along each axis: the best shape, then the best volume for it."""
        if self.shape in "IK":
            shapes = self.known.get("shape", np.ones_like(spreads))
        else:
            volumes = self.known.get("volume", _volumes(current, len(counts)))
            shapes = spreads if self.shape == "V" else (1 / volumes @ spreads)[None]
            shapes = shapes / _geometric_mean(shapes)[:, None]
        sizes = (spreads / shapes).mean(1)
        fitted = sizes / counts if self.volume == "V" else np.full(len(counts), sizes.sum() / counts.sum())
        return self.known.get("volume", fitted)[:, None] * shapes


def _geometric_mean(rows: np.ndarray) -> np.ndarray:
    return np.exp(np.log(rows).sum(1) / rows.shape[1])


def _volumes(gaussians: Gaussians | None, k: int) -> np.ndarray:
    return np.ones(k) if gaussians is None else _geometric_mean(gaussians.variances)


def _common_mean(moments: Moments, current: Gaussians | None) -> np.ndarray:
    """μ = (Σ_k n_k Σ_k⁻¹)⁻¹ Σ_k n_k Σ_k⁻¹ m_k, for every class."""
    precisions = np.eye(moments.means.shape[1]) if current is None else current.precisions
    weights = moments.counts[:, None, None] * precisions
    mean = np.linalg.solve(weights.sum(0), np.einsum("kij,kj->i", weights, moments.means))
    return np.broadcast_to(mean, moments.means.shape)


@kernel
def _rotate_pairs(basis: np.ndarray, scatters: np.ndarray, precisions: np.ndarray) -> None:
    """One Jacobi sweep: turn each pair of axes to minimise Σ_k Σ_j precisions_kj (D' W_k D)_jj.

    `scatters` holds D' W_k D, and turns with `basis`.
    """
    n_classes, d = precisions.shape
    for p in range(d):
        for q in range(p):
            along = 0.0  # The cost at angle θ is along cos 2θ + across sin 2θ.
            across = 0.0
            for k in range(n_classes):
                gap = precisions[k, p] - precisions[k, q]
                along += gap * (scatters[k, p, p] - scatters[k, q, q]) / 2
                across += gap * scatters[k, p, q]
            angle = np.arctan2(-across, -along) / 2
            c = np.cos(angle)
            s = np.sin(angle)
            _rotate(basis, p, q, c, s)
            for k in range(n_classes):
                _rotate(scatters[k], p, q, c, s)
                _rotate(scatters[k].T, p, q, c, s)


@kernel(forceinline=True, no_cpython_wrapper=True)
def _rotate(matrix: np.ndarray, p: int, q: int, cosine: float, sine: float) -> None:
    """Turn the columns `p` and `q`."""
    for i in range(len(matrix)):
        first = matrix[i, p]
        matrix[i, p] = cosine * first + sine * matrix[i, q]
        matrix[i, q] = cosine * matrix[i, q] - sine * first
