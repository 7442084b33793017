"""Recovering the Shepp-Logan phantom from warped, noisy copies (Figures 6.12 and 6.13)."""

from pathlib import Path

import numpy as np

from warpmix.experiments.gallery import DEFAULT, Gallery, paper, template_of
from warpmix.io.read.images import read_images
from warpmix.settings.images import Simulation
from warpmix.warp.simulation import simulate

METHODS = {f"λ₁ = {value}": paper(lambda1=value, rounds=0) for value in (1000, 500, 100, 10)} | {
    "Default": DEFAULT
}


def run(folder: Path) -> None:
    gallery, simulation = Gallery(folder), Simulation()
    sample = simulate(read_images("example:phantom"), simulation, seed=0)
    images, truth = sample["images"].values, sample["reachable_truth"].values
    gallery.add_mosaic(
        "samples",
        {"Truth, 1–3": [sample["truth"].values, *images[:3]], "4–7": images[3:7]},
        f"Figure 6.12. The phantom, and 7 of {len(images)} simulated images: warps by Gaussian kernels, "
        f"which are outside the paper's basis, plus noise of SD {simulation.noise:g} on a scale of 0 to 255.",
    )
    means = {"Naive mean": images.mean(axis=0)} | {
        name: template_of(images, settings).mean for name, settings in METHODS.items()
    }
    errors = [float(np.sqrt(np.mean((mean - truth) ** 2))) for mean in means.values()]
    listed = ", ".join(f"{error:.1f}" for error in errors)
    gallery.add_mosaic(
        "means",
        {"Mean": list(means.values()), "4 × error": [4 * np.abs(mean - truth) for mean in means.values()]},
        "Figure 6.13. The naive mean, the paper's thresholded direct mean for four values of λ₁ (intensities "
        f"in [0, 1]), and the default template. Their RMS errors are {listed}, "
        "against the phantom moved by the sample's mean deformation, which no estimator can know.",
        column_labels=list(means),
    )
    gallery.add_numbers(
        "Means of the phantom",
        {
            "mean": (("estimator", "y", "x"), np.array(list(means.values())), "mean image"),
            "rmse": ("estimator", errors, "RMS error, on a scale of 0 to 255"),
        },
        estimator=list(means),
    )
