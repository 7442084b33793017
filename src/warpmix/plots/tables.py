"""Scores and counts, each drawn on the Axes that it is given."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from warpmix.plots.style import ACCENT, GREY, WARM, literal

MOST_TICKS = 25
MOST_WRITTEN_CELLS = 50


def plot_shares(ax: Axes, counts: ArrayLike, rows: Sequence[object], columns: Sequence[object]) -> None:
    """A confusion matrix: each row of `counts` in per cent of its sum.

    Parameters
    ----------
    ax
        Where to draw.
    counts
        (row, column).
    rows, columns
        Their names.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> plot_shares(Figure().subplots(), [[9, 1], [2, 8]], ["cat", "dog"], ["cat", "dog"])
    """
    values = np.asarray(counts, dtype=float)
    shares = 100 * values / np.maximum(values.sum(axis=1, keepdims=True), 1e-12)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto", interpolation="none")
    for axis, names in ((ax.yaxis, rows), (ax.xaxis, columns)):
        ticks = range(0, len(names), -(-len(names) // MOST_TICKS))
        axis.set_ticks(ticks, [literal(names[tick], 16) for tick in ticks], fontsize=7)
    if sum(len(label.get_text()) + 0.5 for label in ax.get_xticklabels()) > 45:
        ax.tick_params("x", labelrotation=90)
    cells = np.argwhere(shares >= 0.5)
    for i, j in cells if len(cells) <= MOST_WRITTEN_CELLS and max(shares.shape) <= 16 else ():
        colour = "white" if shares[i, j] > 55 else "black"
        ax.text(
            j, i, f"{shares[i, j]:.0f}", ha="center", va="center", size=6.5, color=colour, in_layout=False
        )
    ax.figure.colorbar(
        image, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label="Share of the row (%)", ticks=[0, 50, 100]
    )


def plot_errors(ax: Axes, classification: xr.Dataset, published: Mapping[str, float] | None = None) -> None:
    """Each method's error and its spread over the splits.

    Parameters
    ----------
    ax
        Where to draw.
    classification
        The contents of `classification.nc`.
    published
        Errors to mark for comparison, as fractions, by method.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> errors = {"error": ("method", [0.2, 0.1]), "error_sd": ("method", [0.02, 0.01])}
    >>> plot_errors(Figure().subplots(), xr.Dataset(errors, {"method": ["naive", "svm"]}), {"svm": 0.12})
    """
    methods = [str(method) for method in classification["method"].values]
    error, sd = (100 * classification[name].values for name in ("error", "error_sd"))
    colours = np.where(error == error.min(), ACCENT, GREY)
    ax.barh(methods, error, xerr=np.nan_to_num(sd), color=colours, height=0.6, error_kw={"lw": 0.8})
    if published:
        values = [100 * published.get(method, np.nan) for method in methods]
        ax.plot(values, methods, "D", color=WARM, mec="white", ms=5, label="published", zorder=3)
        ax.legend(loc="lower right")
    ax.set_xlabel("Test images misclassified (%)")
    ax.set_xlim(left=0)
    ax.yaxis.set_inverted(True)


def plot_distances(ax: Axes, template: xr.Dataset) -> None:
    """Each image's distance from its template, with the outliers marked.

    Parameters
    ----------
    ax
        Where to draw.
    template
        The contents of `template.nc`, or a `TemplateEstimator`'s `result_`.

    Examples
    --------
    >>> import warpmix
    >>> from matplotlib.figure import Figure
    >>> fit = warpmix.TemplateEstimator().fit(np.random.default_rng(0).random((3, 16, 16)))
    >>> plot_distances(Figure().subplots(), fit.result_)
    """
    number = template["image"].values
    distance = template["distance"].values
    outlier = template["outlier"].values.astype(bool)
    many = number.size > 500
    ax.plot(number[~outlier], distance[~outlier], ".", color=ACCENT, ms=2 if many else 5, rasterized=many)
    if outlier.any():
        ax.plot(number[outlier], distance[outlier], "x", color=WARM, label="did not align", rasterized=many)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    ax.set(xlabel="Image number", ylabel="Distance from the template")
    ax.update_datalim([(number[0], 0)])
    ax.autoscale_view()
    ax.locator_params("x", integer=True, nbins=5, min_n_ticks=1)


def plot_rounds(ax: Axes, template: xr.Dataset) -> None:
    """The criterion at each round, a line for each group of images.

    Parameters
    ----------
    ax
        Where to draw.
    template
        The contents of `template.nc`, or a `TemplateEstimator`'s `result_`.

    Examples
    --------
    >>> import warpmix
    >>> from matplotlib.figure import Figure
    >>> fit = warpmix.TemplateEstimator().fit(np.random.default_rng(0).random((3, 16, 16)))
    >>> plot_rounds(Figure().subplots(), fit.result_)
    """
    criterion = template["criterion"].transpose("round", ...)
    ax.plot(criterion["round"], criterion, color=ACCENT, marker="o", ms=2.5, lw=0.8)
    ax.set(xlabel="Round", ylabel="Criterion")
    ax.update_datalim([(1, 0)])
    ax.autoscale_view()
    ax.locator_params("x", integer=True, nbins=5, min_n_ticks=1)
