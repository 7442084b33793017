"""Maps of a cube, each drawn on the Axes that it is given."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Patch, Rectangle
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from warpmix.palette import NO_DATA, UNKNOWN, class_colours
from warpmix.plots.images import MOSAIC_PIXELS
from warpmix.plots.picture import show_picture
from warpmix.plots.pixels import colour_labels, grey_limits, shrink, thin, to_rgba
from warpmix.plots.spectra import legend_label, pretty_units
from warpmix.plots.style import GREY, INK, LETTER_INCHES, literal

MOST_ELONGATED = 8
SURE = 0.9
UNCERTAINTIES = {"under 10%": "#fff3c4", "10–30%": "#fdb863", "30–50%": "#e0561b", "over 50%": "#67001f"}
UNCERTAINTY_STEPS = (1 - SURE, 0.3, 0.5)
FITS_NO_CLASS = "Fits no class"
MOST_IN_LEGEND = 48
LEGEND_ROW_INCHES = 0.15
_HATCHED = {"facecolor": NO_DATA, "edgecolor": GREY, "hatch": "/////", "linewidth": 0}


@dataclass(frozen=True)
class MapFrame:
    """How a map is drawn: its proportions and its scale bar."""

    ratio: float
    """Width over height. It is the sample's own, unless that is too thin to see."""
    stretched: bool
    bar_fraction: float
    bar_text: str

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        """The frame of a map (y, x), from its coordinates if it has any."""
        data = values if isinstance(values, xr.DataArray) else xr.DataArray(np.asarray(values))
        y, x = (data[dim] for dim in data.dims)
        dy, dx = (float(np.ptp(axis.values)) / max(1, axis.size - 1) for axis in (y, x))
        height = y.size * (dy or dx or 1)
        width = x.size * (dx or dy or 1)
        ratio = min(max(width / height, 1 / MOST_ELONGATED), MOST_ELONGATED)
        decade = 10.0 ** math.floor(math.log10(width / 3))
        bar = max(step * decade for step in (1, 2, 5) if step == 1 or step * decade <= width / 3)
        bar = max(bar, width / x.size) if x.size < 3 else bar
        return cls(ratio, ratio != width / height, bar / width, f"{bar:g} {pretty_units(x) or 'px'}")

    def inches(self, longest: float = 4.0) -> tuple[float, float]:
        """The width and height of the map in a figure."""
        return longest * min(1, self.ratio), longest / max(1, self.ratio)


def plot_label_map(
    ax: Axes, labels: ArrayLike, *, title: str = "", legend: bool = False, names: Sequence[str] = ()
) -> None:
    """A map of classes in their colours, with a scale bar.

    Parameters
    ----------
    ax
        Where to draw.
    labels
        (y, x): classes from 1. 0 is left blank, and −1, for a pixel that fits no class, is grey. The
        coordinates of a DataArray give the scale.
    title
        Drawn as it is typed.
    legend
        Whether to list the classes on the right.
    names
        Of the classes, for the legend.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> plot_label_map(Figure().subplots(), [[1, 1, 2], [0, 2, 2]], legend=True, names=["wood", "varnish"])
    """
    show_picture(ax, colour_labels(thin(labels, MOSAIC_PIXELS)), np.shape(labels))
    frame_map(ax, labels, title)
    if legend:
        draw_legend(ax, legend_entries(labels, names))


def marked_labels(result: xr.Dataset) -> xr.DataArray:
    """The `labels` of a result, with −1 where it says that a pixel fits no class."""
    labels = result["labels"].compute().astype(np.int32)
    return labels.where(~result["unknown"].values.astype(bool), -1) if "unknown" in result else labels


def legend_entries(labels: ArrayLike, names: Sequence[str] = ()) -> dict[str, str]:
    """The text and colour of each entry in the legend of a map: the classes that are on it or have a name."""
    values = np.asarray(labels).astype(int)
    counts = np.bincount(values[values > 0] - 1, minlength=len(names))
    padded = [*names, *[""] * len(counts)]
    shown = [index for index, count in enumerate(counts) if count or padded[index]][:MOST_IN_LEGEND]
    colours = class_colours(len(counts))
    entries = {legend_label(index + 1, padded[index]): colours[index] for index in shown}
    return entries | ({FITS_NO_CLASS: UNKNOWN} if values.min() < 0 else {})


def legend_inches(entries: Sequence[str], height: float) -> float:
    """The width of a legend beside a map that is `height` inches high."""
    column = 0.45 + 1.1 * LETTER_INCHES * max(map(len, entries), default=0)
    return _legend_columns(len(entries), height) * column


def _legend_columns(n_entries: int, height: float) -> int:
    return math.ceil(n_entries / max(5, int(height / LEGEND_ROW_INCHES)))


