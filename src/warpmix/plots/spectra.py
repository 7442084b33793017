"""Spectra of classes, drawn as spectroscopists draw them."""

import re

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from warpmix.palette import class_colours
from warpmix.plots.style import literal

WAVENUMBER = re.compile(r"wave ?number|raman|cm\W*(-|−|⁻)\W*(1|¹)|1 ?/ ?cm", re.IGNORECASE)


def plot_spectra(
    ax: Axes, spectra: xr.DataArray, spread: xr.DataArray | None = None, marked: xr.DataArray | None = None
) -> None:
    """A line for each class of `spectra` (class, band), within ± `spread`.

    Dots show the positions on the spectral axis that `marked` (class, rank) holds.
    """
    order = np.argsort(spectra["band"].values)
    band, values = spectra["band"].values[order], spectra.values[:, order]
    for k, colour in enumerate(class_colours(len(values))):
        ax.plot(band, values[k], color=colour, lw=1, marker="o" if band.size < 8 else "", label=str(k + 1))
        if spread is not None:
            sd = spread.values[k, order]
            ax.fill_between(band, values[k] - sd, values[k] + sd, color=colour, alpha=0.15, lw=0)
        if marked is not None:
            at = marked.values[k]
            ax.plot(at, np.interp(at, band, values[k]), "o", color=colour, mec="black", mew=0.5, zorder=3)
    ax.set(xlabel=literal(axis_label(spectra["band"], "Band")), ylabel=literal(value_label(spectra)))
    ax.margins(x=0.01)
    ax.xaxis.set_inverted(is_wavenumber(spectra["band"]))


def is_wavenumber(band: xr.DataArray) -> bool:
    """Whether the spectral axis is one that is drawn falling."""
    return bool(WAVENUMBER.search(axis_label(band, "")))


def axis_label(axis: xr.DataArray, fallback: str) -> str:
    """The name of a coordinate, then its units in brackets."""
    name, units = str(axis.attrs.get("long_name") or fallback), pretty_units(axis)
    return name[:1].upper() + name[1:] + (f" ({units})" if units else "")


def value_label(spectra: xr.DataArray) -> str:
    """What the values of spectra are."""
    return f"Mean signal ({pretty_units(spectra) or 'as in the file'})"


def pretty_units(data: xr.DataArray) -> str:
    """The `units` attribute as it is printed; nothing for a pure number."""
    units = str(data.attrs.get("units", ""))
    return {"cm-1": "cm⁻¹", "cm^-1": "cm⁻¹", "1/cm": "cm⁻¹", "um": "µm", "1": ""}.get(units, units)
