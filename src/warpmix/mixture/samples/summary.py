"""One table of samples and classes, and the classes' spectra over all samples."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.mixture.describe.bands import distinctive_bands
from warpmix.mixture.describe.variables import pixel_size, variable
from warpmix.mixture.preprocess.stage import preprocessing_state
from warpmix.notes import notes_of


def summarise_samples(samples: Iterable[xr.Dataset]) -> xr.Dataset:
    """The study of `samples`, which are segmentations with shared classes. They are read one at a time."""
    rows: list[dict[str, Any]] = []
    names = []
    notes: dict[str, list[str]] = {}
    for sample in samples:
        if "sample" not in sample.attrs:
            raise InputError("give the results of `segment_samples`, which share their classes")
        if not rows:
            shared = preprocessing_state(sample).load().assign_coords(_coordinates(sample))
            units = sample["preprocessed_spectrum"].attrs.get("units")
        rows.append(_row(sample))
        names.append(sample.attrs["sample"])
        for note in notes_of([sample]):
            notes.setdefault(note, []).append(names[-1])
    if not rows:
        raise InputError("give at least one sample")
    table = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    pixels = table["pixels"]
    labelled = pixels.sum(axis=1, keepdims=True)
    weights = pixels[..., None] / np.where(pixels.any(axis=0), pixels.sum(axis=0), np.nan)[:, None]
    means = np.nan_to_num(table["mean"])
    mean = (weights * means).sum(axis=0)
    variance = (weights * (np.nan_to_num(table["spread"]) ** 2 + (means - mean) ** 2)).sum(axis=0)
    axis = shared["preprocessed_band"]
    axis_units = axis.attrs.get("units")
    bands = distinctive_bands(axis.values, pixels.sum(axis=0)[None], mean[None], np.sqrt(variance)[None])
    unknown = table["unknown"] / np.maximum(labelled[:, 0] + table["unknown"], 1)
    study = {
        "pixels": variable("sample class", pixels, "Number of pixels"),
        "fraction": variable(
            "sample class", pixels / np.maximum(labelled, 1), "Share of the labelled pixels"
        ),
        "area": variable("sample class", table["area"], "Area, in the sample's area_units"),
        "area_units": variable("sample", table["area_units"].astype(object), "Units of area"),
        "unknown_fraction": variable("sample", unknown, "Share of the pixels with data that fit no class"),
        "shift": variable("sample", table["shift"], "Shift of the spectral axis, undone", axis_units),
        "gain": variable("sample", table["gain"], "Brightness against the first sample, divided out"),
        "sample_spectrum": variable("sample class preprocessed_band", table["mean"], "Mean spectrum", units),
        "preprocessed_spectrum": variable("class preprocessed_band", mean, "Mean over all samples", units),
        "preprocessed_spread": variable(
            "class preprocessed_band", variance**0.5, "Standard deviation", units
        ),
        "distinctive_bands": variable("class rank", bands.position[0], "Bands that set it apart", axis_units),
        "distinctive_contrast": variable("class rank", bands.contrast[0], "Above 0 it has the band"),
    }
    lines = [note if who == names else f"{', '.join(who)}: {note}" for note, who in notes.items()]
    result = shared.assign(study).assign_coords(sample=np.array(names, object))
    return result.assign_attrs(title="Samples with shared classes", notes="\n".join(lines))


def with_analyses(study: xr.Dataset, analyses: Mapping[str, Iterable[xr.Dataset]]) -> xr.Dataset:
    """`study` with what the samples' results of `unmixing` and `particles`, if any, add to its table."""
    for key, name, renamed in (
        ("unmixing", "mean_abundance", None),
        ("particles", "count", "particle_count"),
    ):
        rows = [result[name].load() for result in analyses.get(key, ())]
        if rows:
            stacked = xr.concat(rows, "sample").drop_vars("class_name", errors="ignore")
            study = study.assign({renamed or name: stacked})
    return study


def _coordinates(sample: xr.Dataset) -> dict[str, xr.Variable]:
    return {name: sample[name].variable.compute() for name in ("class", "class_name", "preprocessed_band")}


def _row(sample: xr.Dataset) -> dict[str, Any]:
    return {
        "pixels": sample["pixels"].values,
        "area": sample["area"].values,
        "area_units": pixel_size(sample).area_units,
        "unknown": int(sample["unknown"].sum()) if "unknown" in sample else 0,
        "shift": float(sample["shift"]),
        "gain": float(sample["gain"]),
        "mean": sample["preprocessed_spectrum"].values,
        "spread": sample["preprocessed_spread"].values,
    }
