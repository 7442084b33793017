"""Principal modes of the deformations: a PCA of the velocity fields, whose flows never fold."""

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.template.result import Estimate, coefficient_dims


def principal_modes(estimate: Estimate, n_modes: int) -> dict[str, tuple]:
    """The variables of the first modes, NaN beyond the last that the images have. Outliers only get scores.

    Velocities are compared as fields, in pixels, and not by their coefficients.
    """
    kept = ~estimate.outlier
    centred = estimate.coefficients - estimate.coefficients[kept].mean(0)
    fields = _orthonormal(centred, estimate.basis).reshape(len(centred), -1)
    sample, degrees = fields[kept], max(kept.sum() - 1, 1)
    if len(sample) <= sample.shape[1]:
        energies, vectors = np.linalg.eigh(sample @ sample.T)
        directions = sample.T @ vectors[:, ::-1][:, :n_modes]
    else:
        energies, vectors = np.linalg.eigh(sample.T @ sample)
        directions = vectors[:, ::-1][:, :n_modes]
    total, energies = energies.sum(), energies[::-1][:n_modes]
    count = np.count_nonzero(energies > max(1e-8 * total, 1e-8))
    directions = directions[:, :count]
    scores = fields @ directions * np.sign(directions[np.abs(directions).argmax(0), np.arange(count)])
    scores /= np.sqrt((scores[kept] ** 2).sum(0) / degrees)
    modes = np.tensordot(scores[kept].T, centred[kept], 1) / degrees

    def padded(values: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [values, np.full((n_modes - count, *values.shape[1:]), np.nan)], dtype=np.float32
        )

    return {
        "explained_variance": (
            "mode",
            padded(energies[:count] / total),
            {"long_name": "share of the deformations' variance"},
        ),
        "score": (
            ("image", "mode"),
            padded(scores.T).T,
            {"long_name": "score on the mode", "units": "standard deviations"},
        ),
        "mode_coefficients": (
            ("mode", *coefficient_dims(estimate.basis.ndim)),
            padded(modes),
            {"long_name": "coefficients of one standard deviation of the mode", "units": "image sides"},
        ),
    }


def _orthonormal(coefficients: np.ndarray, basis: Basis) -> np.ndarray:
    """Coordinates of the velocities whose norm is the root mean square speed in pixels."""
    positions = (np.arange(300) + 0.5) / 300
    fields = coefficients * np.expand_dims(basis.unit * basis.spacing, tuple(range(1, 1 + basis.ndim)))
    for axis in range(basis.ndim):
        factor = np.linalg.qr(basis.functions(axis, positions)).R / np.sqrt(len(positions))
        fields = np.tensordot(fields, factor, (2, 1))
    return fields / min(basis.spacing)


def mode_warp(result: xr.Dataset, mode: int, sd: float) -> Warp:
    """The warp whose `apply` moves one group's template by `sd` standard deviations of `mode` (from 1)."""
    return Warp(Basis.from_attrs(result.attrs), sd * _modes(result).sel(mode=mode).values)


def draw_samples(result: xr.Dataset, n: int, seed: int = 0) -> np.ndarray:
    """`n` new images: one group's template under warps with standard normal scores on its modes."""
    modes, basis = _modes(result).values, Basis.from_attrs(result.attrs)
    scores = np.random.default_rng(seed).normal(size=(n, len(modes)))
    template = result["template"].values.squeeze(0) if "group" in result.dims else result["template"].values
    return np.array(
        [Warp(basis, velocity).apply(template, fill=None) for velocity in np.tensordot(scores, modes, 1)]
    )


def _modes(result: xr.Dataset) -> xr.DataArray:
    if result.sizes.get("group", 1) > 1:
        raise InputError("this result holds several groups; pick one with .sel(group=...)")
    modes = result["mode_coefficients"].fillna(0)
    return modes.squeeze("group") if "group" in modes.dims else modes
