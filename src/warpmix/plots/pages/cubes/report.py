"""The report of a cube: the map, its classes, and the evidence for them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from warpmix.mixture.describe.agreement import adjusted_rand_index
from warpmix.mixture.describe.variables import pixel_size
from warpmix.notes import notes_of
from warpmix.palette import UNKNOWN
from warpmix.plots.maps import (
    FITS_NO_CLASS,
    draw_legend,
    legend_entries,
    legend_inches,
    marked_labels,
    plot_label_map,
)
from warpmix.plots.pages.cubes.analyses import add_analyses, draw_stacked_spectra
from warpmix.plots.pages.cubes.evidence import (
    add_annotations,
    add_choice,
    add_reference,
    add_statistics,
    add_uncertainty,
)
from warpmix.plots.pages.cubes.levels import Classes, Level, band_decimals, levels_of
from warpmix.plots.pages.cubes.preprocessing import add_preprocessing
from warpmix.plots.pages.cubes.small_maps import map_figure, small_map
from warpmix.plots.pages.cubes.viewer import viewer_content
from warpmix.plots.pages.html import count, number, percent
from warpmix.plots.pages.report import Report
from warpmix.plots.spectra import plot_spectra, pretty_units
from warpmix.plots.style import Margins

MOST_APPLIED = 48
FILES = {
    "exports/labels.tif": "The map, for Fiji or QGIS; also as ENVI and PNG",
    "exports/class_areas.csv": "Each class's pixels and area",
    "exports/class_spectra.csv": "Each class's mean spectrum and spread, as measured",
    "exports/class_spectra_preprocessed.csv": "The same after preprocessing",
    "exports/class_bands.csv": "The bands that each class has or lacks",
    "exports/by_k/": "The map, areas, spectra and bands for every number of classes",
}


def write_cube_report(
    name: str, results: Mapping[str, xr.Dataset], settings: Mapping[str, Any], folder: str | Path
) -> None:
    """Write `report.html`, `summary.json` and `figures/`.

    `results` holds `segmentation`, and may hold its analyses and any `applied/STEM`.
    """
    report = Report(name, "cube", settings, Path(folder))
    segmentation = results["segmentation"]
    applied = {key.removeprefix("applied/"): result for key, result in results.items() if "/" in key}
    labels = marked_labels(segmentation)
    levels = levels_of(segmentation)
    own_map = small_map(segmentation)
    report.files = dict(FILES)
    report.facts = _facts(segmentation, labels)
    report.scores["Classes"] = len(Classes.of(segmentation).names)
    if own_map["unknown"]:
        report.findings.append(f"{percent(own_map['unknown'])} of all pixels fit no class.")

    _draw_answer(report, segmentation, labels)
    if "annotations" in segmentation:
        add_annotations(report, segmentation)
    else:
        add_choice(report, segmentation)
    add_statistics(report, segmentation)
    add_uncertainty(report, segmentation, labels)
    if "reference" in segmentation:
        add_reference(report, segmentation, labels)
    add_analyses(report, results)
    if applied:
        _add_applied(report, applied, segmentation)
    add_preprocessing(report, segmentation)
    report.files["segmentation.nc"] = "All of this and the model, for Python"

    notes = notes_of(result for key, result in results.items() if "/" not in key)
    notes += [f"{stem}: {note}" for stem, result in applied.items() for note in notes_of([result])]
    headlines = {level.k: _headline(level, segmentation, settings) for level in levels}
    decimals = band_decimals(segmentation["preprocessed_band"].values)
    report.write(
        headlines[segmentation.sizes["class"]],
        notes,
        own_map["src"],
        "cubes/report.html",
        viewer=viewer_content(segmentation, levels),
        headlines=headlines,
        tables={level.k: level.rows(decimals) for level in levels},
        chosen=segmentation.sizes["class"],
        unknown=own_map["unknown"],
        has_gaps=bool((labels.values == 0).any()),
        unknown_colour=UNKNOWN,
        shape=labels.shape,
        area_units=pretty_units(segmentation["area"]),
        band_units=pretty_units(segmentation["band"]),
    )


def _headline(level: Level, segmentation: xr.Dataset, settings: Mapping[str, Any]) -> str:
    is_all = "unknown" not in segmentation or not segmentation["unknown"].values.any()
    whole = count(int(level.statistics["pixels"].sum()), "pixel" if is_all else "classified pixel")
    asked = settings.get("n_classes")
    how = ", as asked" if asked == level.k == np.count_nonzero(level.shares) else ""
    if isinstance(asked, Mapping) and level.is_chosen and 1 < level.k == asked["max"]:
        how = ", the most that the search allowed"
    shares = level.shares[level.shares > 0]
    if len(shares) == 1:
        sentence = f"All {whole} form one class{how}"
    else:
        most = percent(shares.max())
        least = percent(shares.min())
        sizes = f"each {most} of the map" if most == least else f"from {most} of the map down to {least}"
        sentence = f"The {whole} fall into {count(len(shares), 'class')}{how}, {sizes}"
    if level.is_chosen and "error" in segmentation:
        sentence += f"; {percent(float(segmentation['error']))} of those in the reference are misclassified"
    elif "reference" in segmentation:
        ari = adjusted_rand_index(level.labels.values, segmentation["reference"].values)
        sentence += (
            f"; its ARI against the reference is {ari:.2f}, and the result's {segmentation['ari']:.2f}"
        )
    return sentence + "."


def _facts(segmentation: xr.Dataset, labels: xr.DataArray) -> dict[str, str]:
    facts = {"Pixels": f"{labels.shape[0]:,} × {labels.shape[1]:,}"}
    if (pixel := pixel_size(labels)).units != "px":
        facts["Pixel size"] = f"{' × '.join(dict.fromkeys(map(number, pixel[:2])))} {pixel.units}"
    band = segmentation["band"]
    n_used = segmentation.sizes["preprocessing_used"]
    facts["Bands used"] = f"{n_used:,}" + (f" of {band.size:,}" if n_used < band.size else "")
    if units := pretty_units(band):
        decimals = band_decimals(band.values)
        facts["Spectral range"] = f"{band.values.min():.{decimals}f}–{band.values.max():.{decimals}f} {units}"
    facts["Pixels without data"] = f"{np.count_nonzero(labels.values == 0):,}"
    return facts


def _draw_answer(report: Report, segmentation: xr.Dataset, labels: xr.DataArray) -> None:
    names = segmentation["class_name"].values.tolist()
    entries = legend_entries(labels, names)
    with map_figure(report, "segmentation", labels, list(entries)) as ax:
        plot_label_map(ax, labels, legend=True, names=names)
    entries.pop(FITS_NO_CLASS, None)
    margins = Margins(left=0.75, right=0.15 + legend_inches(list(entries), 2.15), top=0.2)
    with report.figure("spectra", size=(4.4 + margins.right, 2.8), margins=margins) as ax:
        plot_spectra(ax, segmentation["mean_spectrum"], segmentation["spread"])
        draw_legend(ax, entries)
    draw_stacked_spectra(report, segmentation)


def _add_applied(report: Report, applied: Mapping[str, xr.Dataset], segmentation: xr.Dataset) -> None:
    maps = {stem: small_map(result) for stem, result in applied.items()}
    most_foreign = max(maps, key=lambda stem: maps[stem]["unknown"])
    if (share := maps[most_foreign]["unknown"]) >= 0.01:
        report.findings.append(f"In the cube {most_foreign}, {percent(share)} of the pixels fit no class.")
    report.files["applied/"] = "The map and the areas of each of the other cubes"
    report.add(
        "cubes/applied.html",
        maps=dict(list(maps.items())[:MOST_APPLIED]),
        total=len(maps),
        classes=Classes.of(segmentation),
        unknown_colour=UNKNOWN,
    )
