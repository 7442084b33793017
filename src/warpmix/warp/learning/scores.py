"""Error rates and confusion matrices from the predictions of every split."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from warpmix.notes import merged_notes


def summarise_splits(parts: Sequence[xr.Dataset]) -> xr.Dataset:
    """Gather the results of `classify_split`. Splits without a test image count for nothing."""
    first = parts[0]
    predicted = np.stack([part["predicted"].values.astype(str) for part in parts])
    labels = first["label"].values.astype(str)
    classes = np.unique(labels[labels != ""])

    tested = predicted != ""
    wrong = tested & (predicted != labels)
    counts = tested.sum(axis=2)
    mistakes = wrong.sum(axis=2)
    errors = np.divide(mistakes, counts, out=np.full(counts.shape, np.nan), where=counts > 0)
    scored = errors[counts[:, 0] > 0]
    unknown = np.full(errors.shape[1], np.nan)
    error = scored.mean(axis=0) if len(scored) else unknown
    spread = scored.std(axis=0, ddof=1) if len(scored) > 1 else unknown

    _, method, image = np.nonzero(tested)
    true = np.searchsorted(classes, labels[image])
    found = np.searchsorted(classes, predicted[tested])
    confusion = np.zeros((len(error), len(classes), len(classes)), np.int32)
    np.add.at(confusion, (method, true, found), 1)

    wrong_answers = np.where(wrong, predicted, "")
    votes = (wrong_answers[:, None] == wrong_answers).sum(axis=1) * wrong
    confused_with = np.take_along_axis(wrong_answers, votes.argmax(axis=0)[None], axis=0)[0]
    each = ("method", "image")

    return xr.Dataset(
        {
            "error": ("method", error, {"long_name": "fraction misclassified, mean over splits"}),
            "error_sd": ("method", spread, {"long_name": "standard deviation of the error over splits"}),
            "split_error": (("split", "method"), errors, {"long_name": "fraction misclassified"}),
            "confusion": (
                ("method", "true", "predicted_as"),
                confusion,
                {"long_name": "test images, summed over splits"},
            ),
            "predicted": (("split", "method", "image"), predicted, first["predicted"].attrs),
            "confused_with": (each, confused_with, {"long_name": "commonest wrong class; empty if none"}),
            "times_wrong": (each, wrong.sum(axis=0), {"long_name": "splits that misclassified the image"}),
            "times_tested": (each, tested.sum(axis=0), {"long_name": "splits that tested the image"}),
        },
        coords={**first.coords, "split": np.arange(len(parts)), "true": classes, "predicted_as": classes},
        attrs={"title": "Classification errors", "notes": merged_notes(*parts)},
    )


def confused_images(summary: xr.Dataset) -> pd.DataFrame:
    """A row for each image that a method got wrong: the best method's first, and the most often wrong."""
    table = summary[["confused_with", "times_wrong", "times_tested", "error"]].to_dataframe().reset_index()
    table = table[table["times_wrong"] > 0]
    table = table.sort_values(
        ["error", "method", "times_wrong"], ascending=[True, False, False], kind="stable"
    )
    columns = ["method", "image", "file", "label", "confused_with", "times_wrong", "times_tested"]
    return table.filter(columns)
