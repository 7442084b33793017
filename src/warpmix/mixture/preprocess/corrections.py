"""Corrections of single spectra. Each takes and returns (pixel, band), on a rising axis."""

import inspect
import warnings
from collections.abc import Callable

import numpy as np

from warpmix.errors import InputError
from warpmix.mixture.preprocess.spectral_axis import band_widths, bands_in_window, stretches
from warpmix.settings.preprocessing import Baseline, Normalise, Savgol, Threshold

Correction = Callable[[np.ndarray], np.ndarray]

# Noise takes the transmittance of an opaque pixel to zero or below; absorbance stops at 4.
LEAST_TRANSMITTANCE = 1e-4
# EMSC divides by no less: a hole has nothing of the reference, and its noise would blow up or turn over.
LEAST_GAIN = 0.05


def absorbance(spectra: np.ndarray, full_scale: float) -> np.ndarray:
    """-log10 T, where T is the value over `full_scale`."""
    return -np.log10(np.maximum(spectra / full_scale, LEAST_TRANSMITTANCE))


def full_scale_of(transmittance: np.ndarray) -> int:
    """100 for per cent and 1 for a fraction, which noise and glints never take to twice its range."""
    return 100 if np.median(transmittance) > 2 else 1


def normalise(spectra: np.ndarray) -> np.ndarray:
    """Each spectrum over its length."""
    length = np.sqrt(np.einsum("pb,pb->p", spectra, spectra, dtype=float))
    return spectra / np.where(length > 0, length, 1)[:, None]


def snv(spectra: np.ndarray) -> np.ndarray:
    """The standard normal variate: mean 0 and standard deviation 1 for each spectrum."""
    return normalise(spectra - spectra.mean(axis=1, keepdims=True, dtype=float)) * np.sqrt(spectra.shape[1])


def normaliser(axis: np.ndarray, settings: Normalise) -> Correction:
    """Divide by the length; or by the area under |spectrum|, or its largest value, within a range."""
    window = settings.area or settings.peak
    if window is None:
        return normalise
    bands = np.arange(len(axis)) if window is True else bands_in_window(axis, window, "normalise")
    widths = band_widths(axis[bands])
    if settings.area and not widths.any():
        raise InputError("normalise needs two bands or more for an area; widen the range")

    def correct(spectra: np.ndarray) -> np.ndarray:
        heights = abs(spectra[:, bands[0] : bands[-1] + 1])
        size = heights @ widths if settings.area else heights.max(axis=1)
        return spectra / np.where(size > 0, size, 1)[:, None]

    return correct


def binner(axis: np.ndarray, size: int) -> Correction:
    """Means of `size` adjacent bands. No bin spans a gap, so the last of a stretch may hold fewer."""
    starts = np.concatenate([bands[::size] for bands in stretches(axis)])
    counts = np.diff(starts, append=len(axis)).astype(np.float32)
    return lambda spectra: np.add.reduceat(spectra, starts, axis=-1) / counts


def threshold(axis: np.ndarray, settings: Threshold) -> Callable[[np.ndarray], np.ndarray]:
    """A function that says which of the spectra (..., band) are kept."""
    bands = bands_in_window(axis, settings.band, "threshold")
    least = -np.inf if settings.above is None else settings.above
    most = np.inf if settings.below is None else settings.below

    def keeps(spectra: np.ndarray) -> np.ndarray:
        value = spectra[..., bands].mean(axis=-1)
        return (least < value) & (value < most)

    return keeps


def emsc(axis: np.ndarray, reference: np.ndarray, interferents: np.ndarray, order: int) -> Correction:
    """Fit spectrum = b reference + polynomial + Σ cⱼ interferentⱼ; return (spectrum - the last two) / b."""
    from scipy.linalg import orth

    n_terms = order + 2 + len(interferents)
    if len(axis) <= n_terms:
        raise InputError(f"emsc of order {order} needs more than {n_terms} bands, and has {len(axis)}")
    polynomials = np.polynomial.legendre.legvander(np.interp(axis, axis[[0, -1]], (-1, 1)), order)
    nuisance = orth(np.column_stack([polynomials, normalise(interferents).T]))
    shape = reference - nuisance @ (reference @ nuisance)
    if np.linalg.norm(shape) <= 1e-6 * np.linalg.norm(reference):
        raise InputError(
            "emsc needs a reference or typical spectrum that is more than a polynomial and the interferents; "
            "give another, or leave the step out"
        )

    def correct(spectra: np.ndarray) -> np.ndarray:
        gain = spectra @ (shape / (shape @ shape))
        unwanted = (spectra @ nuisance - np.outer(gain, reference @ nuisance)) @ nuisance.T
        return (spectra - unwanted) / np.maximum(gain, LEAST_GAIN)[:, None]

    return correct


def savgol(axis: np.ndarray, settings: Savgol) -> Correction:
    """Local polynomial fits at the bands' true positions: Savitzky and Golay's filter, on any axis."""
    from scipy.sparse import csr_array

    weights = []
    rows = []
    columns = []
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
