"""Maps of a cube, each drawn on the Axes that it is given."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from warpmix.palette import class_colours
from warpmix.plots.images import MOSAIC_PIXELS, hide_axes, show_picture
from warpmix.plots.pixels import colour_labels, grey_limits, shrink, thin, to_rgba
from warpmix.plots.style import INK, literal

MOST_ELONGATED = 8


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
        dy, dx = (abs(float(axis[-1] - axis[0])) / max(1, axis.size - 1) for axis in (y, x))
        height, width = y.size * (dy or dx or 1), x.size * (dx or dy or 1)
        ratio = min(max(width / height, 1 / MOST_ELONGATED), MOST_ELONGATED)
        decade = 10.0 ** math.floor(math.log10(width / 3))
        bar = max(step * decade for step in (1, 2, 5) if step == 1 or step * decade <= width / 3)
        bar = max(bar, width / x.size) if x.size < 3 else bar
        return cls(ratio, ratio != width / height, bar / width, f"{bar:g} {x.attrs.get('units', 'px')}")

    def inches(self, longest: float = 4.0) -> tuple[float, float]:
        """The width and height of the map in a figure."""
        return longest * min(1, self.ratio), longest / max(1, self.ratio)


def plot_label_map(ax: Axes, labels: ArrayLike, *, title: str = "", legend: bool = False) -> None:
    """Classes 1..K in their colours, with a scale bar. 0 is left blank."""
    show_picture(ax, colour_labels(thin(labels, MOSAIC_PIXELS)), np.shape(labels))
    frame_map(ax, labels, title)
    if legend:
        colours = class_colours(int(np.max(np.asarray(labels))))
        handles = [Patch(color=colour, label=str(k)) for k, colour in enumerate(colours, 1)]
        columns = max(1, math.ceil(len(handles) / max(3, 5 * MapFrame.of(labels).inches()[1])))
        ax.legend(handles=handles, title="Class", loc="upper left", bbox_to_anchor=(1, 1), ncols=columns)


def plot_overview(ax: Axes, overview: ArrayLike, *, title: str = "") -> None:
    """One value a pixel in grey, with a scale bar."""
    show_picture(ax, overview_picture(overview, MOSAIC_PIXELS), np.shape(overview))
    frame_map(ax, overview, title)


def overview_picture(overview: ArrayLike, longest: int) -> np.ndarray:
    """The overview as grey bytes (y, x, 4), on a scale that a few hot pixels do not spoil."""
    small = shrink(overview, longest)
    return to_rgba(small, grey_limits(small, clipped=1))


def plot_uncertainty(ax: Axes, uncertainty: xr.DataArray) -> None:
    """How unsure each pixel's class is, with a colour bar and a scale bar."""
    height, width = uncertainty.shape
    image = ax.imshow(
        shrink(uncertainty, MOSAIC_PIXELS),
        cmap="magma",
        vmin=0,
        vmax=max(0.5, float(uncertainty.max())),
        extent=(-0.5, width - 0.5, height - 0.5, -0.5),
        interpolation="none",
    )
    hide_axes(ax)
    frame_map(ax, uncertainty, "")
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label="Uncertainty")


def plot_partition(ax: Axes, partition: ArrayLike) -> None:
    """Draw the borders between the regions of a map of region numbers, over a map already on `ax`."""
    regions = np.asarray(partition)
    upright, level = _borders(regions), _borders(regions.T)[..., ::-1]
    lines = LineCollection(list(np.concatenate([upright, level])), colors="black", linewidths=0.4)
    ax.add_collection(lines, autolim=False)


def _borders(regions: np.ndarray) -> np.ndarray:
    """Segments (n, 2, xy) along which a pixel differs from its right neighbour, each as long as it can be."""
    differs = np.pad((regions[:, 1:] != regions[:, :-1]).T.astype(np.int8), ((0, 0), (1, 1)))
    column, row = np.nonzero(np.diff(differs))
    return np.stack([column + 0.5, row - 0.5], axis=-1).reshape(-1, 2, 2)


def frame_map(ax: Axes, values: ArrayLike, title: str) -> None:
    """Give the map its proportions, and a scale bar below it, where it hides no pixel."""
    frame, (height, width) = MapFrame.of(values), np.shape(values)
    ax.set_aspect(width / height / frame.ratio)
    ax.set_title(literal(title, 60))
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
