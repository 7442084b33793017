"""The oracle inequality by simulation: the selected model should be nearly as good as the best one.

The true conditional density s₀ mixes three Gaussians in proportions that vary smoothly over the unit
square, so no quadtree model is right, and the best one grows with the number of pixels N.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator
from scipy.special import softmax

from warpmix.io.results import write_result
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.select.criteria import calibrate
from warpmix.mixture.select.sweep import CELL, fit_of_cell, scores, sweep_block
from warpmix.parallel import serial_blas
from warpmix.plots.style import ACCENT, GREY, WARM, new_figure, save_figure
from warpmix.settings.cubes import Selection, Sweep

MEANS = np.array([[0, 0], [3, 0], [1, 2.5]])
COVARIANCES = np.array([[[1, 0], [0, 1]], [[0.5, 0.3], [0.3, 1.2]], [[1.3, -0.4], [-0.4, 0.5]]])
KS = range(1, 7)
SWEEP = Sweep(
    structures=("EII", "EEE", "VVI", "VVV"),
    proportions="quadtree",
    penalties=(0.25, 0.5, 1, 2, 4),
    exhaustive=True,
)
N_DRAWS = 20_000
CHOICES = {
    "likelihood": ("Largest likelihood", GREY, "o-"),
    "bic": ("BIC", WARM, "o-"),
    "slope": ("Slope heuristic", ACCENT, "o-"),
    "best": ("Best of the collection", "black", "--"),
}
CAPTION = (
    "Jensen-Kullback-Leibler risk of the selected model beside that of the best model of the collection, "
    "which only the simulation knows. The oracle inequality predicts that a penalised choice stays within "
    "a bounded factor of the best as N grows. Lines are means over {} samples, and dots are the samples."
)


class Draws(NamedTuple):
    """Pixels (flat indices), a spectrum from s₀ at each, and s₀ there."""

    pixels: np.ndarray
    spectra: np.ndarray
    density: np.ndarray


@serial_blas()
def run(folder: Path, sides: Sequence[int] = (16, 32, 64, 128), n_seeds: int = 10) -> None:
    """Fit the collection to `n_seeds` maps of each side; write the figure and `oracle.nc`."""
    losses = [[_losses(side, seed) for seed in range(n_seeds)] for side in sides]
    coords = {"pixels": [side**2 for side in sides], "seed": range(n_seeds), "choice": list(CHOICES)}
    loss = xr.DataArray(losses, coords, attrs={"long_name": "Jensen-Kullback-Leibler divergence from s₀"})
    write_result(xr.Dataset({"loss": loss}, attrs={"title": "Oracle inequality"}), folder / "oracle.nc")
    figure, (left, right) = new_figure(1, 2, size=(8, 3.2))
    _plot_choices(left, loss, "Jensen-Kullback-Leibler risk")
    _plot_choices(right, loss / loss.sel(choice="best"), "Ratio to the best model")
    left.legend()
    save_figure(figure, folder / "oracle")
    (folder / "captions.json").write_text(json.dumps({"oracle": CAPTION.format(n_seeds)}))


def true_proportions(side: int) -> np.ndarray:
    """π_k(x) as (class, pixel): a disc and an oblique boundary, both soft, with no class below 2%."""
    y, x = (np.indices((side, side)).reshape(2, -1) + 0.5) / side
    logits = [np.zeros_like(x), 12 * (x + 0.5 * y - 0.9), 20 * (0.25 - np.hypot(y - 0.35, x - 0.3))]
    return 0.02 + 0.94 * softmax(logits, axis=0)


def draw(proportions: np.ndarray, pixels: np.ndarray, rng: np.random.Generator) -> Draws:
    """A spectrum from s₀ at each of `pixels`."""
    classes = (rng.random(len(pixels)) > proportions[:-1, pixels].cumsum(axis=0)).sum(axis=0)
    noise = np.einsum(
        "pij,pj->pi", np.linalg.cholesky(COVARIANCES)[classes], rng.normal(size=(len(pixels), 2))
    )
    spectra = MEANS[classes] + noise
    return Draws(pixels, spectra, _density(spectra, proportions[:, pixels], MEANS, COVARIANCES))


def jensen_kullback(
    draws: Draws, proportions: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> float:
    """JKL(s₀, s) = 2 KL(s₀, (s₀ + s) / 2), averaged over the pixels, by Monte Carlo.

    With m = (1 + s / s₀) / 2 it is -2 E ln m. Adding m - 1, whose mean is zero, removes most of the noise.
    """
    middle = (
        1 + _density(draws.spectra, proportions[:, draws.pixels], means, covariances) / draws.density
    ) / 2
    return float(2 * np.mean(middle - 1 - np.log(middle)))


def _density(
    spectra: np.ndarray, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> np.ndarray:
    """Σ_k weights_k N(μ_k, Σ_k) at each of `spectra`."""
    whitened = np.linalg.inv(np.linalg.cholesky(covariances)) @ (spectra.T - means[..., None])
    norms = np.sqrt(np.linalg.det(2 * np.pi * covariances))[:, None]
    return (weights * np.exp(-(whitened**2).sum(axis=1) / 2) / norms).sum(axis=0)


def _losses(side: int, seed: int) -> list[float]:
    """The loss of each of `CHOICES` on one simulated map."""
    rng, proportions = np.random.default_rng([side, seed]), true_proportions(side)
    observed = draw(proportions, np.arange(side**2), rng).spectra.reshape(side, side, -1)
    fresh = draw(proportions, rng.integers(side**2, size=N_DRAWS), rng)
    table = sweep_block(xr.Dataset({"features": (("y", "x", "component"), observed)}), KS, SWEEP, seed)
    pixels, losses = Pixels(observed), np.full(table["failed"].shape, np.nan)
    for index in map(tuple, np.argwhere(table["failed"].values == 0)):
        k, structure, penalty = (table[dim].values[i] for dim, i in zip(CELL, index, strict=True))
        model, fit = fit_of_cell(pixels, table, k, structure, penalty, SWEEP)
        for name, value in scores(
            model, fit
        ).items():  # The criterion must judge the very fit whose loss is taken.
            table[name].values[index] = value
        weights = fit.prior.weights.reshape(k, -1)
        losses[index] = jensen_kullback(fresh, weights, fit.gaussians.means, fit.gaussians.covariances)
    costs = {"best": losses, "likelihood": -table["log_likelihood"].values}
    for name in ("slope", "bic"):
        costs[name] = calibrate(table, side**2, Selection.parse({"criterion": name}))[0](table).values
    return [losses.flat[np.nanargmin(costs[choice])] for choice in CHOICES]


def _plot_choices(ax: Axes, values: xr.DataArray, label: str) -> None:
    sizes = values["pixels"].values
    for choice, (name, colour, line) in CHOICES.items():
        ax.loglog(sizes, values.sel(choice=choice), ".", color=colour, alpha=0.3)
        ax.loglog(sizes, values.sel(choice=choice).mean("seed"), line, color=colour, label=name)
    ax.set(xlabel="Pixels N", ylabel=label, xticks=sizes, xticklabels=[f"{size:,}" for size in sizes])
    ax.set_xticks([], minor=True)
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("")
