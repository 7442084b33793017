"""The report of a cube: the map, its classes, and the evidence for them."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from warpmix.notes import notes_of
from warpmix.palette import class_colours
from warpmix.plots.maps import MapFrame, plot_label_map, plot_partition, plot_uncertainty
from warpmix.plots.pages.cube_viewer import viewer_content
from warpmix.plots.pages.html import count, percent
from warpmix.plots.pages.report import Report
from warpmix.plots.pages.study_sections import add_analyses
from warpmix.plots.pixels import colour_labels, data_uri, thin
from warpmix.plots.selection import plot_criterion, plot_dimension_jump, plot_gains, plot_slope_fit
from warpmix.plots.spectra import plot_spectra, pretty_units
from warpmix.plots.tables import plot_shares

SURE = 0.9
MOST_APPLIED = 12
MOST_REFERENCE_LABELS = 255
SMALL_MAP_PIXELS = 320


def write_cube_report(
    name: str, results: Mapping[str, xr.Dataset], settings: Mapping[str, Any], folder: str | Path
) -> None:
    """Write `report.html`, `summary.json` and `figures/` from `segmentation` and any `applied/STEM`."""
    report = Report(name, "cube", settings, Path(folder))
    segmentation = results["segmentation"]
    labels = segmentation["labels"].compute()
    applied = {key.removeprefix("applied/"): data for key, data in results.items() if "/" in key}

    _draw_maps(report, segmentation)
    _draw_selection(report, segmentation)
    with report.figure("spectra") as ax:
        plot_spectra(ax, *(segmentation[name] for name in ("mean_spectrum", "spread", "distinctive_bands")))
        if segmentation.sizes["class"] <= 32:
            columns = -(-segmentation.sizes["class"] // 16)
            ax.legend(title="Class", loc="upper left", bbox_to_anchor=(1, 1), ncols=columns, labelspacing=0.3)

    report.scores["Classes"] = segmentation.sizes["class"]
    report.facts = {
        "Pixels": f"{labels.shape[0]:,} × {labels.shape[1]:,}",
        "Bands": f"{segmentation.sizes['band']:,}",
        "Pixels without data": f"{int((labels == 0).sum()):,}",
        "Covariance structure": segmentation.attrs["structure"],
        "Proportions": segmentation.attrs["proportions"],
    }
    if "reference" in segmentation:
        _compare_with_reference(report, segmentation)

    add_analyses(report, results)
    notes = notes_of(result for key, result in results.items() if "/" not in key)
    notes += [f"{stem}: {note}" for stem, result in applied.items() for note in notes_of([result])]
    report.write(
        _headline(segmentation, settings),
        notes,
        _small_map(labels),
        viewer=viewer_content(segmentation),
        shape=labels.shape,
        classes=_classes(segmentation),
        area_units=pretty_units(segmentation["area"]),
        band_units=pretty_units(segmentation["band"]),
        threshold=SURE,
        sure=float(np.mean(segmentation["uncertainty"].values[labels.values > 0] <= 1 - SURE)),
        reason=segmentation.attrs["reason"],
        rule=segmentation.attrs["criterion_name"],
        failed=int(segmentation["failed"].sum()) if "failed" in segmentation else 0,
        applied=[_applied_map(stem, applied[stem]) for stem in list(applied)[:MOST_APPLIED]],
        n_applied=len(applied),
    )


def _headline(segmentation: xr.Dataset, settings: Mapping[str, Any]) -> str:
    pixels = segmentation["pixels"].values
    whole, shares = count(int(pixels.sum()), "pixel"), pixels / pixels.sum()
    asked = settings.get("n_classes")
    how = ", as asked" if asked == len(pixels) else ""
    if not how and isinstance(asked, Mapping) and 1 < len(pixels) == asked["max"]:
        how = ", the most that the search allowed"
    if len(pixels) == 1:
        sentence = f"All {whole} form one class{how}"
    else:
        most, least = percent(shares.max()), percent(shares.min())
        sizes = f"each {most} of the map" if most == least else f"from {most} of the map down to {least}"
        sentence = f"The {whole} fall into {count(len(pixels), 'class')}{how}, {sizes}"
    if "error" in segmentation:
        sentence += f"; {percent(float(segmentation['error']))} of those in the reference are misclassified"
    return sentence + "."


def _classes(segmentation: xr.Dataset) -> list[dict[str, Any]]:
    pixels, areas, bands = (segmentation[name].values for name in ("pixels", "area", "distinctive_bands"))
    gaps = np.diff(np.unique(segmentation["band"].values))
    decimals = max(0, math.ceil(-math.log10(np.median(gaps)))) if gaps.size else 0
    return [
        {
            "colour": colour,
            "share": pixels[i] / pixels.sum(),
            "area": areas[i],
            "bands": ", ".join(f"{band:.{decimals}f}" for band in bands[i] if np.isfinite(band)),
        }
        for i, colour in enumerate(class_colours(len(pixels)))
    ]


def _draw_maps(report: Report, segmentation: xr.Dataset) -> None:
    labels = segmentation["labels"].compute()
    width, height = MapFrame.of(labels).inches()
    size = (width + 1.0, max(height, 1.0) + 0.35)
    with report.figure("segmentation", size=size) as ax:
        plot_label_map(ax, labels, legend=True)
    with report.figure("uncertainty", size=size) as ax:
        plot_uncertainty(ax, segmentation["uncertainty"].compute())
    if "partition" in segmentation:
        with report.figure("partition", size=size) as ax:
            plot_label_map(ax, labels)
            plot_partition(ax, segmentation["partition"])


def _draw_selection(report: Report, segmentation: xr.Dataset) -> None:
    if "criterion" not in segmentation:
        return
    if "gain" in segmentation:
        with report.figure("gain", size=(4.6, 3)) as ax:
            plot_gains(ax, segmentation)
    with report.figure("criterion", size=(4.6, 3)) as ax:
        plot_criterion(ax, segmentation)
    if segmentation.sizes.get("jump", 0) > 1:
        with report.figure("calibration", 1, 2, size=(7.2, 2.9)) as (left, right):
            plot_slope_fit(left, segmentation)
            plot_dimension_jump(right, segmentation)


def _compare_with_reference(report: Report, segmentation: xr.Dataset) -> None:
    report.scores |= {
        "ARI": float(segmentation["ari"]),
        "Misclassified (%)": 100 * float(segmentation["error"]),
    }
    reference, labels = segmentation["reference"].compute(), segmentation["labels"].values
    known = reference.values > 0
    names, rows = np.unique(reference.values[known], return_inverse=True)
    if not 0 < len(names) <= MOST_REFERENCE_LABELS:
        return
    counts = np.zeros((len(names), segmentation.sizes["class"] + 1), int)
    np.add.at(counts, (rows, labels[known]), 1)
    counts = counts[:, 1:]
    recoloured = xr.zeros_like(reference, dtype=int)
    recoloured.values[known] = pair_colours(counts)[rows]
    with report.figure("reference", 1, 2, size=(7.2, 3.3)) as (left, right):
        plot_label_map(left, recoloured, title="Reference")
        plot_shares(right, counts, names.tolist(), range(1, counts.shape[1] + 1))
        right.set(xlabel="Class found", ylabel="Reference label")


def pair_colours(counts: np.ndarray) -> np.ndarray:
    """For each row of a table of overlaps, the class (from 1) whose colour it takes, largest overlap first.

    A row that is left without a class gets a number beyond the last class.
    """
    left, paired = counts.copy(), np.zeros(len(counts), int)
    while left.any():
        row, column = np.unravel_index(left.argmax(), left.shape)
        paired[row] = column + 1
        left[row] = left[:, column] = 0
    return np.where(paired, paired, counts.shape[1] + np.cumsum(paired == 0))


def _small_map(labels: xr.DataArray) -> str:
    return data_uri(colour_labels(thin(labels, SMALL_MAP_PIXELS)), exact=True)


def _applied_map(stem: str, result: xr.Dataset) -> dict[str, Any]:
    labels = result["labels"].compute()
    pixels = np.bincount(labels.values.ravel(), minlength=result.sizes["class"] + 1)[1:]
    return {
        "name": stem,
        "src": _small_map(labels),
        "frame": asdict(MapFrame.of(labels)),
        "shares": pixels / max(1, pixels.sum()),
    }
