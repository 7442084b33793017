"""Two clusters each of the digits 2, 3 and 5, with their members (Figures 6.14 to 6.17)."""

from pathlib import Path

import numpy as np

from warpmix.experiments.gallery import DEFAULT, Gallery, first_of_classes, paper
from warpmix.warp.learning.clustering import cluster_images

FIGURES = {"2": "6.15", "3": "6.16", "5": "6.17"}
METHODS = {"Paper": paper(rounds=4, denoising="none"), "Default": DEFAULT}


def run(folder: Path) -> None:
    gallery, samples = Gallery(folder), first_of_classes("digits", FIGURES, 20)
    results = {
        digit: {name: cluster_images(images, 2, settings) for name, settings in METHODS.items()}
        for digit, images in samples.items()
    }
    gallery.add_mosaic(
        "centres",
        {name: np.concatenate([row[name]["centre"] for row in results.values()]) for name in METHODS},
        "Figure 6.14. The centres that k-means under the warping distance finds in 20 images of each digit.",
        column_labels=[f"{digit}, cluster {k}" for digit in FIGURES for k in (1, 2)],
    )
    for digit, row in results.items():
        clusters = {
            f"{name}, cluster {k}": [centre, *samples[digit][result["membership"].values == k]]
            for name, result in row.items()
            for k, centre in enumerate(result["centre"].values, 1)
        }
        gallery.add_mosaic(
            f"members_of_{digit}",
            clusters,
            f"Figure {FIGURES[digit]}. Each cluster of the digit {digit}: its centre, then its members.",
            column_labels=["Centre"],
        )
    membership = [[result["membership"].values for result in row.values()] for row in results.values()]
    gallery.add_numbers(
        "Clusters of digits",
        {"membership": (("digit", "estimator", "image"), membership, "cluster")},
        digit=list(FIGURES),
        estimator=list(METHODS),
    )
