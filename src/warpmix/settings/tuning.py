"""The constants of the default segmentation that were tuned on data; no config sets them.

`benchmarks/segmentation.py constants` halves and doubles each; docs/methods/segmentation.md has the table.
"""

from dataclasses import dataclass


@dataclass
class Tuning:
    dark_level: float = 4.0
    """Spectra shorter than this many times their noise are not stretched to unit length."""
    shape_weight: float = 2.0
    """The variance of the second view, of shape alone, over that of the first."""
    shape_ridge: float = 0.2
    """What the second view adds to the noise in every direction, as a share of the noise's trace."""
    diffusion_steps: int = 12
    """Steps of edge-stopping smoothing."""
    least_share: float = 0.02
    """The share of the variance that a split must explain, unless its two sides are distinct."""
    least_gap: float = 5.5
    """The distance between distinct classes, in standard deviations of the gradual changes within them."""
    border_cost: float = 0.22
    """The log-likelihood that a split must gain for each pixel of its border."""
    smoothness: float = 5.0
    """Gradual changes of this many times the variance of the steps halve what a split is worth."""


TUNED = Tuning()
