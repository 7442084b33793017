"""Spectral axes: ranges, gaps, and the passage from one axis to another."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from warpmix.errors import InputError
from warpmix.settings.preprocessing import Step

# A spacing this many times the usual one nearby is a gap: one missing band is bridged, two are not.
GAP = 2.5
# Units that differ by a factor alone: what each measures, and its size.
UNITS = {
    "cm-1": ("wavenumber", 1.0),
    "nm": ("length", 1.0),
    "um": ("length", 1e3),
    "eV": ("energy", 1.0),
    "keV": ("energy", 1e3),
}


def bands_in_ranges(axis: np.ndarray, steps: Iterable[Step]) -> np.ndarray:
    """Which bands are left by the `keep` and `cut` among `steps`."""
    left = np.ones(len(axis), bool)
    for step in steps:
        if ranges := step.keep or step.cut:
            inside = np.any([(min(ends) <= axis) & (axis <= max(ends)) for ends in ranges], axis=0)
            left &= inside if step.keep else ~inside
            if not left.any():
                raise InputError(
                    f"`{step.name}: {[list(ends) for ends in ranges]}` leaves no band: the axis runs from "
                    f"{axis.min():g} to {axis.max():g}; give ranges in its units"
                )
    return left


def gaps(axis: np.ndarray) -> np.ndarray:
    """For each pair of successive bands of a rising axis, whether a gap parts them."""
    spacing = np.diff(axis)
    if not spacing.size:
        return np.zeros(0, bool)
    usual = np.median(sliding_window_view(np.pad(spacing, 4, mode="reflect"), 9), axis=1)
    return (spacing > GAP * usual) & (usual > 0)


def stretches(axis: np.ndarray) -> list[np.ndarray]:
    """The indices of a rising axis, split at its gaps."""
    return np.split(np.arange(len(axis)), np.flatnonzero(gaps(axis)) + 1)


def band_picker(indices: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that copies these bands out of spectra; through a slice where it can, which is faster."""
    if (np.diff(indices) == 1).all():
        return lambda spectra: spectra[..., indices[0] : indices[-1] + 1].copy()
    return lambda spectra: spectra.take(indices, axis=-1)


def bands_in_window(axis: np.ndarray, window: tuple[float, float], what: str) -> np.ndarray:
    """The indices of a rising axis within `window`; or the nearest band, if the window falls between two."""
    inside = np.flatnonzero((min(window) <= axis) & (axis <= max(window)))
    centre = np.mean(window, keepdims=True)
    if inside.size:
        return inside
    if covers(axis, centre).all():
        return abs(axis - centre).argmin(keepdims=True)
    where = f"{window[0]:g}" if window[0] == window[1] else f"{min(window):g} to {max(window):g}"
    raise InputError(
        f"{what} needs a band at {where}, and there is none: the bands that are used run from "
        f"{axis[0]:g} to {axis[-1]:g}; give a position in the units of the axis, outside any cut"
    )


def band_widths(axis: np.ndarray) -> np.ndarray:
    """Weights that integrate over a rising axis by the trapezoid rule. Gaps add nothing."""
    halves = np.where(gaps(axis), 0, np.diff(axis)) / 2
    return np.append(halves, 0) + np.append(0, halves)


