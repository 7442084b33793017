"""The reduction stage: from spectra to a few features, reading a block of rows at a time."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy.fft import dct, dctn
from scipy.linalg import eigh, eigvalsh

from warpmix.lazy import row_blocks
from warpmix.mixture.outliers import are_outliers, isolation, replace_outliers
from warpmix.mixture.smoothing import blur, local_mean, steps
from warpmix.parallel import serial_blas
from warpmix.settings.cubes import Reduction

CANDIDATES = 40
PIXELS_FOR_A_FEATURE = 8
EDGE_MARGIN = 1.04
LEAST_NOISE = 1e-4


@serial_blas()
def reduce_cube(preprocessed: xr.Dataset, settings: Reduction, seed: int) -> xr.Dataset:
    """`features` = (spectra - `centre`) @ `loadings`, NaN where there is no data."""
    spectra = preprocessed["spectra"].variable
    centre, suspects = _survey(spectra)
    suspects &= settings.replace_outliers
    usable = preprocessed["valid"].values.astype(bool) & ~suspects
    affordable = min(settings.max_components, max(1, usable.sum() // PIXELS_FOR_A_FEATURE))
    most = min(settings.n_components or affordable, len(centre))
    if settings.kind == "projection":
        loadings = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(centre), most)))[0]
    else:
        loadings, n_signals = _principal_axes(spectra, centre, usable, settings.kind == "mnf", most)
        loadings = loadings[:, : max(n_signals, most if settings.n_components else 1)]
    features = _project(spectra, centre, loadings)
    rotation = _by_noise_fraction(features, usable) if settings.kind == "mnf" else np.eye(loadings.shape[1])
    rotation = rotation[:, :most] * _signs(loadings @ rotation[:, :most])
    model = xr.Dataset(
        {
            "loadings": (("input_band", "component"), loadings @ rotation, {"long_name": "Weights of bands"}),
            "centre": ("input_band", centre, {"long_name": "Spectrum that is subtracted first"}),
            "replace_outliers": ((), int(settings.replace_outliers), {"long_name": "Outliers are replaced"}),
        }
    )
    return _finish(features @ rotation.astype(np.float32), suspects, model, preprocessed)


@serial_blas()
def apply_reduction(preprocessed: xr.Dataset, model: xr.Dataset) -> xr.Dataset:
    """The features of other spectra, under the reduction that `model` holds."""
    spectra, model = preprocessed["spectra"].variable, reduction_state(model)
    features = _project(spectra, model["centre"].values, model["loadings"].values)
    return _finish(features, _survey(spectra)[1], model, preprocessed)


def reduction_state(reduced: xr.Dataset) -> xr.Dataset:
    """The variables that `apply_reduction` needs."""
    return xr.Dataset({name: reduced[name].variable for name in ("loadings", "centre", "replace_outliers")})


def _finish(features: np.ndarray, suspects: np.ndarray, model: xr.Dataset, source: xr.Dataset) -> xr.Dataset:
    replaced = replace_outliers(features, suspects) if model["replace_outliers"] else 0
    notes = f"Pixels far from all their neighbours, labelled as those are: {replaced:,}." if replaced else ""
    return (
        model.assign(features=(("y", "x", "component"), features, {"long_name": "Features"}))
        .assign_coords(y=source["y"].variable, x=source["x"].variable)
        .assign_attrs(title="Features of the spectra", notes=notes)
    )


def _with_margins(spectra: xr.Variable) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Blocks with a row to spare on each side: their rows in the map, their own rows within, and values."""
    for rows in row_blocks(spectra.shape):
        wide = slice(max(0, rows.start - 1), rows.stop + 1)
        yield wide, slice(rows.start - wide.start, rows.stop - wide.start), spectra[wide].values


