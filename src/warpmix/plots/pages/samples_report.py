"""The report of many samples: all maps side by side, and the table of samples and classes."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from warpmix.mixture.describe.editing import class_names
from warpmix.notes import notes_of
from warpmix.palette import class_colours
from warpmix.plots.analyses import plot_fractions, plot_stack
from warpmix.plots.maps import MapFrame
from warpmix.plots.pages.html import count, percent
from warpmix.plots.pages.report import Report
from warpmix.plots.pages.study_sections import MOST_STACKED, add_analyses, add_spectra, stack_inches
from warpmix.plots.pixels import colour_labels, data_uri, thin
from warpmix.plots.spectra import pretty_units

MAP_PIXELS = 320


def write_samples_report(
    name: str,
    results: Mapping[str, xr.Dataset],
    segmentations: Iterable[xr.Dataset],
    settings: Mapping[str, Any],
    folder: Path,
) -> None:
    """From `results` (`study`, `model`, and any `unmixing` and `identification`) and each sample's map."""
    report = Report(name, "cube", settings, folder)
    study = results["study"].compute()
    names = class_names(study)
    samples = [
        _sample(study.isel(sample=i), each["labels"].compute()) for i, each in enumerate(segmentations)
    ]
    presence = (study["pixels"].values > 0).sum(axis=0)

    height = 0.8 + max(0.2 * len(samples), 0.17 * len(names))
    with report.figure("sample_fractions", size=(6.4, height)) as ax:
        plot_fractions(ax, study["fraction"], names)
    shown = slice(MOST_STACKED)
    with report.figure("sample_spectra", size=(6.4, stack_inches(len(names[shown])))) as ax:
        members = study["sample_spectrum"].values[:, shown].swapaxes(0, 1)
        plot_stack(ax, study["preprocessed_spectrum"][shown], names[shown], members=members)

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
    }
    add_spectra(report, study)
    add_analyses(report, results)
    report.write(
        headline + ".",
        notes_of(result for key, result in results.items() if key in ("study", "identification")),
        samples[0]["src"],
        page="study/samples.html",
        samples=samples,
        classes=[_class(study.isel({"class": index}), names[index]) for index in range(len(names))],
        has_unknown=bool(study["unknown_fraction"].any()),
        band_units=pretty_units(study["preprocessed_band"]),
        reason=results["model"].attrs.get("reason", ""),
        more_tables=_more_tables(study, names),
    )


def _sample(row: xr.Dataset, labels: xr.DataArray) -> dict[str, Any]:
    return {
        "name": row["sample"].item(),
        "src": data_uri(colour_labels(thin(labels, MAP_PIXELS)), exact=True),
        "frame": asdict(MapFrame.of(labels)),
        "fractions": row["fraction"].values,
        "unknown": float(row["unknown_fraction"]),
        "shift": float(row["shift"]),
        "gain": float(row["gain"]),
    }


def _class(column: xr.Dataset, name: str) -> dict[str, Any]:
    bands = column["distinctive_bands"].values
    contrast = column["distinctive_contrast"].values
    return {
        "name": name,
        "is_named": bool(column["class_name"].item()),
        "colour": class_colours(int(column["class"]))[-1],
        "n_samples": np.count_nonzero(column["pixels"]),
        "has": ", ".join(f"{band:.5g}" for band in bands[contrast > 0]),
        "lacks": ", ".join(f"{band:.5g}" for band in bands[contrast < 0]),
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
