"""Error rates and confusion matrices from the predictions of every split."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from warpmix.notes import merged_notes


def summarise_splits(parts: Sequence[xr.Dataset]) -> xr.Dataset:
    """Gather the results of `classify_split`. Splits without a test image count for nothing."""
    first = parts[0]
    predicted = np.stack([part["predicted"].values.astype(str) for part in parts])
    labels = first["label"].values.astype(str)
    classes = np.unique(labels[labels != ""])

    tested = predicted != ""
    counts, mistakes = tested.sum(axis=2), (tested & (predicted != labels)).sum(axis=2)
    errors = np.divide(mistakes, counts, out=np.full(counts.shape, np.nan), where=counts > 0)
    scored = errors[counts[:, 0] > 0]
    unknown = np.full(errors.shape[1], np.nan)
    error = scored.mean(axis=0) if len(scored) else unknown
    spread = scored.std(axis=0, ddof=1) if len(scored) > 1 else unknown

    _, method, image = np.nonzero(tested)
    true, found = (np.searchsorted(classes, names) for names in (labels[image], predicted[tested]))
    confusion = np.zeros((len(error), len(classes), len(classes)), np.int32)
    np.add.at(confusion, (method, true, found), 1)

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
        },
        coords={**first.coords, "split": np.arange(len(parts)), "true": classes, "predicted_as": classes},
        attrs={"title": "Classification errors", "notes": merged_notes(*parts)},
    )
