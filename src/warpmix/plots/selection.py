"""The evidence for the chosen model, each drawn from a selection or a segmentation on a given Axes."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from warpmix.plots.style import ACCENT, GREY, WARM

NAMED_STRUCTURES = 4


def plot_criterion(ax: Axes, selection: xr.Dataset) -> None:
    """The criterion by number of classes, a line for each structure at its best penalty."""
    criterion = selection["criterion"].min("penalty")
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
    """What each class gains over one class fewer: the curve whose elbow the default rule looks for."""
    gain = selection["gain"][1:]
    ax.plot(gain["k"], gain, color=ACCENT, marker="o")
    _mark_chosen_k(ax, selection)
    ax.set_yscale("symlog", linthresh=0.01, linscale=0.5)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set_ylim(-0.002, max(1, 1.5 * float(gain.max())))
    ax.set_ylabel("Gain over one class fewer (nats a pixel)")
    ax.legend(loc="upper right")


def _mark_chosen_k(ax: Axes, selection: xr.Dataset) -> None:
    ax.axvline(int(selection["chosen_k"]), color="black", lw=0.7, ls=":", label="chosen")
    ax.set_xlabel("Number of classes, K")
    ax.locator_params("x", integer=True, min_n_ticks=1)


def plot_slope_fit(ax: Axes, selection: xr.Dataset) -> None:
    """Every fit's log-likelihood against its dimension, and the regression on the large models."""
    dimension, likelihood, fitted = (
        selection[name].values.ravel() for name in ("dimension", "log_likelihood", "slope_fit")
    )
    used = np.isfinite(fitted)
    ax.plot(dimension, likelihood, ".", color=GREY, ms=2, label="all fits")
    if used.any():
        ax.plot(dimension[used], likelihood[used], ".", color=ACCENT, ms=3, label="large models")
        ax.plot(dimension[used], fitted[used], "_", color=WARM, label="regression")
        # The smallest models lie so far below that they would flatten the slope.
        low, high = np.nanpercentile(likelihood, 20), np.nanmax(likelihood)
        low = min(low, likelihood[used].min())
        if low < high:
            ax.set_ylim(low - 0.1 * (high - low), high + 0.1 * (high - low))
    ax.set(xlabel="Dimension (parameters)", ylabel="Log-likelihood (nats)")
    ax.locator_params(nbins=5)
    ax.legend(loc="lower right")


def plot_dimension_jump(ax: Axes, selection: xr.Dataset) -> None:
    """The dimension of the model that each penalty constant would select."""
    constant, dimension = (selection[name].values for name in ("jump_constant", "jump_dimension"))
    ax.step(constant, dimension, where="post", color=ACCENT, marker=".")
    ax.axvline(float(selection["lambda_1"]), color="black", lw=0.7, ls=":", label="criterion's constant")
    ax.set_xscale("symlog", linthresh=1)
    ax.set(xlabel="Penalty constant (nats a parameter)", ylabel="Selected dimension (parameters)")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set_xlim(left=0)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
