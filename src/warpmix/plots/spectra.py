"""Spectra of classes, drawn as spectroscopists draw them."""

import math
import re

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from warpmix.mixture.preprocess.spectral_axis import gaps
from warpmix.palette import class_colours
from warpmix.plots.style import literal

WAVENUMBER = re.compile(r"wave ?number|raman|cm\W*(-|−|⁻)\W*(1|¹)|1 ?/ ?cm", re.IGNORECASE)
FEW_BANDS = 8
"""Fewer are marked by dots."""
MOST_POINTS = 2000
"""Of a line in a figure: more than a printed page resolves."""
ROUNDING = 1e-9
"""Of a mean of equal values, relative to them."""


def plot_spectra(
    ax: Axes, spectra: xr.DataArray, spread: xr.DataArray | None = None, marked: xr.DataArray | None = None
) -> None:
    """A line for each class, in its colour. Wavenumbers fall to the right, and a dead band is a gap.

    Parameters
    ----------
    ax
        Where to draw. Each line is labelled with its class's name or number, for `ax.legend()`.
    spectra
        (class, band), such as a segmentation's `mean_spectrum` or `preprocessed_spectrum`.
    spread
        Like `spectra`: each line is shaded within ± this.
    marked
        (class, rank): positions on the spectral axis to mark with dots, such as `distinctive_bands`.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> band = xr.DataArray([1600, 1650, 1700], dims="band", attrs={"units": "cm-1"})
    >>> spectra = xr.DataArray([[1, 3, 1], [2, 1, 0]], {"band": band}, ("class", "band"))
    >>> ax = Figure().subplots()
    >>> plot_spectra(ax, spectra, spread=spectra / 10)
    >>> ax.get_xlabel()
    'Band (cm⁻¹)'
    """
    band = spectra[spectra.dims[1]]
    order = np.argsort(band.values)
    axis = band.values[order]
    means = spectra.values[:, order].astype(float)
    deviations = None if spread is None else spread.values[:, order]
    means[:, dead_bands(means, deviations)] = np.nan
    names = spectra["class_name"].values if "class_name" in spectra.coords else [""] * len(means)
    marker = "o" if axis.size < FEW_BANDS else ""
    for index, colour in enumerate(class_colours(len(means))):
        label = legend_label(index + 1, names[index])
        ax.plot(*broken_line(axis, means[index]), color=colour, lw=1, marker=marker, label=label)
        if deviations is not None:
            outlines = _outlines(axis, means[index], deviations[index])
            ax.add_collection(PolyCollection(outlines, color=colour, alpha=0.15, lw=0))
        if marked is not None:
            at = marked.values[index]
            ax.plot(at, np.interp(at, axis, means[index]), "o", color=colour, mec="black", mew=0.5, zorder=3)
    ax.set_ylabel(literal(value_label(spectra)))
    label_spectral_axis(ax, band)


def _outlines(axis: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> list[np.ndarray]:
    """A polygon from mean − deviation to mean + deviation, for each stretch that has values."""
    starts = _bin_starts(len(axis))
    bounds = np.c_[np.fmin.reduceat(mean - deviation, starts), np.fmax.reduceat(mean + deviation, starts)]
    positions, edges = _with_gaps(axis[starts], bounds)
    known = np.flatnonzero(np.isfinite(edges).all(axis=1))
    runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    return [
        np.c_[np.r_[positions[run], positions[run][::-1]], np.r_[edges[run, 0], edges[run, 1][::-1]]]
        for run in runs
    ]


def constant_bands(means: np.ndarray, spreads: np.ndarray | None) -> np.ndarray:
    """Which bands of `means` (class, band) have one value at every pixel or, without `spreads`, class."""
    highest = np.fmax.reduce(means)
    variation = highest - np.fmin.reduce(means)
    if spreads is not None:
        variation = variation + np.fmax.reduce(spreads)
    return variation <= ROUNDING * np.abs(highest)


def dead_bands(means: np.ndarray, spreads: np.ndarray | None) -> np.ndarray:
    """The constant bands, unless most are so, as between the peaks of a mass spectrum."""
    is_constant = constant_bands(means, spreads)
    return is_constant & (2 * is_constant.sum() < np.isfinite(means).any(axis=0).sum())


def broken_line(axis: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A line on a rising axis that does not cross its gaps. Of very many bands, it keeps the extremes."""
    if len(axis) <= MOST_POINTS:
        return _with_gaps(axis, values)
    starts = _bin_starts(len(axis))
    extremes = np.stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)], axis=1)
    positions, extremes = _with_gaps(axis[starts], extremes)
    return positions.repeat(2), extremes.reshape(-1, *values.shape[1:])


def _bin_starts(n_bands: int) -> np.ndarray:
    return np.arange(0, n_bands, math.ceil(n_bands / MOST_POINTS))


def _with_gaps(axis: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    breaks = np.flatnonzero(gaps(axis)) + 1
    return np.insert(axis.astype(float), breaks, np.nan), np.insert(values, breaks, np.nan, axis=0)


def label_spectral_axis(ax: Axes, band: xr.DataArray) -> None:
    ax.set_xlabel(literal(axis_label(band, "Band")))
    ax.margins(x=0.01)
    ax.locator_params(nbins=5)
    ax.xaxis.set_inverted(is_wavenumber(band))


def legend_label(number: int, name: str) -> str:
    return literal(f"{number} {name}", 24)


def is_wavenumber(band: xr.DataArray) -> bool:
    """Whether the spectral axis is one that is drawn falling."""
    return bool(WAVENUMBER.search(axis_label(band, "")))


def axis_label(axis: xr.DataArray, fallback: str) -> str:
    """The name of a coordinate, then its units in brackets."""
    name = str(axis.attrs.get("long_name") or fallback)
    units = pretty_units(axis)
    return name[:1].upper() + name[1:] + (f" ({units})" if units else "")


def value_label(spectra: xr.DataArray) -> str:
    """What the values of spectra are."""
    return f"Mean signal ({units})" if (units := pretty_units(spectra)) else "Mean signal"


def pretty_units(data: xr.DataArray) -> str:
    """The `units` attribute as it is printed; nothing for a pure number."""
    units = str(data.attrs.get("units", ""))
    return {"cm-1": "cm⁻¹", "cm^-1": "cm⁻¹", "1/cm": "cm⁻¹", "um": "µm", "1": ""}.get(units, units)
