"""Naive, direct and iterated means of the ten digits (Figures 6.6 to 6.8)."""

from pathlib import Path

import numpy as np

from warpmix.experiments.gallery import DEFAULT, Gallery, first_of_classes, paper, template_of

DIGITS = list("0123456789")
METHODS = {
    "Direct mean": paper(rounds=0, denoising="none"),
    "Paper, 3 rounds": paper(rounds=3, denoising="none"),
    "Default": DEFAULT,
}
FROM_NAIVE = paper(rounds=5, denoising="none", start="naive")


def run(folder: Path) -> None:
    gallery, samples = Gallery(folder), first_of_classes("digits", DIGITS, 20)
    naive = {"Naive mean": [images.mean(axis=0) for images in samples.values()]}
    means = naive | {
        name: [template_of(images, settings).mean for images in samples.values()]
        for name, settings in METHODS.items()
    }
    restarted = [template_of(images, FROM_NAIVE) for images in samples.values()]

    gallery.add_mosaic(
        "twos",
        {
            "Images 1–10": samples["2"][:10],
            "Images 11–20": samples["2"][10:],
            "Means": [row[2] for row in means.values()],
        },
        "Figure 6.6. Twenty images of the digit 2. Below, from left to right: their naive mean, their direct "
        "mean, the paper's template after 3 rounds (λ₁ = 10) and the default template.",
    )
    gallery.add_mosaic(
        "all_digits",
        means,
        "Figure 6.7. The same means for every digit, each of 20 images.",
        column_labels=DIGITS,
    )
    from_naive = {"Paper, 5 rounds": [estimate.mean for estimate in restarted]}
    gallery.add_mosaic(
        "naive_start",
        naive | from_naive,
        "Figure 6.8. The paper's rounds sharpen the digits from the naive mean too, without the direct mean.",
        column_labels=DIGITS,
    )
    gallery.add_numbers(
        "Means of digits",
        {
            "mean": (
                ("estimator", "digit", "y", "x"),
                np.array([*means.values(), *from_naive.values()]),
                "mean image",
            ),
            "criterion": (
                ("digit", "round"),
                [estimate.criterion for estimate in restarted],
                "mean matching criterion, from the naive start",
            ),
        },
        estimator=[*means, "Paper, 5 rounds from the naive mean"],
        digit=DIGITS,
        round=1 + np.arange(FROM_NAIVE.template.rounds),
    )