def _survey(spectra: xr.Variable) -> tuple[np.ndarray, np.ndarray]:
    """A typical spectrum, and which pixels are outliers."""
    distances, sample = np.empty(spectra.shape[:2]), []
    for wide, own, block in _with_margins(spectra):
        distances[wide][own] = isolation(block)[own]
        sample.append(block[own][np.isfinite(block[own, :, 0])][:: 1 + distances.size // 256].copy())
    return np.median(np.concatenate(sample), axis=0), are_outliers(distances)


def _principal_axes(
    spectra: xr.Variable, centre: np.ndarray, usable: np.ndarray, spatial: bool, least: int
) -> tuple[np.ndarray, int]:
    """The leading axes (band, axis), and how many stand above the Marchenko-Pastur edge of white noise.

    With `spatial`, bands are scaled by their noise and pixels are local means, in which a faint material
    stands out further. Every other row and column of those is enough.
    """
    n_bands, passes = len(centre), int(spatial)
    mask = usable.astype(np.float32)
    weights = blur(mask, passes) ** 2 / np.maximum(blur(mask, passes, centre=4), 1)  # 1 / noise variance
    if spatial and usable.sum() > 100:
        weights[1::2] = weights[:, 1::2] = 0
    products, total = np.zeros((n_bands, n_bands)), np.zeros(n_bands)
    roughness, n_steps = np.zeros(n_bands), 0
    for wide, own, block in _with_margins(spectra):
        block = block - centre
        differences = steps(block[own.start :], usable[wide][own.start :])
        roughness, n_steps = roughness + np.abs(differences).sum(0, dtype=float), n_steps + len(differences)
        chosen = weights[wide][own] > 0
        roots = np.sqrt(weights[wide][own][chosen], dtype=float)
        rows = local_mean(block, usable[wide], passes)[own][chosen] * roots[:, None]
        products += rows.T @ rows
        total += roots @ rows
    n = np.count_nonzero(weights)
    covariance = (products - np.outer(total, total) / weights.sum(dtype=float)) / n
    # For Gaussian noise, E|step| = 2 σ / √π. Without neighbours, all variation counts as noise.
    noise = (
        roughness / n_steps * np.sqrt(np.pi) / 2
        if roughness.any()
        else np.sqrt(np.abs(covariance.diagonal()))
    )
    noise = np.maximum(noise, LEAST_NOISE * noise.max() or 1)
    scale = 1 / noise if spatial else np.full(n_bands, np.mean(noise**2) ** -0.5)
    covariance *= np.outer(scale, scale)
    cosines = _useful_cosines(covariance, n, least) if spatial else np.eye(n_bands)
    size = cosines.shape[1]
    wanted = min(size, max(least, min(CANDIDATES, n // 4)))
    values, axes = eigh(cosines.T @ covariance @ cosines, subset_by_index=(size - wanted, size - 1))
    n_signals = n_bands if n_bands <= least else int(np.sum(values > _noise_edge(size, n)))
    return scale[:, None] * (cosines @ axes[:, ::-1]), n_signals


def _noise_edge(size: int, n: int) -> float:
    """Marchenko and Pastur's largest eigenvalue for `n` samples of unit white noise, with a margin."""
    return EDGE_MARGIN * (1 + np.sqrt(size / n)) ** 2


def _useful_cosines(covariance: np.ndarray, n: int, least: int) -> np.ndarray:
    """The slow cosines along the spectrum (band, cosine), halved while those left out hold only noise.

    Fewer dimensions lower the noise's edge, which uncovers faint materials.
    """
    n_bands = size = len(covariance)
    cosines = dct(np.eye(n_bands), norm="ortho")
    rotated = dctn(covariance, norm="ortho")
    while (half := size // 2) >= 2 * least:
        rest = n_bands - half
        if eigvalsh(rotated[half:, half:], subset_by_index=(rest - 1, rest - 1))[0] > _noise_edge(rest, n):
            break
        size = half
    return cosines[:, :size]


def _by_noise_fraction(scores: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Green's minimum noise fraction: axes of unit noise, by falling variance. Noise is what neighbours
    do not share."""
    d = scores.shape[2]
    signal, noise, n_steps = np.zeros((d, d)), np.zeros((d, d)), 0
    mean = scores.mean((0, 1), dtype=float, where=usable[..., None])
    for rows in row_blocks(scores.shape):
        block = scores[rows] - mean
        present, differences = block[usable[rows]], steps(block, usable[rows])
        signal += present.T @ present / usable.sum()
        noise, n_steps = noise + differences.T @ differences / 2, n_steps + len(differences)
    # The ridge bounds the features' range, for single precision, where there is next to no noise.
    ridge = LEAST_NOISE * (signal + np.eye(d))
    return eigh(signal, noise / max(n_steps, 1) + ridge)[1][:, ::-1]


def _project(spectra: xr.Variable, centre: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    features = np.empty((*spectra.shape[:2], loadings.shape[1]), np.float32)
    for rows in row_blocks(spectra.shape):
        block = (spectra[rows].values - centre).reshape(-1, len(centre))
        features[rows] = (block @ loadings.astype(np.float32)).reshape(features[rows].shape)
    return features


def _signs(loadings: np.ndarray) -> np.ndarray:
    """Makes each column's largest weight positive, whatever sign the eigensolver chose."""
    return np.where(loadings.max(0) >= -loadings.min(0), 1.0, -1.0)
