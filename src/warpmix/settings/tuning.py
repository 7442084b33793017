"""The constants of the default segmentation that were tuned on data; no config sets them.

`benchmarks/segmentation.py constants` halves and doubles each; docs/methods/segmentation.md has the table.
"""

from dataclasses import dataclass


@dataclass
class Tuning:
    dark_level: float = 4.5
    """Spectra shorter than this many times their noise are not stretched to unit length."""
    shape_weight: float = 1.5
    """The variance of the principal components of shape, over that of the noise fractions."""
    diffusion_steps: int = 12
    """Steps of edge-stopping smoothing."""
    n_gaussians: int = 64
    """Gaussians that the classes are made of."""
    least_share: float = 0.022
    """The share of the variance that a split must explain, unless its two sides are distinct."""
    least_gap: float = 5.5
    """The distance between distinct classes, in standard deviations of the gradual changes within them."""
    border_cost: float = 0.22
    """The log-likelihood that a split must gain for each pixel of its border."""
    smoothness: float = 5.0
    """Gradual changes of this many times the variance of the steps halve what a split is worth."""


TUNED = Tuning()
