"""The report of a set of images: the templates, the deformations, and what was done with them."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from warpmix.geometry import is_rgb, spacing_of, spatial_dims
from warpmix.notes import notes_of
from warpmix.plots.pages.html import count, number
from warpmix.plots.pages.images.alignment import add_alignment
from warpmix.plots.pages.images.clusters import add_clusters
from warpmix.plots.pages.images.fit import add_kinds, add_outliers
from warpmix.plots.pages.images.image_set import ImageSet
from warpmix.plots.pages.images.means import Means
from warpmix.plots.pages.images.modes import add_modes
from warpmix.plots.pages.images.variance import variance_removed
from warpmix.plots.pages.images.volumes import volumes_content
from warpmix.plots.pages.report import Report
from warpmix.warp.morphometry.frames import one_template

NAIVE_RMSE = "RMSE of the naive mean"
TEMPLATE_RMSE = "RMSE of the template"
REMOVED = "Variance removed (%)"


def write_image_report(
    name: str, results: Mapping[str, xr.Dataset], settings: Mapping[str, Any], folder: str | Path
) -> None:
    """Write `report.html`, `summary.json` and `figures/`.

    `results` holds `images` and `template`, and may hold `comparison`, `measurements`, `classification`,
    `predictions` and `clusters`.
    """
    report = Report(name, "images", settings, Path(folder))
    images = ImageSet(results["images"]["images"], results["template"])
    truth = None if images.is_atlas else results["images"].get("reachable_truth")
    means = Means(images, truth)
    means.draw(report)
    report.facts = _facts(images)
    report.scores = _scores(images, truth)
    report.files = _files(images)

    add_kinds(report, images)
    _add_analyses(report, images, results)
    add_alignment(report, images)
    add_outliers(report, images)
    add_modes(report, images)
    if "clusters" in results:
        add_clusters(report, images, results["clusters"])
    criterion = np.atleast_2d(images.result["criterion"].transpose(..., "round").values)
    report.add(
        "images/statistics.html", technical=True, images=images, rounds=criterion.mean(axis=0).tolist()
    )
    report.files["template.nc"] = "The template and every warp, for Python and for use as an atlas"

    report.write(
        _answer(images, report.scores),
        notes_of([images.everything, *results.values()]),
        means.thumbnail(),
        "images/report.html",
        images=images,
        n_groups=images.result.sizes["group"],
        viewer=volumes_content(images, truth) if images.is_volume else None,
        **means.content(),
    )


def _add_analyses(report: Report, images: ImageSet, results: Mapping[str, xr.Dataset]) -> None:
    """The sections of the stages that only some configs run."""
    if "p" in results.get("comparison", ()):
        from warpmix.plots.pages.images.comparison import add_comparison

        add_comparison(report, results["comparison"], one_template(images.result))
    if "measurements" in results:
        from warpmix.plots.pages.images.measurements import add_measurements

        members = images.everything.sel(image=images.numbers)
        add_measurements(report, results["measurements"], one_template(images.result), members)
    if "classification" in results or "predictions" in results:
        from warpmix.plots.pages.images.classification import add_classification, add_predictions

        if "predictions" in results:
            add_predictions(report, results["predictions"])
        if "classification" in results and results["classification"]["error"].notnull().all():
            add_classification(report, images, results["classification"])


def _scores(images: ImageSet, truth: xr.DataArray | None) -> dict[str, float]:
    scores = {}
    if truth is not None:
        for score, mean in ((TEMPLATE_RMSE, "template"), (NAIVE_RMSE, "naive_mean")):
            error = images.result[mean].values[0] - truth.values
            scores[score] = float(np.sqrt(np.nanmean(np.square(error, dtype=float))))
    if not images.is_atlas:
        scores[REMOVED] = 100 * variance_removed(images)
    return scores


def _answer(images: ImageSet, scores: dict[str, float]) -> str:
    many = count(len(images), images.noun)
    if images.is_atlas:
        return f"{many} matched to an atlas."
    n_groups = images.result.sizes["group"]
    what = f"A template of {many}" if n_groups == 1 else f"Templates of {n_groups:,} classes, from {many}"
    if TEMPLATE_RMSE in scores:
        ours = number(scores[TEMPLATE_RMSE])
        return f"{what}: its RMS error is {ours}, against {number(scores[NAIVE_RMSE])} for the naive mean."
    if math.isnan(scores[REMOVED]):
        return f"{what}: there is no variation to remove."
    if scores[REMOVED] < 1:
        return f"{what}: warping brings them no closer to their mean."
    return f"{what}: warping removes {min(scores[REMOVED], 99):.0f}% of their variance around the mean."


def _facts(images: ImageSet) -> dict[str, str]:
    everything = images.everything
    used = f"{len(images):,}" + (f" of {len(everything):,}" if len(images) < len(everything) else "")
    n_channels = everything.sizes.get("channel", 1)
    colours = "colour" if is_rgb(everything) else "grey" if n_channels == 1 else f"{n_channels} channels"
    sides = " × ".join(str(everything.sizes[dim]) for dim in spatial_dims(everything))
    element = "Voxel" if images.is_volume else "Pixel"
    facts = {f"{images.noun.capitalize()}s": used, f"{element}s": f"{sides}, {colours}"}
    if (units := everything["x"].attrs.get("units", "px")) != "px":
        steps = [number(step) for step in spacing_of(everything)]
        facts[f"{element} size"] = f"{' × '.join(steps if len(set(steps)) > 1 else steps[:1])} {units}"
    if "mirrored" in images.result and (mirrored := int(images.result["mirrored"].sum())):
        facts["Mirrored to fit"] = f"{mirrored:,}"
    return facts


def _files(images: ImageSet) -> dict[str, str]:
    noun = images.noun
    files = {}
    if images.result["group"].values.tolist() == [""]:
        files[f"exports/template.{'nii.gz' if images.is_volume else 'tif'}"] = (
            "The template, in the input's units"
        )
    files["exports/images.csv"] = f"A row for each {noun}: its size, angle, fit and scores on the modes"
    files["exports/"] = f"Each template, each aligned {noun} and its warp, for Fiji, ITK or ANTs"
    return files
