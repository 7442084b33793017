"""The Gaussians of a mixture, and the sums from which they are estimated."""

from typing import NamedTuple

import numpy as np


class Gaussians(NamedTuple):
    """μ_k and Σ_k = D_k diag(variances_k) D_k', where variances_k = L_k A_k."""

    means: np.ndarray
    variances: np.ndarray
    bases: np.ndarray
    """D_k (class, feature, axis), orthogonal."""

    @property
    def covariances(self) -> np.ndarray:
        return self.bases * self.variances[:, None, :] @ self.bases.mT

    @property
    def precisions(self) -> np.ndarray:
        return self.bases / self.variances[:, None, :] @ self.bases.mT


class Moments(NamedTuple):
    """Each class's weighted count n_k, mean, and scatter W_k about that mean."""

    counts: np.ndarray
    means: np.ndarray
    scatters: np.ndarray

    @classmethod
    def from_sums(cls, sums: np.ndarray) -> "Moments":
        """From the weighted sums of z z' (class, d + 1, d + 1), where z = (1, features)."""
        counts = np.maximum(sums[:, 0, 0], 1e-12)
        means = sums[:, 0, 1:] / counts[:, None]
        return cls(counts, means, sums[:, 1:, 1:] - sums[:, 1:, :1] * means[:, None, :])

    def pooled(self, groups: np.ndarray) -> "Moments":
        """The moments of unions of classes; `groups` numbers each class's union, from 0."""
        member = (groups == np.arange(groups.max() + 1)[:, None]) * 1.0
        counts = member @ self.counts
        means = member * self.counts @ self.means / counts[:, None]
        return Moments(counts, means, np.tensordot(member, self.scatters_about(means[groups]), 1))

    def scatters_about(self, centres: np.ndarray) -> np.ndarray:
        shift = self.means - centres
        return self.scatters + self.counts[:, None, None] * shift[:, :, None] * shift[:, None, :]
