"""The last stage of a segmentation: what each class is, in the terms of the original cube."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from warpmix.errors import InputError
from warpmix.mixture.describe.agreement import adjusted_rand_index, error_rate
from warpmix.mixture.describe.bands import distinctive_bands
from warpmix.mixture.describe.class_spectra import class_spectra
from warpmix.mixture.describe.editing import edit_classes
from warpmix.mixture.describe.variables import georeferencing, pixel_size, variable
from warpmix.mixture.preprocess.chain import STATE, settings_from
from warpmix.mixture.preprocess.stage import preprocessing_state
from warpmix.notes import merged_notes
from warpmix.parallel import serial_blas
from warpmix.settings.study import ClassEdits

# What is said of each class: its dimensions beyond the class, and its name.
STATISTICS = {
    "pixels": ("", "Number of pixels"),
    "area": ("", "Area"),
    "mean_spectrum": ("band", "Mean spectrum"),
    "spread": ("band", "Standard deviation of the spectra"),
    "preprocessed_spectrum": ("preprocessed_band", "Mean spectrum after preprocessing"),
    "preprocessed_spread": ("preprocessed_band", "Standard deviation after preprocessing"),
    "distinctive_bands": ("rank", "Bands that set the class apart"),
    "distinctive_contrast": (
        "rank",
        "Contrast with the other classes: above 0 it has the band, below it lacks it",
    ),
}


@serial_blas()
def describe_classes(
    cube: xr.DataArray,
    preprocessed: xr.Dataset,
    selection: xr.Dataset,
    reference: ArrayLike | None = None,
    edits: ClassEdits | None = None,
) -> xr.Dataset:
    """`selection` after the `edits`, with each class's name, area, spectra and distinctive bands.

    Each statistic is also given for the map of every number of classes, as `NAME_by_k`. `reference` holds
    true labels (y, x) to score against, with 0 where there is none.
    """
    if "class_edits" not in selection.attrs:  # A model's maps of another cube come edited.
        selection = edit_classes(selection, edits or ClassEdits())
    labels = selection["labels"].values
    scores = {} if reference is None else _scores(labels, reference)
    maps = np.concatenate([labels[None], selection["labels_by_k"].values])
    n_classes = selection.sizes["class"]
    most = max(n_classes, int(maps.max()), int(selection["n_classes"].max()))

    raw = class_spectra(cube, maps, most)
    treated = class_spectra(preprocessed["spectra"], maps, most)
    offset = preprocessed[f"{STATE}offset"].values
    treated_mean = treated.mean + offset if offset.any() else treated.mean
    pixels = np.array([np.bincount(each.ravel(), minlength=most + 1)[1:] for each in maps])
    bands = distinctive_bands(preprocessed["band"].values, pixels, treated_mean, treated.spread)
    pixel = pixel_size(cube)
    units = cube.attrs.get("units")
    treated_units = _units_after(preprocessed, units)
    statistics = {
        "pixels": (pixels, None),
        "area": (pixels * pixel.area, pixel.area_units),
        "mean_spectrum": (raw.mean, units),
        "spread": (raw.spread, units),
        "preprocessed_spectrum": (treated_mean, treated_units),
        "preprocessed_spread": (treated.spread, treated_units),
        "distinctive_bands": (bands.position, cube["band"].attrs.get("units")),
        "distinctive_contrast": (bands.contrast, None),
    }
    described = {"overview": variable("y x", raw.overview, "Mean over the bands", units)}
    for name, (values, unit) in statistics.items():
        dims, title = STATISTICS[name]
        described[name] = variable(f"class {dims}", values[0, :n_classes], title, unit)
        described[f"{name}_by_k"] = variable(f"n_classes class_by_k {dims}", values[1:], title, unit)
    if "uncertainty" not in selection:
        doubt = (1 - selection["posterior"].values.max(axis=-1)).clip(0, 1)
        described["uncertainty"] = variable("y x", doubt, "1 less the largest posterior probability")

    result = selection.assign(described | scores | dict(preprocessing_state(preprocessed).variables))
    result = result.assign_coords(
        band=("band", cube["band"].values, cube["band"].attrs),
        preprocessed_band=("preprocessed_band", preprocessed["band"].values, cube["band"].attrs),
        rank=np.arange(1, bands.position.shape[-1] + 1),
        class_by_k=np.arange(1, most + 1),
    )
    notes = merged_notes(cube, preprocessed, selection)
    return result.assign_attrs(georeferencing(cube), title="Segmentation", notes=notes)


def _units_after(preprocessed: xr.Dataset, units: str | None) -> str | None:
    """What the values are once the steps have run."""
    for step in settings_from(preprocessed).steps:
        if step.absorbance:
            units = "absorbance"
        elif step.snv or step.normalise:
            units = "normalised"
        elif step.savgol and step.savgol.derivative:
            units = f"derivative {step.savgol.derivative}"
    return units


def _scores(labels: np.ndarray, reference: ArrayLike) -> dict[str, xr.Variable]:
    truth = np.asarray(reference)
    if truth.shape != labels.shape:
        raise InputError(f"the reference has shape {truth.shape}, but the cube has {labels.shape} pixels")
    if truth.dtype.kind not in "biuf" or (np.nan_to_num(truth) % 1).any():
        raise InputError("the reference must hold whole numbers: classes from 1, and 0 where unlabelled")
    truth = np.where(truth > 0, truth, 0).astype(np.int64)
    if not truth[labels > 0].any():
        raise InputError("the reference labels no pixel that has data; number its classes from 1")
    return {
        "reference": variable("y x", truth, "Reference label; 0 where there is none"),
        "ari": variable("", adjusted_rand_index(labels, truth), "Adjusted Rand index against the reference"),
        "error": variable("", error_rate(labels, truth), "Fraction wrong, after matching classes one to one"),
    }
