"""The classifiers in a report of images: their errors, their confusions and their predictions."""

from typing import Any

import numpy as np
import xarray as xr

from warpmix.plots.pages.report import Report
from warpmix.plots.tables import plot_errors, plot_shares

METHODS = {
    "naive": "Nearest naive mean",
    "svm": "Support vector machine on the pixels",
    "warping": "Nearest template, after warping",
    "warping_clustered": "The same, with clusters in each class",
    "warpmix": "The default classifier",
}
PUBLISHED_DIGIT_ERRORS = {"naive": 0.302, "svm": 0.213, "warping": 0.153, "warping_clustered": 0.086}
"""Table 1 of Bigot, Gadat and Loubes."""
MOST_CONFUSIONS = 5
MOST_PREDICTIONS = 20


def classification_section(report: Report, classification: xr.Dataset) -> dict[str, Any]:
    """The error table; also draws it, and the confusion matrix of the method that did best."""
    published = PUBLISHED_DIGIT_ERRORS if report.source == "example:digits" else {}
    rows = [
        {
            "method": method,
            "meaning": METHODS[method],
            "error": error,
            "sd": sd,
            "published": published.get(method),
        }
        for method, error, sd in zip(
            *(classification[name].values.tolist() for name in ("method", "error", "error_sd")), strict=True
        )
    ]
    best = min(reversed(rows), key=lambda row: row["error"])
    report.scores |= {f"Error of {row['method']} (%)": 100 * row["error"] for row in rows}

    with report.figure("errors", size=(4.6, 0.7 + 0.3 * len(rows))) as ax:
        plot_errors(ax, classification, published)
    counts = classification["confusion"].sel({"method": best["method"]}).values
    classes = classification["true"].values.tolist()
    with report.figure("confusion", size=(4.6, 3.8)) as ax:
        plot_shares(ax, counts, classes, classes)
        ax.set(xlabel="Predicted class", ylabel="True class")

    mistakes = counts - np.diag(np.diag(counts))
    commonest = zip(
        *np.unravel_index(np.argsort(-mistakes, None, "stable")[:MOST_CONFUSIONS], counts.shape), strict=True
    )
    return {
        "rows": rows,
        "best": best,
        "published": bool(published),
        "n_splits": classification.sizes["split"],
        "n_tests": int(counts.sum()),
        "confusions": [(classes[i], classes[j], int(mistakes[i, j])) for i, j in commonest if mistakes[i, j]],
    }


def predictions_section(predictions: xr.Dataset) -> dict[str, Any]:
    """How many new images went to each class, and the least confident of them."""
    classes, counts = np.unique(predictions["predicted"].values.astype(str), return_counts=True)
    doubtful = predictions.isel(
        image=np.argsort(predictions["confidence"].values, kind="stable")[:MOST_PREDICTIONS]
    )
    columns = (doubtful[name].values.tolist() for name in ("image", "file", "predicted", "confidence"))
    return {
        "total": predictions.sizes["image"],
        "counts": dict(zip(classes.tolist(), counts.tolist(), strict=True)),
        "doubtful": list(zip(*columns, strict=True)),
    }
