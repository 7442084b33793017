"""The reduction stage: from spectra to a few features, reading a block of rows at a time."""

import numpy as np
import xarray as xr

from warpmix.lazy import row_blocks
from warpmix.mixture.preprocess.outliers import far_limit, isolation, replace_outliers
from warpmix.mixture.reduce.principal_axes import noise_fraction_axes, principal_axes
from warpmix.mixture.smoothing import blocks_with_margins
from warpmix.parallel import serial_blas
from warpmix.settings.cubes import Reduction

PIXELS_FOR_A_FEATURE = 8


@serial_blas()
def reduce_cube(preprocessed: xr.Dataset, settings: Reduction, seed: int) -> xr.Dataset:
    """`features` = (spectra - `centre`) @ `loadings`, NaN where there is no data."""
    spectra = preprocessed["spectra"].variable
    centre, suspects = _survey(spectra)
    usable = preprocessed["valid"].values.astype(bool) & ~(suspects & settings.replace_outliers)
    affordable = min(settings.max_components, max(1, usable.sum() // PIXELS_FOR_A_FEATURE))
    most = min(settings.n_components or affordable, len(centre))
    if settings.kind == "projection":
        loadings = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(centre), most)))[0]
    else:
        loadings, n_signals = principal_axes(spectra, centre, usable, most, spatial=settings.kind == "mnf")
        loadings = loadings[:, : max(n_signals, most if settings.n_components else 1)]
    features = _project(spectra, centre, loadings)
    rotation = noise_fraction_axes(features, usable) if settings.kind == "mnf" else np.eye(loadings.shape[1])
    rotation = rotation[:, :most] * _signs(loadings @ rotation[:, :most])
    model = xr.Dataset(
        {
            "loadings": (("input_band", "component"), loadings @ rotation, {"long_name": "Weights of bands"}),
            "centre": ("input_band", centre, {"long_name": "Spectrum that is subtracted first"}),
            "replace_outliers": ((), int(settings.replace_outliers), {"long_name": "Outliers are replaced"}),
        }
    )
    return _finish(features @ rotation.astype(np.float32), model, preprocessed)


@serial_blas()
def apply_reduction(preprocessed: xr.Dataset, model: xr.Dataset) -> xr.Dataset:
    """The features of other spectra, under the reduction that `model` holds."""
    spectra, model = preprocessed["spectra"].variable, reduction_state(model)
    features = _project(spectra, model["centre"].values, model["loadings"].values)
    return _finish(features, model, preprocessed)


def reduction_state(reduced: xr.Dataset) -> xr.Dataset:
    """The variables that `apply_reduction` needs."""
    return xr.Dataset({name: reduced[name].variable for name in ("loadings", "centre", "replace_outliers")})


def _finish(features: np.ndarray, model: xr.Dataset, source: xr.Dataset) -> xr.Dataset:
    replaced = replace_outliers(features) if model["replace_outliers"] else 0
    notes = f"Hot or dead pixels, given a neighbour's class: {replaced:,}." if replaced else ""
    return (
        model.assign(features=(("y", "x", "component"), features, {"long_name": "Features"}))
        .assign_coords(y=source["y"].variable, x=source["x"].variable)
        .assign_attrs(title="Features of the spectra", notes=notes)
    )


def _survey(spectra: xr.Variable) -> tuple[np.ndarray, np.ndarray]:
    """A typical spectrum, and the isolated pixels, which must not sway the axes."""
    distances, sample = np.empty(spectra.shape[:2]), []
    for wide, own, block in blocks_with_margins(spectra):
        distances[wide][own] = isolation(block)[own]
        sample.append(block[own][np.isfinite(block[own, :, 0])][:: 1 + distances.size // 256].copy())
    return np.median(np.concatenate(sample), axis=0), distances > far_limit(distances)


def _project(spectra: xr.Variable, centre: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    features = np.empty((*spectra.shape[:2], loadings.shape[1]), np.float32)
    for rows in row_blocks(spectra.shape):
        block = (spectra[rows].values - centre).reshape(-1, len(centre))
        features[rows] = (block @ loadings.astype(np.float32)).reshape(features[rows].shape)
    return features


def _signs(loadings: np.ndarray) -> np.ndarray:
    """Makes each column's largest weight positive, whatever sign the eigensolver chose."""
    return np.where(loadings.max(0) >= -loadings.min(0), 1.0, -1.0)
