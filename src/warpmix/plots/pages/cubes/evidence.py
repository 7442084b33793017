"""How far a map can be trusted: its uncertainty, its agreement with a reference, and why it has K classes."""

import math

import numpy as np
import xarray as xr

from warpmix.palette import class_colours
from warpmix.plots.maps import (
    SURE,
    UNCERTAINTIES,
    MapFrame,
    overview_picture,
    plot_label_map,
    plot_partition,
    plot_uncertainty,
)
from warpmix.plots.pages.cubes.levels import Classes
from warpmix.plots.pages.cubes.small_maps import SMALL_MAP_PIXELS, map_figure
from warpmix.plots.pages.report import Report
from warpmix.plots.pixels import colour_labels, data_uri
from warpmix.plots.selection import plot_criterion, plot_dimension_jump, plot_slope_fit
from warpmix.plots.style import PAGE_INCHES
from warpmix.plots.tables import plot_shares

MOST_REFERENCE_LABELS = 255
SPLITS_BEYOND = 4
WORTH_DECADES = (-1, 3)
"""The ends of the logarithmic scale on which a split's worth is shown."""


def add_uncertainty(report: Report, segmentation: xr.Dataset, labels: xr.DataArray) -> None:
    uncertainty = segmentation["uncertainty"].compute().where(labels.values > 0)
    with map_figure(report, "uncertainty", labels, list(UNCERTAINTIES)) as ax:
        plot_uncertainty(ax, uncertainty)
    sure = float(np.mean(uncertainty.values[labels.values > 0] <= 1 - SURE))
    report.add("cubes/uncertainty.html", sure=sure, threshold=SURE)


def add_reference(report: Report, segmentation: xr.Dataset, labels: xr.DataArray) -> None:
    report.scores["ARI"] = float(segmentation["ari"])
    report.scores["Misclassified (%)"] = 100 * float(segmentation["error"])
    reference = segmentation["reference"].compute()
    known = reference.values > 0
    names, rows = np.unique(reference.values[known], return_inverse=True)
    if len(names) <= MOST_REFERENCE_LABELS:
        counts = np.zeros((len(names), segmentation.sizes["class"] + 1), int)
        np.add.at(counts, (rows, labels.values[known].clip(0)), 1)
        counts = counts[:, 1:]
        recoloured = xr.zeros_like(reference, dtype=int)
        recoloured.values[known] = pair_colours(counts)[rows]
        with report.figure("reference", 1, 2, size=(PAGE_INCHES, 3.3)) as (left, right):
            plot_label_map(left, recoloured, title="Reference")
            plot_shares(right, counts, names.tolist(), range(1, counts.shape[1] + 1))
            right.set(xlabel="Class found", ylabel="Reference label")
    report.add("cubes/reference.html")


def pair_colours(counts: np.ndarray) -> np.ndarray:
    """For each row of a table of overlaps, the class (from 1) whose colour it takes, largest overlap first.

    A row that is left without a class gets a number beyond the last class.
    """
    left = counts.copy()
    paired = np.zeros(len(counts), int)
    while left.any():
        row, column = np.unravel_index(left.argmax(), left.shape)
        paired[row] = column + 1
        left[row] = left[:, column] = 0
    return np.where(paired, paired, counts.shape[1] + np.cumsum(paired == 0))


def add_annotations(report: Report, segmentation: xr.Dataset) -> None:
    """Where the user's marks lie, so that a shifted or turned picture of them is noticed."""
    marks = segmentation["annotations"].values
    rows, columns = np.nonzero(marks)
    step = math.ceil(max(marks.shape) / SMALL_MAP_PIXELS)
    small = np.zeros_like(marks[::step, ::step])
    small[rows // step, columns // step] = marks[rows, columns]
    picture = overview_picture(segmentation["overview"], SMALL_MAP_PIXELS)
    picture[small > 0] = colour_labels(small)[small > 0]
    report.add(
        "cubes/annotations.html",
        small={"src": data_uri(picture, exact=True), "frame": MapFrame.of(segmentation["annotations"])},
        reason=segmentation.attrs["reason"],
        classes=Classes.of(segmentation),
        counts=np.bincount(marks[rows, columns] - 1, minlength=segmentation.sizes["class"]).tolist(),
    )


def add_choice(report: Report, model: xr.Dataset) -> None:
    """Why there are so many classes, in plain words."""
    fitted = int(model["chosen_k"]) if "chosen_k" in model else model.sizes["class"]
    report.add(
        "cubes/choice.html",
        attrs=model.attrs,
        fitted=fitted,
        splits=_splits(model, fitted) if "worth" in model else [],
        colours=class_colours(fitted + SPLITS_BEYOND),
        needed=_place(1),
        n_fits=int(model["criterion"].count()) if "criterion" in model else 0,
        is_given=isinstance(report.settings.get("n_classes"), int),
    )


def add_statistics(report: Report, model: xr.Dataset) -> None:
    """The model in its own terms, in the fold for statisticians."""
    has_sweep = "criterion" in model
    if model.attrs["proportions"] == "constant":
        report.tags.append("plain")
    if has_sweep:
        _draw_sweep(report, model)
    report.add(
        "cubes/statistics.html",
        technical=True,
        attrs=model.attrs,
        failed=int(model["failed"].sum()) if has_sweep else 0,
        is_beyond_range=has_sweep and model.sizes["k"] > model.sizes["n_classes"],
    )


def _splits(model: xr.Dataset, fitted: int) -> list[dict]:
    columns = (
        model[name].values[1 : fitted + SPLITS_BEYOND].tolist() for name in ("level", "parent", "worth")
    )
    return [
        {"k": k, "parent": parent, "worth": worth, "place": _place(worth)}
        for k, parent, worth in zip(*columns, strict=True)
    ]


def _place(worth: float) -> float:
    """In per cent of the scale. NaN marks a split that is beyond any doubt."""
    low, high = WORTH_DECADES
    decades = high if math.isnan(worth) else math.log10(max(worth, 1e-9))
    return round(100 * float(np.clip((decades - low) / (high - low), 0.01, 1)), 1)


def _draw_sweep(report: Report, model: xr.Dataset) -> None:
    with report.figure("criterion", size=(4.6, 3)) as ax:
        plot_criterion(ax, model)
    if model.sizes.get("jump", 0) > 1 and model.attrs["criterion_name"] in ("slope", "jump"):
        with report.figure("calibration", 1, 2, size=(PAGE_INCHES, 2.9)) as (left, right):
            plot_slope_fit(left, model)
            plot_dimension_jump(right, model)
    if "partition" in model:
        with map_figure(report, "partition", model["labels"], legend=[]) as ax:
            plot_label_map(ax, model["labels"].compute())
            plot_partition(ax, model["partition"])
