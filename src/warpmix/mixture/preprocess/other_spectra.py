"""Spectra that come from elsewhere, such as a library, brought onto a cube's spectral axis."""

from typing import Any

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.mixture.preprocess.corrections import absorbance, full_scale_of
from warpmix.mixture.preprocess.spectral_axis import (
    band_widths,
    counts_bands,
    covers,
    in_units_of,
    interpolator,
)

# With more values than this in one band of the cube, a spectrum has detail that interpolation would alias.
MOST_INTERPOLATED = 4


def as_spectra(spectra: Any) -> xr.DataArray:
    """One spectrum or several, as an array (spectrum, band) with a name for each."""
    array = spectra if isinstance(spectra, xr.DataArray) else xr.DataArray(spectra)
    if array.ndim not in (1, 2) or array.dtype.kind not in "iuf" or not array.size:
        raise InputError(
            f"spectra are an array of real numbers (spectrum, band), not {array.dtype} of shape {array.shape}"
        )
    if "band" in array.dims:
        array = array.transpose(..., "band")
    values = np.atleast_2d(array.values).astype(float)
    is_named = array.ndim == 2 and array[array.dims[0]].dtype.kind in "UO"
    names = array[array.dims[0]].values if is_named else [f"spectrum {i + 1}" for i in range(len(values))]
    band = array[array.dims[-1]]
    coords = {"spectrum": np.array(names, str), "band": ("band", band.values, band.attrs)}
    return xr.DataArray(values, coords, ("spectrum", "band"), attrs=array.attrs)


def onto_axis(spectra: xr.DataArray, band: xr.DataArray, what: str) -> np.ndarray:
    """`spectra` (spectrum, band) at the positions of `band`; NaN outside what each of them covers.

    A much finer spectrum is averaged over each band, as a coarser instrument would, and any other is
    interpolated. `what` names the spectra in a refusal.
    """
    if np.array_equal(spectra["band"].values, band.values):
        return spectra.values.copy()
    if counts_bands(spectra["band"].values) or counts_bands(band.values):
        if spectra.sizes["band"] != band.size:
            raise InputError(
                f"{what} has {spectra.sizes['band']} bands and the cube {band.size}, and without both "
                "spectral axes they cannot be matched; give the axes, or spectra with the cube's bands"
            )
        return spectra.values.copy()
    axis, order = np.unique(in_units_of(spectra["band"], band, (what, "the cube")), return_index=True)
    wanted, place = np.unique(band.values, return_inverse=True)
    values = spectra.values[:, order]
    result = np.full((len(values), len(wanted)), np.nan)
    is_known = np.isfinite(values)
    alike: dict[bytes, list[int]] = {}
    for row, known in enumerate(is_known):
        alike.setdefault(known.tobytes(), []).append(row)
    for rows in alike.values():
        known = is_known[rows[0]]
        if known.sum() > 1:
            result[rows] = _resample(axis[known], values[rows][:, known], wanted)
    if np.isnan(result).all():
        raise InputError(
            f"{what}'s spectral axis ({axis[0]:g} to {axis[-1]:g}) does not overlap the cube's "
            f"({wanted[0]:g} to {wanted[-1]:g}); give both in the same units"
        )
    return result[:, place]


def as_absorbance(spectra: np.ndarray) -> np.ndarray:
    """Libraries come in either form. `spectra` are taken for transmittance if most of them point down.

    Most of a spectrum is baseline, so its median lies on the far side of its mean from its bands.
    """
    known = spectra[np.isfinite(spectra).any(axis=1)]
    points_down = np.nanmedian(known, axis=1) > np.maximum(np.nanmean(known, axis=1), 0)
    if 2 * points_down.sum() <= len(known):
        return spectra
    return absorbance(spectra, full_scale_of(known[np.isfinite(known)]))


def refuse_holes(spectra: np.ndarray, axis: np.ndarray, what: str) -> None:
    """Refuse `spectra` (spectrum, band) unless each has a value at every position of `axis`."""
    missing = axis[np.isnan(spectra).any(axis=0)]
    if missing.size:
        raise InputError(
            f"{what} has no values for {missing.size} of the cube's bands, between {missing[0]:g} and "
            f"{missing[-1]:g}; leave those out first, with the preprocessing step `keep` or `cut`"
        )


def _resample(axis: np.ndarray, spectra: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    widths = band_widths(wanted)
    starts = (wanted - widths / 2).clip(axis[0], axis[-1])
    stops = (wanted + widths / 2).clip(axis[0], axis[-1])
    result = interpolator(axis, wanted)(spectra)
    is_finer = np.searchsorted(axis, stops) - np.searchsorted(axis, starts) > MOST_INTERPOLATED
    areas = np.diff(axis) * (spectra[:, 1:] + spectra[:, :-1]) / 2
    integrals = np.pad(areas.cumsum(axis=1), ((0, 0), (1, 0)))
    if is_finer.any():
        below = interpolator(axis, starts[is_finer])(integrals)
        above = interpolator(axis, stops[is_finer])(integrals)
        result[:, is_finer] = (above - below) / (stops - starts)[is_finer]
    return np.where(covers(axis, wanted), result, np.nan)
