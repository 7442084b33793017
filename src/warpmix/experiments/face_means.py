"""The influence of λ₁ on a pair of faces, and the mean faces of four subjects (Figures 6.9 to 6.11)."""

from pathlib import Path

import numpy as np

from warpmix.experiments.gallery import DEFAULT, Gallery, first_of_classes, paper, template_of
from warpmix.plots.images import grid_lines
from warpmix.warp.matching.registration import register

SUBJECTS = ["s5", "s6", "s10", "s11"]
LAMBDAS = (10000, 1000, 100, 10, 1)
METHODS = {"Paper": paper(lambda1=1000, rounds=7), "Default": DEFAULT}


def run(folder: Path) -> None:
    gallery, samples = Gallery(folder), first_of_classes("faces", SUBJECTS, 9)
    moving, fixed = samples["s11"][[0, 6]]  # Two expressions, as in the paper.
    matches = {f"λ₁ = {value}": register(fixed, moving, method="paper", lambda1=value) for value in LAMBDAS}
    matches["Default"] = register(fixed, moving)
    gallery.add_mosaic(
        "lambda_series",
        {
            "Image": [moving, *(match.warped for match in matches.values()), fixed],
            "Warp": [moving] * (1 + len(matches)),
        },
        "Figure 6.9. One face warped onto another, with the paper's basis as λ₁ falls, and by default. "
        "The paper gives no intensity scale; intensities in [0, 1] show the range that it describes.",
        column_labels=["Source", *matches, "Target"],
        grids={(1, i): grid_lines(match.displacement) for i, match in enumerate(matches.values(), 1)},
    )
    gallery.add_mosaic("samples", samples, "Figure 6.10. Nine images each of four subjects of the ORL faces.")
    means = {"Naive mean": [images.mean(axis=0) for images in samples.values()]} | {
        name: [template_of(images, settings).mean for images in samples.values()]
        for name, settings in METHODS.items()
    }
    gallery.add_mosaic(
        "mean_faces",
        means,
        "Figure 6.11. Their mean faces; the paper's has 7 rounds with λ₁ = 1000, for intensities in [0, 1]. "
        "Its basis vanishes at the border, which therefore stays blurred.",
        column_labels=SUBJECTS,
    )
    gallery.add_numbers(
        "Faces",
        {
            "distance": (
                "match",
                [match.distance for match in matches.values()],
                "RMS difference left, over the target's SD",
            ),
            "displacement": (
                "match",
                [np.hypot(*match.displacement).mean() for match in matches.values()],
                "mean displacement, in pixels",
            ),
            "mean": (("estimator", "subject", "y", "x"), np.array(list(means.values())), "mean face"),
        },
        match=list(matches),
        estimator=list(means),
        subject=SUBJECTS,
    )
