"""Consistency (Theorems 3.1 and 3.2): the template's error falls with n, and the naive mean's does not."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from warpmix.experiments.gallery import DEFAULT, Gallery, paper, template_of
from warpmix.io.read.images import read_images
from warpmix.plots.style import ACCENT, GREY, WARM, new_figure
from warpmix.settings.images import Simulation
from warpmix.warp.simulation import simulate

METHODS = {"Paper": paper(), "Default": DEFAULT}
COLOURS = {"Naive mean": GREY, "Paper": WARM, "Default": ACCENT}
TARGETS = {"truth": "Against the phantom", "reachable_truth": "Against the phantom under the mean warp"}


def run(folder: Path, sizes: Sequence[int] = (5, 10, 20, 40, 80, 160, 320), n_seeds: int = 4) -> None:
    gallery = Gallery(folder)
    errors = np.array([[errors_of_sample(n, seed) for seed in range(n_seeds)] for n in sizes])
    gallery.add(
        "consistency",
        _draw(sizes, errors),
        f"The error of each mean of n warped, noisy phantoms: average and range over {n_seeds} seeds. "
        "A sample's own mean warp shrinks only as 1/√n and cannot be told from the truth; on the right it is "
        "taken out.",
    )
    gallery.add_numbers(
        "Consistency of the template",
        {"rmse": (("n", "seed", "target", "estimator"), errors, "RMS error, on a scale of 0 to 255")},
        n=list(sizes),
        seed=np.arange(n_seeds),
        target=list(TARGETS),
        estimator=list(COLOURS),
    )


def errors_of_sample(n: int, seed: int) -> np.ndarray:
    """(target, estimator): RMS errors on one simulated sample of `n` images."""
    sample = simulate(read_images("example:phantom"), Simulation(n_images=n), seed)
    images = sample["images"].values
    means = np.array([images.mean(axis=0), *(template_of(images, s).mean for s in METHODS.values())])
    return np.sqrt([np.mean((means - sample[target].values) ** 2, axis=(1, 2)) for target in TARGETS])


def _draw(sizes: Sequence[int], errors: np.ndarray) -> Figure:
    figure, axes = new_figure(1, len(TARGETS), size=(7, 3), sharey=True)
    for ax, title, of_target in zip(axes, TARGETS.values(), errors.transpose(2, 3, 1, 0), strict=True):
        for (method, colour), by_seed in zip(COLOURS.items(), of_target, strict=True):
            ax.plot(sizes, by_seed.mean(axis=0), "o-", color=colour, label=method)
            ax.fill_between(sizes, by_seed.min(axis=0), by_seed.max(axis=0), color=colour, alpha=0.2, lw=0)
        ax.set(title=title, xlabel="Number of images n", xscale="log", xticks=sizes, xticklabels=sizes)
        ax.minorticks_off()
    axes[0].set(ylabel="RMS error (grey levels of 255)", ylim=(0, None))
    axes[0].legend()
    return figure
