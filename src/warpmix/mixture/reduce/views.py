"""From a spectrum's coordinates to features: its shape and brightness, seen in two ways side by side."""

from typing import NamedTuple

import numpy as np
from scipy.fft import dctn, idctn
from scipy.linalg import eigh

from warpmix.lazy import row_blocks
from warpmix.mixture.smoothing import LEAST_NUGGET, SIDES, denoise, steps, usual_step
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

    Noise fractions find faint regions, but blow up whatever is smooth. With a ridge on the noise they find
    the large differences, however fine their pattern. Brightness enters the first view alone, and counts as
    noise as far as it changes gradually.
    """
    mean, total, noise = covariances(polar, valid)
    ridge = TUNED.shape_ridge * np.trace(noise[:-1, :-1]) * np.eye(len(noise) - 1)
    stepped = max(share_in_steps(polar[..., -1], valid), RIDGE)
    gradual = total[-1, -1] * (1 - stepped) / (EDGE**2 * stepped)
    fractions = leading_axes(total, noise + gradual * _effect_of_brightness(polar, valid), most)
    shapes = np.pad(leading_axes(total[:-1, :-1], noise[:-1, :-1] + ridge, most), ((0, 1), (0, 0)))
    weight = TUNED.shape_weight * _share_above_noise(polar @ shapes.astype(np.float32), valid)
    both = np.hstack([_of_variance(1, fractions, total), _of_variance(weight, shapes, total)])
    axes = both @ leading_axes(both.T @ total @ both, None, min(most, len(total)))
    return mean, _of_variance(1, axes, total)


def _effect_of_brightness(polar: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The mean of v v', where v = (δ x / L, 1 - δ) is the derivative in ln |x|, and δ = dark² / L²."""
    products = np.zeros((polar.shape[2], polar.shape[2]))
    for rows in row_blocks(polar.shape):
        shapes = polar[rows][valid[rows]][:, :-1].astype(float)
        darkness = 1 - np.vecdot(shapes, shapes)[:, None]
        slopes = np.hstack([darkness * shapes, 1 - darkness])
        products += slopes.T @ slopes
    return products / valid.sum()


def _share_above_noise(values: np.ndarray, valid: np.ndarray) -> float:
    """The share of a map's variance that its usual step does not explain, so that mere noise is no view."""
    variance = values.var((0, 1), dtype=float, where=valid[..., None]).sum()
    return max(1 - usual_step(values, valid) / 2 / variance, LEAST_NUGGET) if variance else 1.0


def share_in_steps(values: np.ndarray, valid: np.ndarray) -> float:
    """The share of a map's variance that its edges account for.

    As in Land's retinex, the map is rebuilt from its large steps alone, by Poisson's equation.
    """
    smooth = denoise(values[..., None], valid)[..., 0]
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
