"""What did not work, in a report of images: the images that did not align, and sets of two kinds."""

from typing import Any

import numpy as np

from warpmix.plots.pages.html import count, listing
from warpmix.plots.pages.images.image_set import ImageSet
from warpmix.plots.pages.report import Report
from warpmix.warp.template.failure import POOR_DISTANCE

LEAST_SHOWN = 8
MOST_SHOWN = 24
MOST_KINDS_SHOWN = 6
MOST_DOTS = 400
NAMES_IN_HEADLINE = 3


def add_outliers(report: Report, images: ImageSet) -> None:
    """Outliers first, then the farthest of the rest."""
    ranked = np.lexsort((-images.distance, ~images.outlier))
    outliers = images.names[ranked[: images.outlier.sum()]].tolist()
    if outliers:
        names = f": {listing(outliers)}" if len(outliers) <= NAMES_IN_HEADLINE else ""
        report.alerts.append(f"{len(outliers):,} of {count(len(images), images.noun)} did not align{names}.")
    median = float(np.median(images.distance))
    if median > POOR_DISTANCE and not report.alerts:
        frame = "atlas" if images.is_atlas else "template"
        report.alerts.append(f"The {frame} explains less than half of a typical {images.noun}.")
    is_tested = bool(outliers) or report.settings.get("matching", {}).get("robust", True)
    if is_tested:
        report.facts["Did not align"] = f"{len(outliers):,}"
    shown = ranked[: np.clip(len(outliers), LEAST_SHOWN, MOST_SHOWN)]
    report.add(
        "images/outliers.html",
        images=images,
        outliers=outliers,
        farthest=zip(shown, images.thumbnails(images.numbers[shown]), strict=True),
        median=median,
        is_tested=is_tested,
        **_strip(images, ranked),
    )


def _strip(images: ImageSet, ranked: np.ndarray) -> dict[str, Any]:
    """The axis of the distances, and where each image lies on it in per cent. One dot stands for its like."""
    end = np.ceil(5 * np.nanmax(images.distance, initial=0.2)) / 5
    places = np.nan_to_num(images.distance / end, nan=1)
    _, first = np.unique(np.rint(MOST_DOTS * places[ranked]), return_index=True)
    dots = ranked if len(ranked) <= MOST_DOTS else ranked[first]
    return {"end": end, "dots": zip(dots, (100 * places[dots]).astype(float).round(2), strict=True)}


def add_kinds(report: Report, images: ImageSet) -> None:
    """Nothing, unless a class holds two kinds of thing."""
    if "kind" not in images.result:
        return
    kind = images.result["kind"].values
    divided = np.unique(images.groups[kind > 0])
    if not len(divided):
        return
    labels = images.result["group"].values
    members = {
        (labels[group], number): np.flatnonzero((images.groups == group) & (kind == number))
        for group in divided
        for number in (1, 2)
    }
    if len(labels) == 1:
        first, second = map(len, members.values())
        report.alerts.append(
            f"The set holds two kinds of thing, of {first:,} and {count(second, images.noun)}."
        )
    elif len(divided) <= NAMES_IN_HEADLINE:
        report.alerts.append(
            f"There are two kinds of thing within class {listing(labels[divided].tolist())}."
        )
    else:
        report.alerts.append(f"{len(divided):,} classes each hold two kinds of thing.")
    kinds = [
        {
            "title": f"{label}: kind {number}" if label else f"Kind {number}",
            "names": images.names[indices].tolist(),
            "pictures": images.thumbnails(
                images.numbers[indices[: LEAST_SHOWN * (place < MOST_KINDS_SHOWN)]]
            ),
        }
        for place, ((label, number), indices) in enumerate(members.items())
    ]
    report.add("images/kinds.html", kinds=kinds, noun=images.noun)
