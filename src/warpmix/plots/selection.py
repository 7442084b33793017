"""The evidence for the chosen model, each drawn from a selection or a segmentation on a given Axes."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from warpmix.errors import InputError
from warpmix.plots.style import ACCENT, GREY, WARM

NAMED_STRUCTURES = 4


def plot_criterion(ax: Axes, selection: xr.Dataset) -> None:
    """The criterion by number of classes, a line for each structure at its best penalty. Lower is better.

    Parameters
    ----------
    ax
        Where to draw.
    selection
        A segmentation that ran a sweep, as `method="paper"` does.

    Examples
    --------
    >>> import warpmix
    >>> from matplotlib.figure import Figure
    >>> cube = np.random.default_rng(0).normal(size=(12, 12, 4))
    >>> plot_criterion(Figure().subplots(), warpmix.segment(cube, {"max": 3}, method="paper"))
    """
    criterion = _of_sweep(selection, "criterion").min("penalty")
    excess = (criterion - criterion.min()).transpose("structure", "k")
    chosen = selection.attrs["structure"]
    ranked = [str(name) for name in excess["structure"].values[np.argsort(excess.min("k").values)]]
    named = list(dict.fromkeys([chosen, *ranked]))[:NAMED_STRUCTURES]
    k = excess["k"].values
    for name in named:
        ax.plot(k, excess.sel(structure=name), marker="o", markersize=2.5, label=name)
    if others := [name for name in ranked if name not in named]:
        lines = ax.plot(k, excess.sel(structure=others).T, color=GREY, lw=0.5, marker=".", ms=1.5, zorder=1)
        lines[0].set_label("others")
    _mark_chosen_k(ax, selection)
    linear = 10.0 ** np.floor(np.log10(max(10, float(excess.max()) / 10)))
    ax.set_yscale("symlog", linthresh=linear)
    ax.set_ylabel("Criterion above its least (nats)")
    ax.set_yticks([0, linear, 10 * linear])
    ax.set_ylim(-linear / 5, 1.3 * max(linear, float(excess.max())))
    ax.yaxis.set_major_formatter(EngFormatter(sep=""))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def plot_gains(ax: Axes, selection: xr.Dataset) -> None:
    """What each further class is worth, against what it needs: the evidence for the default's choice of K.

    Parameters
    ----------
    ax
        Where to draw.
    selection
        A segmentation by the default method.

    Examples
    --------
    >>> import warpmix
    >>> from matplotlib.figure import Figure
    >>> cube = np.random.default_rng(0).normal(size=(12, 12, 4))
    >>> plot_gains(Figure().subplots(), warpmix.segment(cube))
    """
    if "worth" not in selection:
        raise InputError("this result has no nested maps; draw its choice with plot_criterion")
    worth = selection["worth"][1:]
    ax.plot(worth["level"], worth, color=ACCENT, marker="o")
    ax.axhline(1, color=GREY, lw=0.7, label="needed")
    _mark_chosen_k(ax, selection)
    ax.set_yscale("symlog", linthresh=0.1, linscale=0.5)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set_ylim(bottom=0)
    ax.set_ylabel("Evidence for the last split")
    ax.legend(loc="upper right")


def _of_sweep(selection: xr.Dataset, name: str) -> xr.DataArray:
    if name not in selection:
        raise InputError("this result holds no such sweep; segment with method='paper', or use plot_gains")
    return selection[name]


def _mark_chosen_k(ax: Axes, selection: xr.Dataset) -> None:
    ax.axvline(int(selection["chosen_k"]), color="black", lw=0.7, ls=":", label="chosen")
    ax.set_xlabel("Number of classes, K")
    ax.locator_params("x", integer=True, min_n_ticks=1)


def plot_slope_fit(ax: Axes, selection: xr.Dataset) -> None:
    """Every fit's log-likelihood against its dimension, and the regression on the large models.

    Parameters
    ----------
    ax
        Where to draw.
    selection
        A segmentation that ran a sweep, as `method="paper"` does.

    Examples
    --------
    >>> import warpmix
    >>> from matplotlib.figure import Figure
    >>> cube = np.random.default_rng(0).normal(size=(12, 12, 4))
    >>> plot_slope_fit(Figure().subplots(), warpmix.segment(cube, {"max": 3}, method="paper"))
    """
    dimension, likelihood, fitted = (
        _of_sweep(selection, name).values.ravel() for name in ("dimension", "log_likelihood", "slope_fit")
    )
    used = np.isfinite(fitted)
    ax.plot(dimension, likelihood, ".", color=GREY, ms=2, label="all fits")
    if used.any():
        ax.plot(dimension[used], likelihood[used], ".", color=ACCENT, ms=3, label="large models")
        ax.plot(dimension[used], fitted[used], "_", color=WARM, label="regression")
        # The smallest models lie so far below that they would flatten the slope.
        low = min(np.nanpercentile(likelihood, 20), likelihood[used].min())
        high = np.nanmax(likelihood)
        if low < high:
            ax.set_ylim(low - 0.1 * (high - low), high + 0.1 * (high - low))
    ax.set(xlabel="Dimension (parameters)", ylabel="Log-likelihood (nats)")
    ax.locator_params(nbins=5)
    ax.legend(loc="lower right")


def plot_dimension_jump(ax: Axes, selection: xr.Dataset) -> None:
    """The dimension of the model that each penalty constant would select.

    Parameters
    ----------
    ax
        Where to draw.
    selection
        A segmentation that ran a sweep, as `method="paper"` does.

    Examples
    --------
    >>> import warpmix
    >>> from matplotlib.figure import Figure
    >>> cube = np.random.default_rng(0).normal(size=(12, 12, 4))
    >>> plot_dimension_jump(Figure().subplots(), warpmix.segment(cube, {"max": 3}, method="paper"))
    """
    constant, dimension = (_of_sweep(selection, name).values for name in ("jump_constant", "jump_dimension"))
    ax.step(constant, dimension, where="post", color=ACCENT, marker=".")
    ax.axvline(float(selection["lambda_1"]), color="black", lw=0.7, ls=":", label="criterion's constant")
    ax.set_xscale("symlog", linthresh=1)
    ax.set(xlabel="Penalty constant (nats a parameter)", ylabel="Selected dimension (parameters)")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set_xlim(left=0)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
