"""Which spectra of another cube are unlike all that a model was fitted to."""

import numpy as np
import xarray as xr

from warpmix.mixture.model.kmeans import kmeans, means_of, nearest
from warpmix.mixture.preprocess.outliers import far_limit
from warpmix.mixture.smoothing import usual_step
from warpmix.settings.tuning import TUNED

# More pixels than this add nothing to a few dozen typical shapes.
MOST_PIXELS = 2**13
# A difference below this share of the spread of the known shapes is drift between measurements.
DRIFT = 0.25


def describe_known(coordinates: np.ndarray, energy: np.ndarray) -> xr.Dataset:
    """Typical shapes of spectra, and how far from them a spectrum may lie.

    `coordinates` (y, x, axis) are orthonormal, and `energy` (y, x) is the whole spectrum's squared length.
    """
    valid = np.isfinite(energy)
    noise = usual_step(coordinates, valid)
    dark = TUNED.dark_level**2 * noise / 2
    shapes, outside = _shapes(coordinates[valid], energy[valid], dark)
    sample = shapes[:: 1 + len(shapes) // MOST_PIXELS]
    typical = means_of(kmeans(sample, TUNED.n_gaussians // 2), sample)
    # The sample may miss a particle; each that it missed, farthest first, is a typical shape too.
    squares = _squared_distances(shapes, typical)
    for _ in range(TUNED.n_gaussians // 2):
        if squares.max() <= max(far_limit(np.sqrt(squares[:: 1 + len(shapes) // MOST_PIXELS])) ** 2, 0):
            break
        typical = np.vstack([typical, shapes[squares.argmax()]])
        squares = np.minimum(squares, _squared_distances(shapes, typical[-1:]))
    squares += outside
    usual = np.median(squares)
    margin = far_limit(np.sqrt(np.maximum(squares - usual, 0))) ** 2
    levels = {
        "known_dark": (dark, "Squared length below which a spectrum has no shape"),
        "known_noise": (noise, "Median squared step between neighbours"),
        "known_limit": (usual + margin, "Squared distance from a typical shape that noise explains"),
        "known_drift": (DRIFT**2 * shapes.var(0).sum(), "Squared distance that is put down to drift"),
    }
    return xr.Dataset(
        {"known_shapes": (("known", "coordinate"), typical, {"long_name": "Typical shapes of the spectra"})}
        | {name: ((), float(value), {"long_name": text}) for name, (value, text) in levels.items()}
    )


def find_unknown(coordinates: np.ndarray, energy: np.ndarray, model: xr.Dataset) -> np.ndarray:
    """The pixels (y, x) that are far from every known shape. A noisier cube is given a wider margin."""
    valid = np.isfinite(energy)
    shapes, outside = _shapes(coordinates[valid], energy[valid], float(model["known_dark"]))
    squares = _squared_distances(shapes, model["known_shapes"].values) + outside
    noisier = max(1, usual_step(coordinates, valid) / (float(model["known_noise"]) or np.inf))
    unknown = np.zeros_like(valid)
    unknown[valid] = squares > noisier * float(model["known_limit"]) + float(model["known_drift"])
    return unknown


def _shapes(coordinates: np.ndarray, energy: np.ndarray, dark: float) -> tuple[np.ndarray, np.ndarray]:
    """The coordinates of spectra of unit length, and the squared length of what they leave out."""
    squared_length = energy + np.float32(dark) + np.finfo(np.float32).tiny
    outside = np.maximum(energy - np.vecdot(coordinates, coordinates), 0) / squared_length
    return coordinates / np.sqrt(squared_length)[:, None], outside + 1e-6  # What rounding leaves.


def _squared_distances(shapes: np.ndarray, typical: np.ndarray) -> np.ndarray:
    difference = shapes - typical[nearest(shapes, typical)]
    return np.vecdot(difference, difference)
