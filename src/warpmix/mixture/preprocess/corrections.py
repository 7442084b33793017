"""Corrections of single spectra. Each takes and returns (pixel, band), on a rising axis."""

import inspect
import warnings
from collections.abc import Callable

import numpy as np

from warpmix.errors import InputError
from warpmix.mixture.preprocess.spectral_axis import stretches
from warpmix.settings.preprocessing import Baseline, Savgol

Correction = Callable[[np.ndarray], np.ndarray]

# Noise takes the transmittance of an opaque pixel to zero or below; absorbance stops at 4.
LEAST_TRANSMITTANCE = 1e-4


def absorbance(spectra: np.ndarray, full_scale: float) -> np.ndarray:
    """-log10 T, where T is the value over `full_scale`."""
    return -np.log10(np.maximum(spectra / full_scale, LEAST_TRANSMITTANCE))


def normalise(spectra: np.ndarray) -> np.ndarray:
    """Each spectrum over its length."""
    length = np.sqrt(np.einsum("pb,pb->p", spectra, spectra, dtype=float))
    return spectra / np.where(length > 0, length, 1)[:, None]


def snv(spectra: np.ndarray) -> np.ndarray:
    """The standard normal variate: mean 0 and standard deviation 1 for each spectrum."""
    return normalise(spectra - spectra.mean(axis=1, keepdims=True, dtype=float)) * np.sqrt(spectra.shape[1])


def emsc(axis: np.ndarray, reference: np.ndarray, order: int) -> Correction:
    """Fit each spectrum as b * reference + polynomial, and return (spectrum - polynomial) / b.

    A spectrum with almost nothing of the reference in it, such as a hole's, is divided by 0.05
    instead of b, which would blow up its noise or turn it over.
    """
    if len(axis) <= order + 2:
        raise InputError(f"emsc of order {order} needs more than {order + 2} bands, and has {len(axis)}")
    polynomials = np.polynomial.legendre.legvander(np.interp(axis, axis[[0, -1]], (-1, 1)), order)
    polynomials = np.linalg.qr(polynomials)[0]
    shape = reference - polynomials @ (reference @ polynomials)
    if np.linalg.norm(shape) <= 1e-9 * np.linalg.norm(reference):
        raise InputError("emsc needs a typical spectrum that is more than a polynomial; leave the step out")

    def correct(spectra: np.ndarray) -> np.ndarray:
        gain = spectra @ (shape / (shape @ shape))
        baseline = (spectra @ polynomials - np.outer(gain, reference @ polynomials)) @ polynomials.T
        return (spectra - baseline) / np.maximum(gain, 0.05)[:, None]

    return correct


def savgol(axis: np.ndarray, settings: Savgol) -> Correction:
    """Local polynomial fits at the bands' true positions: Savitzky and Golay's filter, on any axis."""
    from scipy.sparse import csr_array

    weights, rows, columns = [], [], []
    for bands in stretches(axis):
        window = min(settings.window, len(bands))
        first = (bands - window // 2).clip(bands[0], bands[-1] + 1 - window)
        members = first[:, None] + np.arange(window)
        offsets = axis[members] - axis[bands, None]
        unit = np.where(offsets.any(axis=1), abs(offsets).max(axis=1), 1)[:, None]
        fits = np.linalg.pinv((offsets / unit)[..., None] ** np.arange(min(settings.order + 1, window)))
        if settings.derivative < window:
            factor = np.prod(np.arange(1, settings.derivative + 1) / unit, axis=1, keepdims=True)
            weights.append((factor * fits[:, settings.derivative]).ravel())
            rows.append(bands.repeat(window))
            columns.append(members.ravel())
    if not weights:
        raise InputError(f"savgol needs more than {settings.derivative} adjacent bands for this derivative")
    matrix = csr_array((np.hstack(weights), (np.hstack(rows), np.hstack(columns))), shape=(len(axis),) * 2)
    return lambda spectra: (matrix @ spectra.T).T


def baseline(axis: np.ndarray, settings: Baseline) -> Correction:
    """Subtract pybaselines' fit, on each stretch of the axis between gaps."""
    import pybaselines

    if settings.method.startswith("_") or not inspect.isfunction(
        getattr(pybaselines.Baseline, settings.method, None)
    ):
        raise InputError(f"pybaselines has no method {settings.method!r}; try arpls, asls, modpoly or snip")
    parts = stretches(axis)
    fitters = [getattr(pybaselines.Baseline(axis[bands]), settings.method) for bands in parts]

    def baseline_of(values: np.ndarray, fit: Callable) -> np.ndarray:
        if len(values) < 5:  # Too short to tell a peak from its baseline.
            return values.min()
        if not np.diff(values, 2).any():  # A straight line, on which some methods fail.
            return values
        try:
            return fit(values, **settings.options)[0]
        except (TypeError, ValueError, RuntimeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"baseline {settings.method}: {cause}; check its options") from None

    def correct(spectra: np.ndarray) -> np.ndarray:
        result = spectra.astype(float)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pybaselines.utils.ParameterWarning)  # There would be one a pixel.
            for bands, fit in zip(parts, fitters, strict=True):
                for values in result[:, bands[0] : bands[-1] + 1]:
                    values -= baseline_of(values, fit)
        return result

    return correct
