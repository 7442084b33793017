"""The classifiers in a report of images: their errors, the images that they confused, their predictions."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import xarray as xr

from warpmix.plots.pages.html import count, percent
from warpmix.plots.pages.images.image_set import ImageSet, names_of
from warpmix.plots.pages.report import Report
from warpmix.plots.style import Margins
from warpmix.plots.tables import plot_errors, plot_shares

DEFAULT = "warpmix"
METHODS = {
    "naive": "Nearest naive mean",
    "svm": "Support vector machine on the pixels",
    "warping": "Nearest template, after warping",
    "warping_clustered": "Nearest template of a cluster, after warping",
    DEFAULT: "The default classifier",
}
PUBLISHED_DIGIT_ERRORS = {"naive": 0.302, "svm": 0.213, "warping": 0.153, "warping_clustered": 0.086}
"""Table 1 of Bigot, Gadat and Loubes."""
MOST_PICTURES = 16
MOST_PREDICTIONS = 20


class Score(NamedTuple):
    method: str
    error: float
    sd: float


def add_classification(report: Report, images: ImageSet, classification: xr.Dataset) -> None:
    """Every method's error; and the mistakes of the default, which labels new images, or else of the best."""
    published = PUBLISHED_DIGIT_ERRORS if report.source == "example:digits" else {}
    columns = (classification[name].values.tolist() for name in ("method", "error", "error_sd"))
    scores = {row[0]: Score(*row) for row in zip(*columns, strict=True)}
    best = min(reversed(scores.values()), key=lambda score: score.error)
    detailed = scores.get(DEFAULT, best)
    report.scores |= {f"Error of {method} (%)": 100 * score.error for method, score in scores.items()}
    own = classification.sel({"method": detailed.method})
    report.findings.append(_finding(detailed, best, own["confusion"].values.sum(axis=1), images.noun))
    report.files["classification.csv"] = "Each classifier's error"
    report.files["confused.csv"] = (
        f"Each {images.noun} that a classifier got wrong, and what it was taken for"
    )

    with report.figure("errors", size=(4.6, 0.7 + 0.3 * len(scores)), margins=Margins(left=1.25)) as ax:
        plot_errors(ax, classification, published)
    classes = classification["true"].values.tolist()
    with report.figure("confusion", size=(4.6, 3.8)) as ax:
        plot_shares(ax, own["confusion"].values, classes, classes)
        ax.set(xlabel="Predicted class", ylabel="True class")

    times_wrong = own["times_wrong"].values
    wrong = own.isel(image=np.argsort(-times_wrong, kind="stable")[: np.count_nonzero(times_wrong)])
    confused = zip(names_of(wrong), wrong["label"].values, wrong["confused_with"].values, strict=True)
    report.add(
        "images/classification.html",
        rows=scores.values(),
        meanings=METHODS,
        best=best,
        detailed=detailed,
        published=published,
        n_splits=classification.sizes["split"],
        n_tests=int(own["confusion"].sum()),
        confused=[f"{name}: {label}, taken for {other}" for name, label, other in confused],
        pictures=images.thumbnails(wrong["image"].values[:MOST_PICTURES]),
        noun=images.noun,
    )


def _finding(detailed: Score, best: Score, tests_by_class: np.ndarray, noun: str) -> str:
    """Guessing is always answering the commonest class."""
    if best.error >= 1 - tests_by_class.max() / tests_by_class.sum():
        return f"No classifier tells the classes apart better than guessing (error {percent(best.error)})."
    who = "The default classifier" if detailed.method == DEFAULT else f"The best classifier, {best.method},"
    better = f"; {best.method} does better, with {percent(best.error)}" if best.error < detailed.error else ""
    return f"{who} mislabels {percent(detailed.error)} of {noun}s that it was not trained on{better}."


def add_predictions(report: Report, predictions: xr.Dataset) -> None:
    """How many new images went to each class, those that went to none, and the least confident."""
    predicted = predictions["predicted"].values.astype(str)
    confidence = predictions["confidence"].values
    names = names_of(predictions)
    is_labelled = predicted != ""
    doubtful = np.argsort(confidence, kind="stable")[: min(MOST_PREDICTIONS, is_labelled.sum())]
    unlike = names[~is_labelled].tolist()
    if unlike:
        verb = "is" if len(unlike) == 1 else "are"
        report.findings.append(f"Of {count(len(names), 'new image')}, {len(unlike):,} {verb} like no class.")
    report.files["predictions.csv"] = "The class of each new image, and the confidence in it"
    report.add(
        "images/predictions.html",
        total=len(names),
        counts=dict(sorted(Counter(predicted[is_labelled].tolist()).items())),
        doubtful=[(names[index], predicted[index], confidence[index]) for index in doubtful],
        unlike=unlike,
        attrs=predictions.attrs,
        meanings=METHODS,
    )
