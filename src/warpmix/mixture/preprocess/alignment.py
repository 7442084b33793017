"""A shift of the spectral axis between two cubes that share some of their materials."""

import numpy as np
import xarray as xr

from warpmix.mixture.preprocess.corrections import normalise
from warpmix.mixture.preprocess.spectral_axis import interpolator, stretches

N_SHAPES = 8
N_SPECTRA = 128
# In bands. A drift of calibration is smaller; a wider search starts to pair a peak with its neighbour.
LARGEST_SHIFT = 4
# Fewer bands are separate channels rather than samples of a curve.
LEAST_BANDS = 48
# A shift must remove this share of the misfit. Most of a real misfit is chemistry, so the share is small.
LEAST_GAIN = 0.04
# Two bands to either side, the misfit must be this many times as large. Other materials fit badly anywhere.
LEAST_SHARPNESS = 1.5
# And a quarter of the spectra must be this well explained: one peak in common may be chance.
LEAST_EXPLAINED = 0.9


def main_shapes(sample: np.ndarray) -> np.ndarray:
    """The leading right singular vectors (shape, band) of spectra at unit length."""
    spectra = _smoothed(sample)
    vectors = np.linalg.eigh(spectra @ spectra.T).eigenvectors[:, : -N_SHAPES - 1 : -1]
    return normalise(vectors.T @ spectra).astype(np.float32)


def find_shift(shapes: np.ndarray, axis: np.ndarray, sample: np.ndarray) -> float:
    """By how much the peaks of `sample` (pixel, band) lie above those of `shapes`, on a rising `axis`.

    It minimises the mean log misfit of the spectra to combinations of the shapes and a baseline. The
    logarithm lets the materials that both cubes have decide, in whatever proportions they come.
    The result is 0 unless the evidence is clear.
    """
    from scipy.linalg import orth
    from scipy.optimize import minimize_scalar

    margin = LARGEST_SHIFT + 2
    inner = np.concatenate([bands[margin:-margin] for bands in stretches(axis)])
    if len(inner) < LEAST_BANDS - 2 * margin:
        return 0.0
    baselines = np.polynomial.legendre.legvander(np.interp(axis[inner], axis[[0, -1]], (-1, 1)), 2)
    known = orth(np.column_stack([baselines, shapes[:, inner].T]))
    own = orth(main_shapes(sample).T.astype(float)).T  # The sample's own shapes leave out most of its noise.
    scores = _smoothed(sample) @ own.T

    def misfits(shift: float, basis: np.ndarray) -> np.ndarray:
        moved = interpolator(axis - shift, axis[inner])(own)
        rest = moved - moved @ basis @ basis.T
        return np.maximum(np.vecdot(scores @ (rest @ rest.T), scores), 1e-12)  # The rounding of float32.

    def cost(shift: float) -> float:
        return float(np.log(misfits(shift, known)).mean())

    spacing = float(np.median(np.diff(axis)))
    trials = spacing * np.arange(-LARGEST_SHIFT, LARGEST_SHIFT + 0.1, 0.5)
    costs = np.array([cost(shift) for shift in trials])
    best = int(costs.argmin())
    if best in (0, len(trials) - 1):
        return 0.0
    found = minimize_scalar(cost, bounds=trials[[best - 1, best + 1]], options={"xatol": spacing / 200})
    is_better = found.fun - cost(0) < np.log(1 - LEAST_GAIN)
    beside = min(cost(found.x - 2 * spacing), cost(found.x + 2 * spacing))
    is_sharp = beside - found.fun > np.log(LEAST_SHARPNESS)
    explained = 1 - misfits(found.x, known) / misfits(found.x, orth(baselines))
    is_shared = np.quantile(explained, 0.75) > LEAST_EXPLAINED
    return float(found.x) if is_better and is_sharp and is_shared else 0.0


def shift_note(shift: float, band: xr.DataArray) -> str:
    """What the report says of a shift."""
    amount = f"{shift:+.2g} {band.attrs.get('units', '')}".strip()
    return f"The spectral axis was off by {amount}, and was aligned; `preprocessing.align: false` keeps it."


def _smoothed(sample: np.ndarray) -> np.ndarray:
    """Some of the spectra, at unit length. Raw noise would favour half-band shifts, which average it."""
    spectra = sample[:: -(-len(sample) // N_SPECTRA)].astype(float)
    for spectrum in spectra:
        if not (known := np.isfinite(spectrum)).all():
            spectrum[:] = (
                np.interp(np.arange(len(known)), np.flatnonzero(known), spectrum[known]) if known.any() else 0
            )
    for _ in range(2):
        padded = np.pad(spectra, ((0, 0), (1, 1)), mode="edge")
        spectra = (padded[:, :-2] + 2 * spectra + padded[:, 2:]) / 4
    return normalise(spectra)