def covers(axis: np.ndarray, wanted: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Which of the positions `wanted` lie on a stretch of a rising axis, to half a band and `margin`."""
    if len(axis) < 2:
        return np.isin(wanted, axis)
    right = np.searchsorted(axis, wanted).clip(1, len(axis) - 1)
    distance = np.minimum(abs(wanted - axis[right - 1]), abs(wanted - axis[right]))
    is_between = (axis[0] <= wanted) & (wanted <= axis[-1]) & ~gaps(axis)[right - 1]
    return is_between | (distance <= np.median(np.diff(axis)) / 2 + margin)


def in_units_of(source: xr.DataArray, target: xr.DataArray, whose: tuple[str, str]) -> np.ndarray:
    """The positions of the axis `source` in the units of `target`. `whose` names the two, for a refusal."""
    ours = UNITS.get(_plain_units(source))
    theirs = UNITS.get(_plain_units(target))
    if not (ours and theirs):
        return source.values.astype(float)
    if ours[0] != theirs[0]:
        raise InputError(
            f"{whose[0]}'s spectral axis is in {source.attrs['units']} and {whose[1]}'s in "
            f"{target.attrs['units']}; convert one of the axes"
        )
    return source.values.astype(float) * (ours[1] / theirs[1])


def resampler(
    source: xr.DataArray, target: xr.DataArray, shift: float = 0.0
) -> Callable[[np.ndarray], np.ndarray]:
    """Interpolation from the `source` axis, less `shift`, to `target`, which it must cover to half a band."""
    axis = in_units_of(source, target, ("the cube", "the model"))
    wanted = target.values
    missing = wanted[~covers(np.unique(axis), wanted)]
    if missing.size or np.ptp(axis) == 0:
        raise InputError(
            f"the cube's spectral axis ({axis.min():g} to {axis.max():g}) misses {missing.size} of the "
            f"model's bands ({wanted.min():g} to {wanted.max():g}); fit the model again on the ranges that "
            "both cubes have, with the preprocessing steps `keep` or `cut`"
        )
    return interpolator(axis - shift, wanted)


def interpolator(positions: np.ndarray, wanted: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from spectra (..., band) at `positions` to spectra at `wanted`.

    It is the cubic through the four nearest bands, since a line would lower narrow peaks by several per
    cent. It is a line beside a missing value, and constant beyond the end of a stretch.
    """
    from scipy.sparse import csr_array

    axis, order = np.unique(positions, return_index=True)
    is_gap = gaps(axis)
    left = (np.searchsorted(axis, wanted) - 1).clip(0, len(axis) - 2)
    fraction = ((wanted - axis[left]) / (axis[left + 1] - axis[left])).clip(0, 1)
    fraction = np.where(is_gap[left], fraction.round(), fraction).round(9)
    nodes = (left[:, None] + np.arange(-1, 3)).clip(0, len(axis) - 1)
    line = np.zeros(nodes.shape)
    line[:, 1] = 1 - fraction
    line[:, 2] = fraction

    ends_stretch = np.pad(is_gap, 1, constant_values=True)
    is_inner = ~(ends_stretch[left] | ends_stretch[left + 2]) & (fraction % 1 > 0)
    offsets = axis[nodes[is_inner]] - wanted[is_inner, None]
    cubic = line.copy()
    for node in range(4):  # Lagrange's weights.
        others = np.delete(offsets, node, axis=1)
        cubic[is_inner, node] = np.prod(others / (others - offsets[:, [node]]), axis=1)

    def as_matrix(weights: np.ndarray) -> csr_array:
        rows, columns = np.nonzero(weights)  # A band without weight may hold no data, and must not count.
        entries = (weights[rows, columns], (rows, order[nodes[rows, columns]]))
        return csr_array(entries, shape=(len(wanted), len(positions)))

    matrices = [as_matrix(cubic), as_matrix(line)]

    def interpolate(spectra: np.ndarray) -> np.ndarray:
        dtype = np.result_type(spectra.dtype, np.float32)
        flat = spectra.reshape(-1, len(positions))
        result = _by_pieces(matrices[0].astype(dtype), flat)
        holed = np.flatnonzero(~np.isfinite(result).all(axis=1))
        linear = _by_pieces(matrices[1].astype(dtype), flat[holed])
        result[holed] = np.where(np.isfinite(result[holed]), result[holed], linear)
        return result.reshape(*spectra.shape[:-1], len(wanted))

    return interpolate


def _by_pieces(matrix: Any, spectra: np.ndarray, pixels: int = 128) -> np.ndarray:
    """spectra @ matrix.T. SciPy transposes the spectra, which is quick only while they fit in the cache."""
    result = np.empty((len(spectra), matrix.shape[0]), matrix.dtype)
    for start in range(0, len(spectra), pixels):
        result[start : start + pixels] = (matrix @ spectra[start : start + pixels].T).T
    return result


def counts_bands(axis: np.ndarray) -> bool:
    """Whether the axis only numbers the bands, and so says nothing of where they lie."""
    return bool(axis[0] in (0, 1) and (np.diff(axis) == 1).all())


def _plain_units(axis: xr.DataArray) -> str:
    """One spelling for the usual units; empty for any other, of which nothing can be said."""
    units = "".join(filter(str.isalnum, str(axis.attrs.get("units", "")).lower()))
    spellings = {
        "cm-1": ("cm1", "1cm", "cm¹", "wavenumber"),
        "nm": ("nm", "nanomet"),
        "um": ("um", "µm", "μm", "micro"),
        "eV": ("ev",),
        "keV": ("kev",),
    }
    return next((name for name, starts in spellings.items() if units.startswith(starts)), "")
