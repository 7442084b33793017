"""The tables of a study of many samples."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from warpmix.io.export.class_tables import (
    heading,
    spectra_table,
)
from warpmix.io.export.csv_table import write_table
from warpmix.io.export.segmentation import export_class_spectra
from warpmix.mixture.describe.editing import class_names


def export_samples(study: xr.Dataset, folder: Path) -> None:
    """Tables with a row for each sample, and the classes' spectra: over all samples, and in each."""
    names = class_names(study)
    write_table(_by_sample(study["fraction"], names), folder / "sample_fractions.csv")
    if "mean_abundance" in study:
        components = study["component_name"].values.tolist()
        write_table(_by_sample(study["mean_abundance"], components), folder / "sample_abundances.csv")
    if "particle_count" in study:
        write_table(_by_sample(study["particle_count"], names), folder / "sample_particles.csv")

    sample, index = np.indices(study["pixels"].shape).reshape(2, -1)
    samples = study["sample"].values[sample]
    rows = {"sample": samples, "class": index + 1, "name": np.array(names)[index]}
    rows |= {name: study[name].values.ravel() for name in ("pixels", "fraction", "area")}
    write_table(
        pd.DataFrame(rows | {"area units": study["area_units"].values[sample]}), folder / "sample_classes.csv"
    )
    facts = {heading(name, study[name]): study[name].values for name in ("shift", "gain", "unknown_fraction")}
    write_table(pd.DataFrame({"sample": study["sample"].values} | facts), folder / "samples.csv")

    export_class_spectra(study, folder)
    is_present = study["pixels"].values.ravel() > 0
    stored = study["sample_spectrum"]
    spectra = xr.DataArray(stored.values[sample, index][is_present], attrs=stored.attrs)
    headings = [f"{each}: {names[k]}" for each, k in zip(samples[is_present], index[is_present], strict=True)]
    write_table(spectra_table(study["preprocessed_band"], (headings, spectra)), folder / "sample_spectra.csv")


def _by_sample(values: xr.DataArray, names: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(values.values, columns=names)
    table.insert(0, "sample", values["sample"].values, allow_duplicates=True)
    return table
