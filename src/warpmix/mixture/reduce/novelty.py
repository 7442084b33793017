"""Which spectra of another cube are unlike all that a model was fitted to.

A spectrum's shape is compared with a few dozen typical ones, by the Mahalanobis distance of the variation
about those. Brightness takes no part: it differs from one measurement to the next.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr

from warpmix.mixture.describe.variables import variable
from warpmix.mixture.model.kmeans import kmeans, means_of, nearest
from warpmix.mixture.preprocess.outliers import far_limit
from warpmix.mixture.smoothing import diffuse, usual_step
from warpmix.settings.tuning import TUNED

N_SHAPES = 32
# More pixels than this add nothing to so few typical shapes.
MOST_PIXELS = 2**13
# A difference below this share of the spread of the known shapes is drift between measurements.
DRIFT = 0.25
# No direction has less than this share of the mean variance; nor, with no noise, less than rounding's.
RIDGE = 1e-4
ROUNDING = 1e-10


class Projection(NamedTuple):
    """Spectra, in units of their noise, on a few orthonormal axes."""

    coordinates: np.ndarray
    """(y, x, axis), NaN in holes."""
    remainder: np.ndarray
    """The length (y, x) of what the axes leave out, beyond that of noise."""


def describe_known(projection: Projection) -> xr.Dataset:
    """Typical shapes of the spectra, and how far from them a spectrum may lie."""
    valid = np.isfinite(projection.remainder)
    noise = usual_step(projection.coordinates, valid)
    shapes = _shapes(projection, noise)
    sampled = slice(None, None, 1 + len(shapes) // MOST_PIXELS)
    sample = shapes[sampled]
    clusters = kmeans(sample, N_SHAPES)
    typical = means_of(clusters, sample)
    rest = sample - typical[clusters]
    variances, axes = np.linalg.eigh(rest.T @ rest / len(rest))
    whitening = axes / np.sqrt(np.abs(variances) + RIDGE * variances.mean() + ROUNDING)
    distances = np.linalg.norm(_differences(shapes, typical, whitening) @ whitening.astype("f4"), axis=1)
    # Twice the distance that nearly all keep within. The cut into clusters flatters a small map.
    limit = max(far_limit(distances), 2 * np.sqrt(len(whitening)))
    for _ in range(N_SHAPES):  # Particles that are beyond it are known too.
        if distances.max() <= limit:
            break
        typical = np.vstack([typical, shapes[distances.argmax()]])
        far = distances > limit
        distances[far] = np.linalg.norm(_differences(shapes[far], typical, whitening) @ whitening, axis=1)
    return xr.Dataset(
        {
            "known_shapes": variable("known shape", typical, "Typical shapes of the spectra"),
            "known_whitening": variable("shape shape_2", whitening, "Makes the variation about them white"),
            "known_limit": variable("", float(limit), "Mahalanobis distance beyond which a shape is new"),
            "known_drift": variable("", DRIFT * np.sqrt(sample.var(0).sum()), "Angle put down to drift"),
            "known_noise": variable("", noise, "Median squared step between neighbours"),
        }
    )


def find_unknown(projection: Projection, model: xr.Dataset) -> np.ndarray:
    """The pixels (y, x) that are far from every known shape. A noisier cube is given a wider margin."""
    valid = np.isfinite(projection.remainder)
    noise = float(model["known_noise"])
    whitening = model["known_whitening"].values
    differences = _differences(_shapes(projection, noise), model["known_shapes"].values, whitening)
    noisier = max(1, usual_step(projection.coordinates, valid) / (noise or np.inf))
    distances = np.linalg.norm(differences @ whitening.astype("f4"), axis=1)
    unknown = np.zeros_like(valid)
    unknown[valid] = distances > np.sqrt(noisier) * float(model["known_limit"])
    unknown[valid] &= np.linalg.norm(differences, axis=1) > float(model["known_drift"])
    return unknown


def _shapes(projection: Projection, noise: float) -> np.ndarray:
    """The valid pixels' coordinates and remainders (pixel, ·) at unit length, smoothed within regions."""
    valid = np.isfinite(projection.remainder)
    shapes = np.dstack(projection)
    dark = np.float32(TUNED.dark_level**2 * noise / 2 + ROUNDING)
    shapes /= np.sqrt(np.vecdot(shapes, shapes) + dark)[..., None]
    return diffuse(shapes, valid)[valid]


def _differences(shapes: np.ndarray, typical: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """Each shape less the typical one that is nearest once both are whitened."""
    centre = typical.mean(0).astype(np.float32)
    closest = nearest((shapes - centre) @ whitening.astype(np.float32), (typical - centre) @ whitening)
    return shapes - typical.astype(np.float32)[closest]
