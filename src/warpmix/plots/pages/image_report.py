"""The report of a set of images: the templates, the deformations, and what was done with them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from warpmix.notes import notes_of
from warpmix.plots.images import mosaic_size, plot_mosaic
from warpmix.plots.pages.classification_section import classification_section, predictions_section
from warpmix.plots.pages.html import count, number, percent
from warpmix.plots.pages.image_viewer import (
    MODE_STEPS,
    PICTURE_PIXELS,
    align_examples,
    alignment_section,
    modes_section,
    name_of,
)
from warpmix.plots.pages.report import Report
from warpmix.plots.pixels import Limits, data_uri, grey_limits, image_uri, shrink, tile, to_rgba
from warpmix.plots.tables import plot_distances, plot_rounds
from warpmix.warp.morphometry.frames import group_of_each, one_template

MOST_GROUPS = 20
MOST_FARTHEST = 8
MOST_CLUSTERS = 20
MOST_MEMBERS = 10
THUMBNAIL_PIXELS = 128

NAIVE_RMSE, TEMPLATE_RMSE, REMOVED = "RMSE of the naive mean", "RMSE of the template", "Variance removed (%)"


def write_image_report(
    name: str, results: Mapping[str, xr.Dataset], settings: Mapping[str, Any], folder: str | Path
) -> None:
    """Write `report.html`, `summary.json` and `figures/`.

    `results` holds `images` and `template`, and may hold `clusters`, `classification` and `predictions`.
    """
    report = Report(name, "images", settings, Path(folder))
    template, everything = results["template"], results["images"]["images"]
    images = everything.sel(image=template["image"].values)
    means = _means(results["images"], template)
    limits = grey_limits([image for row in means.values() for image in row])
    examples = align_examples(images, template)

    if "Truth" in means:
        for score, mean in ((TEMPLATE_RMSE, "template"), (NAIVE_RMSE, "naive_mean")):
            error = template[mean].values[0] - results["images"]["reachable_truth"].values
            report.scores[score] = float(np.sqrt(np.nanmean(np.square(error, dtype=float))))
    before, after = np.sum([example.squares for example in examples], axis=0)
    if np.sqrt(before / (len(examples) * images[0].size)) > 1e-4 * (limits[1] - limits[0]):
        report.scores[REMOVED] = float(100 * (1 - after / before))
    report.facts = {
        "Images": f"{len(images):,}" + (f" of {len(everything):,}" if len(images) < len(everything) else ""),
        "Pixels": f"{images.sizes['y']} × {images.sizes['x']}, {'colour' if images.ndim == 4 else 'grey'}",
        "Outliers": f"{int(template['outlier'].sum()):,}",
        "Method": settings.get("method", "default"),
    }

    sections: dict[str, Any] = {
        "groups": _templates_section(report, template, means, limits),
        "alignment": alignment_section(report, examples, template),
        "modes": modes_section(report, template, limits),
        "farthest": _outliers_section(report, images, template),
    }
    if "p" in results.get("comparison", ()):
        from warpmix.plots.pages.comparison_section import comparison_section

        comparison_section(report, results["comparison"], one_template(template))
    if "measurements" in results:
        from warpmix.plots.pages.measurement_section import measurement_section

        measurement_section(report, results["measurements"], one_template(template), images)
    if "clusters" in results:
        sections["clusters"] = _clusters_section(report, everything, results["clusters"])
    if "classification" in results and results["classification"]["error"].notnull().all():
        sections["classification"] = classification_section(report, results["classification"])
    if "predictions" in results:
        sections["predictions"] = predictions_section(results["predictions"])

    report.write(
        _headline(template, report.scores, sections),
        notes_of([everything, *results.values()]),
        _thumbnail(means, limits),
        **sections,
        shape=(template.sizes["y"], template.sizes["x"]),
        n_images=len(images),
        n_groups=template.sizes["group"],
        n_outliers=int(template["outlier"].sum()),
        n_rounds=template.sizes["round"],
        mode_steps=MODE_STEPS,
    )


def _headline(template: xr.Dataset, scores: dict[str, float], sections: dict[str, Any]) -> str:
    images, n_groups = count(template.sizes["image"], "image"), template.sizes["group"]
    what = f"A template of {images}" if n_groups == 1 else f"Templates of {n_groups:,} classes, from {images}"
    if "atlas_geometry" in template.attrs:
        return f"{images} on an atlas."
    if "classification" in sections:
        best = sections["classification"]["best"]
        error = percent(best["error"])
        return f"{what}: the best classifier, {best['method']}, has a test error of {error}."
    if TEMPLATE_RMSE in scores:
        ours, naive = number(scores[TEMPLATE_RMSE]), number(scores[NAIVE_RMSE])
        return f"{what}: its RMS error is {ours}, against {naive} for the naive mean."
    if REMOVED not in scores:
        return f"{what}: there is no variation to remove."
    if scores[REMOVED] < 1:
        return f"{what}: warping brings them no closer to their mean."
    return f"{what}: warping removes about {scores[REMOVED]:.0f}% of their variance around the mean."


def _means(images: xr.Dataset, template: xr.Dataset) -> dict[str, list[np.ndarray]]:
    """Each kind of mean image, for the first classes, at the size that the page can give it."""
    kinds = {"Atlas": template["template"]}
    if "naive_mean" in template:
        kinds = {"Naive mean": template["naive_mean"], "Template": template["template"]}
    if "reachable_truth" in images and "naive_mean" in template:
        kinds["Truth"] = images["reachable_truth"].expand_dims("group")
    longest = 1024 if template.sizes["group"] == 1 else PICTURE_PIXELS
    return {kind: [shrink(image, longest) for image in stack[:MOST_GROUPS]] for kind, stack in kinds.items()}


def _thumbnail(means: dict[str, list[np.ndarray]], limits: Limits) -> str:
    rows = [
        [to_rgba(shrink(image, 2 * THUMBNAIL_PIXELS), limits) for image in row[:5]] for row in means.values()
    ]
    layout = rows if len(rows[0]) > 1 else list(zip(*rows, strict=True))
    return data_uri(tile(layout, gap=max(1, len(rows[0][0]) // 32)))


def _templates_section(
    report: Report, template: xr.Dataset, means: dict[str, list[np.ndarray]], limits: Limits
) -> list[dict[str, Any]]:
    labels = template["group"].values[:MOST_GROUPS].tolist()
    rows = list(means.values())
    if len(labels) == 1:
        with report.figure("templates", size=mosaic_size(rows[0][0].shape, 1, len(rows))) as ax:
            plot_mosaic(ax, [[row[0] for row in rows]], column_labels=list(means), limits=limits)
    else:
        bands = [slice(start, start + 10) for start in range(0, len(labels), 10)]
        width, height = mosaic_size(rows[0][0].shape, len(rows), min(10, len(labels)))
        with report.figure("templates", len(bands), size=(width, height * len(bands)), squeeze=False) as axes:
            for ax, band in zip(axes.flat, bands, strict=True):
                names = {"row_labels": list(means), "column_labels": labels[band]}
                plot_mosaic(ax, [row[band] for row in rows], **names, limits=limits)
                ax.set_xlim(axes[0, 0].get_xlim())
    return [
        {
            "label": label,
            "size": int((group_of_each(template) == group).sum()),
            "means": {kind: image_uri(row[group], limits, 1024) for kind, row in means.items()},
        }
        for group, label in enumerate(labels)
    ]


def _outliers_section(report: Report, images: xr.DataArray, template: xr.Dataset) -> list[dict[str, Any]]:
    """Outliers first, then the farthest of the rest."""
    with report.figure("distances", 1, 2, size=(7.2, 2.4), width_ratios=(2, 1)) as (left, right):
        plot_distances(left, template)
        plot_rounds(right, template)
        right.set_visible(template.sizes["round"] > 0)
    distance, outlier = template["distance"].values, template["outlier"].values.astype(bool)
    return [
        {
            "name": name_of(images[i]),
            "src": image_uri(images[i], None, 2 * THUMBNAIL_PIXELS),
            "distance": float(distance[i]),
            "outlier": outlier[i],
        }
        for i in np.lexsort((-distance, ~outlier))[:MOST_FARTHEST]
    ]


def _clusters_section(report: Report, images: xr.DataArray, clusters: xr.Dataset) -> dict[str, Any]:
    """Each cluster's centre, then its members from the nearest to the farthest."""
    membership, distance = clusters["membership"].values, clusters["distance"].values
    pairs = list(np.ndindex(clusters.sizes["group"], clusters.sizes["cluster"]))
    shown: list[dict[str, Any]] = []
    for group, cluster in pairs[:MOST_CLUSTERS]:
        label = str(clusters["group"].values[group])
        members = np.flatnonzero((clusters["label"].values == label) & (membership == cluster + 1))
        nearest = clusters["image"].values[members[np.argsort(distance[members])][:MOST_MEMBERS]]
        chosen = [images.sel(image=i) for i in nearest]
        row = [shrink(image, THUMBNAIL_PIXELS) for image in (clusters["centre"][group, cluster], *chosen)]
        title = f"{label}: cluster {cluster + 1}" if label else f"Cluster {cluster + 1}"
        shown.append({"title": title, "size": len(members), "names": list(map(name_of, chosen)), "row": row})
    rows = [cluster["row"] for cluster in shown]
    limits = grey_limits([image for row in rows for image in row])
    with report.figure("clusters", size=mosaic_size(rows[0][0].shape, len(rows), max(map(len, rows)))) as ax:
        titles = [cluster["title"] for cluster in shown]
        plot_mosaic(ax, rows, row_labels=titles, column_labels=["Centre", "Members"], limits=limits)
    for cluster in shown:
        cluster["pictures"] = [image_uri(image, limits, THUMBNAIL_PIXELS) for image in cluster.pop("row")]
    return {"shown": shown, "total": len(pairs), "most_members": MOST_MEMBERS}
