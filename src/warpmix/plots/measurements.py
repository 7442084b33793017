"""Differences between groups, landmarks and regions, each drawn on the Axes that it is given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from numpy.typing import ArrayLike

from warpmix.palette import class_colours
from warpmix.plots.images import MOSAIC_PIXELS, OVER_IMAGE, plot_image
from warpmix.plots.pixels import colour_labels, thin
from warpmix.plots.style import INK, legend_text, literal
from warpmix.settings.measurements import LEVEL

MOST_NAMED_LANDMARKS = 30
MOST_NAMED_GROUPS = 12
_MARKERS = "os^Dv<>P"


def plot_effect(
    ax: Axes,
    template: ArrayLike,
    effect: ArrayLike,
    p: ArrayLike | None = None,
    *,
    limit: float | None = None,
) -> ScalarMappable:
    """An effect map (y, x) in colour over its template, outlined where `p` is at most 0.05.

    Parameters
    ----------
    ax
        Where to draw.
    template, effect, p
        Pictures of one size; of a volume, give a slice of each.
    limit
        The effect that has the deepest colour; by default the largest.

    Returns
    -------
    ScalarMappable
        For `Figure.colorbar`.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = Figure().subplots()
    >>> plot_effect(ax, np.eye(8), 0.3 * np.eye(8), p=1 - np.eye(8)).get_clim()
    (-0.3, 0.3)
    """
    effect = np.asarray(effect)
    limit = limit or float(np.abs(np.nan_to_num(effect)).max()) or 1.0
    colours = ScalarMappable(Normalize(-limit, limit), "RdBu_r")
    _over_template(ax, template, effect, colours)
    if p is not None:
        _outline(ax, np.asarray(p) <= LEVEL, INK)
    return colours


def peak_of(effect: np.ndarray, p: np.ndarray) -> tuple[int, ...]:
    """Where the effect is largest, among the pixels of least p."""
    strength = np.where(p == np.nanmin(p), np.abs(np.nan_to_num(effect)), -1)
    return tuple(map(int, np.unravel_index(strength.argmax(), strength.shape)))


def plot_p(ax: Axes, template: ArrayLike, p: ArrayLike, least: float) -> ScalarMappable:
    """The p-values of at most 0.05 over their template, on a scale that ends at `least`."""
    p = np.asarray(p)
    colours = ScalarMappable(LogNorm(min(least, LEVEL / 10), LEVEL), "autumn_r")
    _over_template(ax, template, np.where(p <= LEVEL, p, np.nan), colours)
    if not (p <= LEVEL).any():
        box = {"fc": "white", "lw": 0, "alpha": 0.8}
        ax.text(0.5, 0.04, f"Nowhere {LEVEL} or less", ha="center", bbox=box, transform=ax.transAxes)
    return colours


def plot_scores(ax: Axes, x: ArrayLike, y: ArrayLike, comparison: xr.Dataset) -> None:
    """A point for each image of a comparison, in the colour of its group or of its number."""
    x = np.asarray(x)
    y = np.asarray(y)
    compared = comparison["compared"].values
    style: dict[str, Any] = {"s": 18 if len(x) < 300 else 4, "linewidths": 0, "rasterized": len(x) > 1000}
    if "group" not in comparison.coords:
        ax.scatter(x, y, c=compared, cmap="viridis", **style)
        return
    groups = comparison["group"].values
    for number, (group, colour) in enumerate(zip(groups, class_colours(len(groups)), strict=True)):
        members = compared == group
        label = legend_text(group, 20) if number < MOST_NAMED_GROUPS else None
        ax.scatter(
            x[members],
            y[members],
            color=colour,
            marker=_MARKERS[number % len(_MARKERS)],
            label=label,
            **style,
        )


def plot_landmarks(ax: Axes, points: np.ndarray, names: Sequence[str] = ()) -> None:
    """Points (landmark, 2), as (row, column), over the picture that `ax` shows."""
    is_few = len(points) <= MOST_NAMED_LANDMARKS
    rows, columns = points.T
    style: dict[str, Any] = {
        "color": OVER_IMAGE,
        "mec": INK,
        "mew": 0.4 * is_few,
        "ms": 3.5 if is_few else 1.5,
    }
    ax.plot(columns, rows, "o", scalex=False, scaley=False, **style)
    for name, row, column in zip(names if is_few else (), rows, columns, strict=False):
        box = {"fc": "white", "lw": 0, "alpha": 0.7, "pad": 0.4}
        ax.annotate(literal(name, 12), (column, row), (3, 3), textcoords="offset points", size=6, bbox=box)


def plot_regions(ax: Axes, ranks: np.ndarray) -> None:
    """Regions numbered from 1, as a tint with solid borders, over the picture that `ax` shows."""
    small = thin(ranks, MOSAIC_PIXELS)
    rgba = colour_labels(small)
    padded = np.pad(small, 1, "edge")
    neighbours = np.array([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])
    rgba[(neighbours == small).all(axis=0), 3] //= 3
    _lay_over(ax, rgba, ranks.shape)


def _over_template(ax: Axes, template: ArrayLike, values: np.ndarray, colours: ScalarMappable) -> None:
    """The anatomy shows through the colours."""
    plot_image(ax, template)
    rgba = colours.to_rgba(np.ma.masked_invalid(thin(values, MOSAIC_PIXELS)), bytes=True)
    rgba[..., 3] = np.where(rgba[..., 3] > 0, 175, 0)
    _lay_over(ax, rgba, values.shape)


def _lay_over(ax: Axes, rgba: np.ndarray, shape: tuple[int, ...]) -> None:
    ax.imshow(rgba, extent=(-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5), interpolation="antialiased")


def _outline(ax: Axes, inside: np.ndarray, colour: str) -> None:
    if inside.any() and not inside.all():
        ax.contour(inside, [0.5], colors=colour, linewidths=0.8)
