"""A mean-field Potts prior: π_k(x) ∝ exp(α_k + β s_k(x)), where s_k sums the eight neighbours' posteriors."""

from typing import NamedTuple

import numpy as np

from warpmix._jit.elementary import F, exp
from warpmix._jit.kernel import kernel
from warpmix.mixture.proportions.prior import Prior, Proportions

# Rows are padded to whole vectors: a short one would spend most of its time on the rest.
ROW = 32
# With a larger β, eight neighbours outvote a likelihood ratio of over e¹², and erase what is small.
STRONGEST = 1.5
# Newton's step in β overshoots where the posteriors are nearly hard.
LARGEST_STEP = 0.5
# A pixel's own data come back to it through its neighbours, so patches of mere noise raise the mean-field
# likelihood. Against that, each vote for another class costs this share of β: about β / 2 a pixel of border.
DISSENT_COST = 1 / 12


class Potts(NamedTuple):
    offsets: np.ndarray
    """α_k"""
    strength: float
    """β"""


class Neighbours(Proportions):
    """`penalty` is β, or 0 to estimate it. Each update takes α and β one step up the pseudo-likelihood."""

    def update(self, posterior: np.ndarray, counts: np.ndarray, previous: Prior | None) -> Prior:
        k = len(posterior)
        offsets, strength = previous.parameters if previous else (np.zeros(k), self.penalty or LARGEST_STEP)
        # The kernel works along rows, so a narrow map is turned; a single column needs no copy for that.
        axes = (0, 2, 1) if self.valid.shape[1] < min(len(self.valid), ROW) else (0, 1, 2)
        turned = np.ascontiguousarray(posterior.transpose(axes))
        valid = np.ascontiguousarray(self.valid[None].transpose(axes)[0])
        weights = np.empty_like(turned)
        expected = np.zeros(k)
        slope, curvature, dissent = _potts(turned, valid, F(offsets), F(strength), weights, expected)
        weights = np.ascontiguousarray(weights.transpose(axes))
        cost = DISSENT_COST * strength * dissent
        offsets = offsets + np.clip(np.log(counts / expected), -1, 1)
        if not self.penalty:
            step = np.clip(slope / (curvature + 1e-3), -LARGEST_STEP, LARGEST_STEP)
            strength = np.clip(strength + step, 0, STRONGEST)
        dimension = k - 1 + (k > 1 and not self.penalty)
        return Prior(weights, dimension, cost, parameters=Potts(offsets - offsets.max(), float(strength)))


@kernel
def _potts(
    posterior: np.ndarray,
    valid: np.ndarray,
    offsets: np.ndarray,
    strength: np.float32,
    weights: np.ndarray,
    expected: np.ndarray,
) -> tuple[float, float, float]:
    """Fill `weights`, and add their sums over the map to `expected`.

    Returns the slope in β of Σ_i Σ_k P_k^i ln π_k(x_i), which is Σ (P - π) s; its curvature, Σ Var_π(s); and
    the votes for other classes, Σ (1 - P) s.
    """
    n_classes, height, width = posterior.shape
    padded = (width + ROW - 1) // ROW * ROW
    votes = np.zeros(padded, F)
    own = np.zeros(padded, F)
    present = np.zeros(padded, F)
    total = np.zeros(padded, F)
    first = np.zeros(padded, F)
    second = np.zeros(padded, F)
    columns = np.zeros(padded + 2, F)
    blank = np.zeros(width, F)
    odds = np.zeros((n_classes, padded), F)
    slope = 0.0
    curvature = 0.0
    dissent = 0.0
    for y in range(height):
        for x in range(width):
            present[x] = valid[y, x]
        for x in range(padded):
            total[x] = 0
            first[x] = 0
            second[x] = 0
        for k in range(n_classes):
            above = posterior[k, y - 1] if y > 0 else blank
            below = posterior[k, y + 1] if y + 1 < height else blank
            for x in range(width):
                own[x] = posterior[k, y, x]
                columns[x + 1] = above[x] + own[x] + below[x]
            offset = offsets[k]
            agreement = F(0)
            against = F(0)
            for x in range(padded):
                votes[x] = columns[x] + columns[x + 1] + columns[x + 2] - own[x]
                agreement += own[x] * votes[x]
                against += (present[x] - own[x]) * votes[x]
            for x in range(padded):
                value = exp(offset + strength * votes[x])
                odds[k, x] = value
                total[x] += value
                first[x] += value * votes[x]
                second[x] += value * votes[x] * votes[x]
            slope += float(agreement)
            dissent += float(against)
        for x in range(padded):
            total[x] = present[x] / total[x]
            mean = first[x] * total[x]
            slope -= mean
            curvature += second[x] * total[x] - mean * mean
        for k in range(n_classes):
            mass = F(0)
            for x in range(padded):
                mass += odds[k, x] * total[x]
            for x in range(width):
                weights[k, y, x] = odds[k, x] * total[x]
            expected[k] += mass
    return slope, curvature, dissent
