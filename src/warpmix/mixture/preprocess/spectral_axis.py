"""Spectral axes: ranges, gaps, and the passage from one axis to another."""

from collections.abc import Callable, Iterable

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from warpmix.errors import InputError
from warpmix.settings.preprocessing import Step

# A spacing this many times the usual one nearby is a gap: one missing band is bridged, two are not.
GAP = 2.5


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


def resampler(source: xr.DataArray, target: xr.DataArray) -> Callable[[np.ndarray], np.ndarray]:
    """Linear interpolation from the `source` axis to `target`, which it must cover to half a band."""
    ours, theirs = (_plain_units(axis) for axis in (source, target))
    if ours and theirs and ours != theirs:
        raise InputError(
            f"the cube's spectral axis is in {source.attrs['units']} and the model's in "
            f"{target.attrs['units']}; convert the axis, or fit a model to this cube"
        )
    axis, order = np.unique(source.values, return_index=True)
    wanted = target.values
    right = np.searchsorted(axis, wanted).clip(1, len(axis) - 1)
    spacing = np.diff(axis)
    reach = np.median(spacing) / 2 if spacing.size else 0
    is_near = np.minimum(abs(wanted - axis[right - 1]), abs(wanted - axis[right])) <= reach
    is_between = (axis[0] <= wanted) & (wanted <= axis[-1]) & ~np.append(gaps(axis), True)[right - 1]
    if (missing := wanted[~(is_near | is_between)]).size or not spacing.size:
        raise InputError(
            f"the cube's spectral axis ({axis[0]:g} to {axis[-1]:g}) misses {missing.size} of the model's "
            f"bands ({wanted.min():g} to {wanted.max():g}); fit the model again on the ranges that both "
            "cubes have, with the preprocessing steps `keep` or `cut`"
        )
    weight = ((wanted - axis[right - 1]) / spacing[right - 1]).clip(0, 1)
    # A band that falls on a measured one takes nothing from the next, which may hold no data.
    below, above = order[right - (weight < 1)], order[right - (weight == 0)]
    return lambda spectra: (1 - weight) * spectra.take(below, axis=-1) + weight * spectra.take(above, axis=-1)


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
