"""What the EM loop asks of a model of the proportions π_k(x)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Prior:
    """Fitted proportions."""

    weights: np.ndarray
    """π_k(x): C-contiguous float32 (class, y, x), or (class, 1, 1) if constant; finite in holes too."""
    dimension: int
    """The number of free parameters: |P|(K - 1) for a quadtree."""
    cost: float = 0.0
    """What the fit pays: λ₀ times `dimension` for a tree, or the neighbour prior's for borders."""
    leaves: int = 1
    """|P|, the regions that hold pixels."""
    partition: np.ndarray | None = None
    """For a tree, the number of each pixel's leaf (y, x), from 0."""
    parameters: Any = None
    """What the model's next update starts from."""


@dataclass(frozen=True)
class Proportions(ABC):
    """A model of the proportions on one map. It keeps no state, so fits and threads can share it."""

    valid: np.ndarray
    """Which pixels (y, x) have data."""
    penalty: float = 0.0
    """The sweep's penalty axis: λ₀ for a tree."""
    max_depth: int | None = None

    @abstractmethod
    def update(self, posterior: np.ndarray, counts: np.ndarray, previous: Prior | None) -> Prior:
        """The M step: lower -Σ_i Σ_k posterior_ik ln π_k(x_i) + cost.

        `posterior` is float32 (class, y, x) and zero in holes; `counts` is its sum for each class.
        """


class Constant(Proportions):
    """The plain mixture: π_k(x) = π_k."""

    def update(self, posterior: np.ndarray, counts: np.ndarray, previous: Prior | None) -> Prior:
        return Prior((counts / counts.sum()).astype(np.float32).reshape(-1, 1, 1), len(counts) - 1)
