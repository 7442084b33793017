"""The report of many samples: all maps side by side, and the table of samples and classes."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from warpmix.notes import notes_of
from warpmix.palette import UNKNOWN, class_colours
from warpmix.plots.analyses import plot_fractions, plot_stack
from warpmix.plots.pages.cubes.analyses import (
    MOST_STACKED,
    add_analyses,
    add_band_images_of_samples,
    draw_stacked_spectra,
    stack_inches,
)
from warpmix.plots.pages.cubes.charts import chart_of
from warpmix.plots.pages.cubes.evidence import add_choice, add_statistics
from warpmix.plots.pages.cubes.levels import Classes, band_decimals, bands_as_text
from warpmix.plots.pages.cubes.preprocessing import add_preprocessing
from warpmix.plots.pages.cubes.small_maps import small_map
from warpmix.plots.pages.html import count, percent
from warpmix.plots.pages.report import Report
from warpmix.plots.spectra import pretty_units


def write_samples_report(
    name: str,
    results: Mapping[str, xr.Dataset],
    segmentations: Iterable[xr.Dataset],
    settings: Mapping[str, Any],
    folder: Path,
    band_images: Iterable[xr.Dataset] | None = None,
) -> None:
    """From `results` (`study`, `model`, and any `unmixing` and `identification`) and each sample's map."""
    report = Report(name, "cube", settings, folder)
    shown, names, colours = Classes.of(results["study"])
    study = results["study"].isel({"class": shown}).compute()
    samples = [_sample(study.isel(sample=i), each) for i, each in enumerate(segmentations)]
    presence = (study["pixels"].values > 0).sum(axis=0)

    height = 0.8 + max(0.2 * len(samples), 0.17 * len(names))
    with report.figure("sample_fractions", size=(6.4, height)) as ax:
        plot_fractions(ax, study["fraction"], names, colours)
    first = slice(MOST_STACKED)
    with report.figure("sample_spectra", size=(6.4, stack_inches(len(names[first])))) as ax:
        members = study["sample_spectrum"].values[:, first].swapaxes(0, 1)
        plot_stack(
            ax, study["preprocessed_spectrum"][first], names[first], colours=colours[first], members=members
        )

    report.scores["Classes"] = len(names)
    report.facts = {
        "Samples": f"{len(samples):,}",
        "Labelled pixels": f"{int(study['pixels'].sum()):,}",
        "Pixels in the fit": f"{int(results['model']['pixels'].sum()):,}",
        "Bands in common": f"{results['model'].sizes['band']:,}",
    }
    verb = "has" if len(samples) == 1 else "share"
    headline = f"{count(len(samples), 'sample')} {verb} {count(len(names), 'class')}"
    if rare := np.count_nonzero(presence < len(samples)):
        headline += f", of which {rare} {'is' if rare == 1 else 'are'} missing from some"
    report.files = {
        "exports/sample_fractions.csv": "The table of samples and classes",
        "exports/sample_classes.csv": "The same with pixels and areas, a row for each sample and class",
        "exports/sample_spectra.csv": "Each class's mean spectrum in each sample",
        "samples/": "Each sample's maps, areas and spectra",
        "exports/class_spectra_preprocessed.csv": "Each class's mean spectrum over all samples",
        "exports/class_bands.csv": "The bands that each class has or lacks",
    }
    draw_stacked_spectra(report, results["study"])
    if results["model"].attrs["criterion_name"] != "annotations":
        add_choice(report, results["model"])
    add_statistics(report, results["model"])
    add_analyses(report, results)
    if band_images:
        add_band_images_of_samples(report, study["sample"].values.tolist(), band_images)
    if settings.get("apply_to"):
        report.files["applied/"] = "The maps of the other cubes, with the same classes"
    add_preprocessing(report, results["model"])
    report.write(
        headline + ".",
        notes_of(result for key, result in results.items() if key in ("study", "identification")),
        samples[0]["src"],
        page="cubes/samples.html",
        samples=samples,
        classes=[_class(study.isel({"class": index}), names[index]) for index in range(len(names))],
        has_unknown=bool(study["unknown_fraction"].any()),
        band_units=pretty_units(study["preprocessed_band"]),
        chart=chart_of(study["preprocessed_spectrum"], names, colours),
        unknown_colour=UNKNOWN,
        more_tables=_more_tables(study, names),
    )


def _sample(row: xr.Dataset, segmentation: xr.Dataset) -> dict[str, Any]:
    return {
        "name": row["sample"].item(),
        **small_map(segmentation),
        "fractions": row["fraction"].values,
        "shift": float(row["shift"]),
        "gain": float(row["gain"]),
    }


def _class(column: xr.Dataset, name: str) -> dict[str, Any]:
    bands = column["distinctive_bands"].values
    contrast = column["distinctive_contrast"].values
    return {
        "name": name,
        "number": int(column["class"]),
        "is_named": bool(column["class_name"].item()),
        "colour": class_colours(int(column["class"]))[-1],
        "n_samples": np.count_nonzero(column["pixels"]),
        **bands_as_text(bands, contrast, band_decimals(column["preprocessed_band"].values)),
    }


def _more_tables(study: xr.Dataset, names: list[str]) -> dict[str, dict[str, list]]:
    tables = {}
    if "mean_abundance" in study:
        rows = [list(map(percent, row)) for row in study["mean_abundance"].values]
        tables["Mean share of each component"] = {
            "columns": list(study["component_name"].values),
            "rows": rows,
        }
    if "particle_count" in study:
        rows = [[f"{cell:,}" for cell in row] for row in study["particle_count"].values]
        tables["Number of particles"] = {"columns": names, "rows": rows}
    return tables