def draw_legend(ax: Axes, entries: Mapping[str, str]) -> None:
    """A patch of colour for each text, to the right of `ax`."""
    handles = [
        Patch(label=text, **(_HATCHED if colour == NO_DATA else {"color": colour}))  # type: ignore[arg-type]
        for text, colour in entries.items()
    ]
    height = ax.get_position(original=True).height * ax.figure.bbox.height / ax.figure.dpi
    columns = max(1, _legend_columns(len(handles), height))
    spacing = {"columnspacing": 1, "labelspacing": 0.4, "borderaxespad": 0, "borderpad": 0}
    ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1.02, 1), ncols=columns, **spacing)


def plot_overview(ax: Axes, overview: ArrayLike, *, title: str = "") -> None:
    """One value a pixel in grey, with a scale bar.

    Parameters
    ----------
    ax
        Where to draw.
    overview
        (y, x), such as a segmentation's `overview`.
    title
        Drawn as it is typed.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> plot_overview(Figure().subplots(), np.arange(12).reshape(3, 4))
    """
    show_picture(ax, overview_picture(overview, MOSAIC_PIXELS), np.shape(overview))
    frame_map(ax, overview, title)


def overview_picture(overview: ArrayLike, longest: int) -> np.ndarray:
    """The overview as grey bytes (y, x, 4), on a scale that a few hot pixels do not spoil."""
    small = shrink(overview, longest)
    return to_rgba(small, grey_limits(small, clipped=1))


def plot_uncertainty(ax: Axes, uncertainty: ArrayLike) -> None:
    """The chance that each pixel belongs to another class, in four steps from pale to dark.

    Parameters
    ----------
    ax
        Where to draw.
    uncertainty
        (y, x), from 0 to 1, such as a segmentation's `uncertainty`. NaN is hatched.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> plot_uncertainty(Figure().subplots(), [[0.0, 0.2], [0.6, np.nan]])
    """
    small = thin(uncertainty, MOSAIC_PIXELS)
    steps = np.where(np.isnan(small), 0, 1 + np.searchsorted(UNCERTAINTY_STEPS, small))
    show_picture(ax, colour_labels(steps, list(UNCERTAINTIES.values())), np.shape(uncertainty))
    frame_map(ax, uncertainty, "")
    if not steps.all():
        ax.add_artist(Rectangle((0, 0), 1, 1, transform=ax.transAxes, zorder=-1, **_HATCHED))  # type: ignore[arg-type]
    draw_legend(ax, UNCERTAINTIES | ({} if steps.all() else {"no class": NO_DATA}))


def plot_partition(ax: Axes, partition: ArrayLike) -> None:
    """The borders between the regions of a partition, over a map that is already drawn.

    Parameters
    ----------
    ax
        The Axes of that map.
    partition
        (y, x): the number of each pixel's region, such as a segmentation's `partition`.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = Figure().subplots()
    >>> plot_label_map(ax, [[1, 1], [1, 2]])
    >>> plot_partition(ax, [[1, 2], [3, 4]])
    """
    regions = np.asarray(partition)
    upright = _borders(regions)
    level = _borders(regions.T)[..., ::-1]
    lines = LineCollection(list(np.concatenate([upright, level])), colors="black", linewidths=0.4)
    ax.add_collection(lines, autolim=False)


def _borders(regions: np.ndarray) -> np.ndarray:
    """Segments (n, 2, xy) along which a pixel differs from its right neighbour, each as long as it can be."""
    differs = np.pad((regions[:, 1:] != regions[:, :-1]).T.astype(np.int8), ((0, 0), (1, 1)))
    column, row = np.nonzero(np.diff(differs))
    return np.stack([column + 0.5, row - 0.5], axis=-1).reshape(-1, 2, 2)


def frame_map(ax: Axes, values: ArrayLike, title: str, longest: int = 60) -> None:
    """Give the map its proportions, and a scale bar below it, where it hides no pixel."""
    frame = MapFrame.of(values)
    height, width = np.shape(values)
    ax.set_aspect(width / height / frame.ratio)
    ax.set_title(literal(title, longest))
    under = ax.transAxes + ScaledTranslation(0, -0.1, ax.figure.dpi_scale_trans)
    ax.plot(
        [0, frame.bar_fraction],
        [0, 0],
        transform=under,
        color=INK,
        lw=2,
        solid_capstyle="butt",
        clip_on=False,
    )
    ax.annotate(
        literal(frame.bar_text),
        (frame.bar_fraction, 0),
        (4, 0),
        xycoords=under,
        textcoords="offset points",
        va="center",
        annotation_clip=False,
    )
