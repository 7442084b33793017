"""From a spectrum's coordinates to features: its shape and brightness, seen in two ways side by side."""

from typing import NamedTuple

import numpy as np
from scipy.fft import dctn, idctn
from scipy.linalg import eigh

from warpmix.lazy import row_blocks
from warpmix.mixture.smoothing import SIDES, diffuse, steps
from warpmix.settings.tuning import TUNED

# Added to the noise as a share of the total variance, so that single precision's rounding is not a signal.
RIDGE = 1e-7
# A step in brightness is an edge if it is this many times the upper quartile: 3.5 σ for Gaussian steps.
EDGE = 3


class Covariances(NamedTuple):
    mean: np.ndarray
    total: np.ndarray
    noise: np.ndarray
    """Half the covariance of the steps between neighbours."""


def covariances(values: np.ndarray, valid: np.ndarray) -> Covariances:
    """Of a map (y, x, d)."""
    mean = values.mean((0, 1), dtype=float, where=valid[..., None])
    total = np.zeros((len(mean), len(mean)))
    noise = np.zeros_like(total)
    n_steps = 0
    for rows in row_blocks(values.shape):
        present = values[rows][valid[rows]] - mean
        total += present.T @ present / valid.sum()
        differences = steps(values[rows], valid[rows]).astype(float)
        noise += differences.T @ differences / 2
        n_steps += len(differences)
    ridge = RIDGE * (np.trace(total) or 1) * np.eye(len(mean))
    return Covariances(mean, total, noise / max(n_steps, 1) + ridge)


def leading_axes(total: np.ndarray, noise: np.ndarray | None, most: int) -> np.ndarray:
    """Principal axes (·, axis), leading first; with `noise`, Green's noise fractions, of unit noise."""
    return eigh(total, noise)[1][:, ::-1][:, :most]


def shape_and_brightness(coordinates: np.ndarray, dark: float) -> np.ndarray:
    """(x / L, ln L) along the last axis, where L² = |x|² + dark², so that noise alone has no shape."""
    length = np.sqrt(np.vecdot(coordinates, coordinates) + np.float32(dark**2))[..., None]
    return np.concatenate([coordinates / length, np.log(length)], axis=-1)


def two_views(polar: np.ndarray, valid: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the axes of up to `most` features of `shape_and_brightness`, of total variance 1.

    Noise fractions find faint regions, but blow up whatever is smooth. Principal components of shape find
    the large differences, however fine their pattern. Brightness enters the first view alone, and counts
    as noise there as far as it changes gradually.
    """
    mean, total, noise = covariances(polar, valid)
    stepped = share_in_steps(polar[..., -1], valid)
    noise[-1, -1] += total[-1, -1] * (1 - stepped) / (10 * stepped + 0.01)
    fractions = _of_variance(1, leading_axes(total, noise, most), total)
    shapes = np.pad(leading_axes(total[:-1, :-1], None, most), ((0, 1), (0, 0)))
    both = np.hstack([fractions, _of_variance(TUNED.shape_weight, shapes, total)])
    axes = both @ leading_axes(both.T @ total @ both, None, min(most, len(total)))
    return mean, _of_variance(1, axes, total)


def share_in_steps(values: np.ndarray, valid: np.ndarray) -> float:
    """The share of a map's variance that its edges account for.

    As in Land's retinex, the map is rebuilt from its large steps alone, by Poisson's equation.
    """
    smooth = diffuse(values[..., None], valid)[..., 0]
    sizes = np.abs(steps(smooth, valid))
    if not sizes.any():
        return 1.0
    least = EDGE * np.quantile(sizes, 0.75)
    divergence = np.zeros(valid.shape)
    for after, before in SIDES:
        step = smooth[after] - smooth[before]
        edges = step * (valid[after] & valid[before] & (np.abs(step) > least))
        divergence[after] += edges
        divergence[before] -= edges
    laplacian = np.add.outer(*(2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in valid.shape))
    laplacian[0, 0] = 1
    rebuilt = idctn(dctn(divergence) / laplacian)
    return max(0.0, 1 - np.var((smooth - rebuilt)[valid]) / np.var(smooth[valid], dtype=float))


def _of_variance(variance: float, axes: np.ndarray, total: np.ndarray) -> np.ndarray:
    """`axes`, scaled together so that their features have this total variance, unless they have none."""
    return axes * np.sqrt(variance / max(np.sum(axes * (total @ axes)), RIDGE**2))
