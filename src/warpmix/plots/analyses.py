"""Spectra and maps for a paper: stacks, differences, matches, maps of a quantity, shares of samples."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from warpmix.palette import class_colours
from warpmix.plots.images import MOSAIC_PIXELS
from warpmix.plots.maps import frame_map
from warpmix.plots.picture import hide_axes
from warpmix.plots.pixels import grey_limits, shrink
from warpmix.plots.spectra import FEW_BANDS, broken_line, label_spectral_axis, pretty_units
from warpmix.plots.style import ACCENT, GREY, INK, WARM, legend_text, literal

# Labels of bands that are closer than this share of the axis would overlap.
LABEL_WIDTH = 0.075


def plot_stack(
    ax: Axes,
    spectra: xr.DataArray,
    names: Sequence[str],
    *,
    colours: Sequence[str] | None = None,
    marked: np.ndarray | None = None,
    members: np.ndarray | None = None,
    zero_lines: bool = False,
) -> None:
    """`spectra` (spectrum, band) at one scale, each below the last, with its name on the right.

    `marked` (spectrum, rank) holds positions to label, most important first; NaN for none. `members`
    (spectrum, member, band) are drawn in place of each spectrum.
    """
    band = spectra[spectra.dims[1]]
    axis = band.values
    values = spectra.values
    lows = np.nan_to_num(np.fmin.reduce(values, axis=1))
    highs = np.nan_to_num(np.fmax.reduce(values, axis=1))
    usual = float(np.mean(highs - lows)) or 1.0
    room = np.maximum(highs - lows, usual / 2) + usual * (0.15 if marked is None else 0.4)
    offsets = -np.cumsum(room) - lows
    for index, colour in enumerate(colours or class_colours(len(values))):
        shifted = values[index] + offsets[index]
        if zero_lines:
            ax.axhline(offsets[index], color=GREY, lw=0.4)
        lines = shifted if members is None else members[index].T + offsets[index]
        width = 0.9 if members is None else 0.5
        ax.plot(
            *broken_line(axis, lines), color=colour, lw=width, marker="o" if axis.size < FEW_BANDS else ""
        )
        level = offsets[index] + (lows[index] + highs[index]) / 2
        ax.text(1.01, level, literal(names[index], 24), transform=ax.get_yaxis_transform(), va="center")
        if marked is not None:
            _label_bands(ax, axis, shifted, marked[index])
    ax.set_ylim(top=0, bottom=-room.sum() - 0.1 * usual)
    label_spectral_axis(ax, band)
    ax.locator_params("x", nbins=4)
    bar = float(f"{usual / 2:.1g}")
    ax.spines["left"].set_bounds(-bar, 0)
    ax.set_yticks([-bar, 0], ["", ""])
    ax.set_ylabel(literal(f"{bar:g} {pretty_units(spectra)}"), loc="top", labelpad=0)


def plot_match(ax: Axes, query: xr.Dataset, title: str, is_accepted: np.ndarray) -> None:
    """One spectrum of an identification, under its best matches. Those not accepted are dashed."""
    axis = query["band"].values
    ax.plot(*broken_line(axis, query["spectrum"].values), color=INK, lw=1.4, label=legend_text("measured"))
    for rank, colour in enumerate((WARM, ACCENT, GREY)[: query.sizes["rank"]]):
        match = query.isel(rank=rank)
        ax.plot(
            *broken_line(axis, match["match_spectrum"].values),
            color=colour,
            lw=0.6 if rank else 0.9,
            alpha=0.6 if rank else 1,
            ls="-" if is_accepted[rank] else "--",
            label=f"{legend_text(match['match'].item())} {match['score'].item():.2f}",
            zorder=3 - rank,
        )
    ax.set_title(literal(title, 60))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7, handlelength=1.2)
    label_spectral_axis(ax, query["band"])


def plot_quantity(
    ax: Axes, values: xr.DataArray, title: str, limits: tuple[float, float] | None = None
) -> None:
    """A map (y, x) with a colour bar and a scale bar. By default 1% of the pixels saturate at each end."""
    height, width = values.shape
    small = shrink(values, MOSAIC_PIXELS)
    low, high = limits or grey_limits(small, clipped=1)
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    image = ax.imshow(small, cmap="viridis", vmin=low, vmax=high, extent=extent, interpolation="none")
    hide_axes(ax)
    frame_map(ax, values, title, longest=30)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)))


def plot_sizes(ax: Axes, particles: xr.Dataset) -> None:
    """For each class, how many of its particles are at least so long."""
    names = particles["class_name"].values
    for number, colour in enumerate(class_colours(len(names)), 1):
        lengths, counts = np.unique(
            particles["length"].values[particles["particle_class"].values == number], return_counts=True
        )
        if lengths.size:
            longer = counts[::-1].cumsum()[::-1]
            marker = "." if lengths.size < 50 else ""
            ax.step(lengths, longer, color=colour, marker=marker, label=legend_text(names[number - 1]))
    ax.set(xscale="log", yscale="log", ylabel="Particles at least this long")
    ax.set_xlabel(literal(f"Length ({pretty_units(particles['length'])})"))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def plot_fractions(
    ax: Axes, fractions: xr.DataArray, names: Sequence[str], colours: Sequence[str] = ()
) -> None:
    """A bar for each sample of `fractions` (sample, class)."""
    percent = 100 * fractions.values
    rows = np.arange(len(percent))
    starts = percent.cumsum(axis=1) - percent
    for index, colour in enumerate(colours or class_colours(len(names))):
        ax.barh(rows, percent[:, index], 0.8, starts[:, index], color=colour, label=legend_text(names[index]))
    ax.set_yticks(rows, [literal(name, 24) for name in fractions["sample"].values])
    ax.set(xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5), xlabel="Share of the labelled pixels (%)")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _label_bands(ax: Axes, axis: np.ndarray, spectrum: np.ndarray, positions: np.ndarray) -> None:
    width = LABEL_WIDTH * np.ptp(axis)
    labelled: list[float] = []
    for position in positions[np.isfinite(positions)]:
        if all(abs(position - other) > width for other in labelled):
            labelled.append(position)
            height = np.interp(position, axis, spectrum)
            top = np.nanmax(spectrum[abs(axis - position) <= width / 2])
            ax.plot(position, height, ".", color=INK, ms=2.5)
            text = f"{position:.4g}" if position < 1e4 else f"{position:.0f}"
            label = ax.annotate(
                text, (position, top), (0, 2), textcoords="offset points", ha="center", size=6.5
            )
            label.set_in_layout(False)
