"""The last stage of a segmentation: what each class is, in the terms of the original cube."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from warpmix.errors import InputError
from warpmix.mixture.describe.agreement import adjusted_rand_index, error_rate
from warpmix.mixture.describe.class_spectra import class_spectra, distinctive_bands
from warpmix.mixture.preprocess.stage import preprocessing_state
from warpmix.parallel import serial_blas

GEOREFERENCING = ("map_info", "coordinate_system")


@serial_blas()
def describe_classes(
    cube: xr.DataArray, preprocessed: xr.Dataset, selection: xr.Dataset, reference: ArrayLike | None = None
) -> xr.Dataset:
    """`selection`, with the classes' areas and spectra, the maps that explain it, and the preprocessing.

    Spectra are those of `cube`: its axis, its units, and none of the preprocessing. `reference` holds
    true labels (y, x) to score against, with 0 where there is none.
    """
    labels, n_classes = selection["labels"].values, selection.sizes["class"]
    scores = {} if reference is None else _scores(labels, reference)
    maps = np.concatenate([labels[None], selection["labels_by_k"].values])
    spectra = class_spectra(cube, maps, max(n_classes, int(maps.max())))
    count, mean, variance = (
        array[0, :n_classes] for array in (spectra.count, spectra.mean, spectra.variance)
    )
    axis = cube["band"].values
    is_used = np.isin(axis, preprocessed["band"].values)
    positions, contrasts = distinctive_bands(axis, count * is_used, mean, variance)
    pixels = np.bincount(labels.ravel(), minlength=n_classes + 1)[1:]
    pixel_area, area_units = _pixel_area(cube)
    units, axis_units = cube.attrs.get("units"), cube["band"].attrs.get("units")
    uncertainty = (1 - selection["posterior"].values.max(axis=-1)).clip(0, 1)
    described = {
        "pixels": _variable("class", pixels, "Number of pixels"),
        "area": _variable("class", pixels * pixel_area, "Area", area_units),
        "mean_spectrum": _variable("class band", mean, "Mean spectrum", units),
        "spread": _variable("class band", np.sqrt(variance), "Standard deviation of the spectra", units),
        "distinctive_bands": _variable("class rank", positions, "Bands that set the class apart", axis_units),
        "distinctive_contrast": _variable("class rank", contrasts, "Contrast with the other classes"),
        "mean_spectrum_by_k": _variable(
            "n_classes class_by_k band", spectra.mean[1:], "Mean spectrum for each number of classes", units
        ),
        "uncertainty": _variable("y x", uncertainty, "1 less the largest posterior probability"),
        "overview": _variable("y x", spectra.overview, "Mean over the bands", units),
    }
    result = selection.assign(described | scores | dict(preprocessing_state(preprocessed).variables))
    result = result.assign_coords(
        band=("band", axis, cube["band"].attrs),
        rank=np.arange(1, positions.shape[1] + 1),
        class_by_k=np.arange(1, spectra.mean.shape[1] + 1),
    )
    notes = (stage.attrs.get("notes") for stage in (cube, preprocessed, selection))
    return result.assign_attrs(
        {key: cube.attrs[key] for key in GEOREFERENCING if key in cube.attrs},
        title="Segmentation",
        notes="\n".join(filter(None, notes)),
    )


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
        "reference": _variable("y x", truth, "Reference label; 0 where there is none"),
        "ari": _variable("", adjusted_rand_index(labels, truth), "Adjusted Rand index against the reference"),
        "error": _variable(
            "", error_rate(labels, truth), "Fraction wrong, after matching classes one to one"
        ),
    }


def _pixel_area(cube: xr.DataArray) -> tuple[float, str]:
    """In the units of the positions, or else one pixel. The pixels of a single line are taken as square."""
    axes = [cube[dim] for dim in ("y", "x") if cube.sizes[dim] > 1]
    units = [axes[side].attrs.get("units") or "px" for side in (0, -1)] if axes else ["px"]
    if "px" in units:
        return 1.0, "px"
    height, width = (np.ptp(axes[side].values) / (len(axes[side]) - 1) for side in (0, -1))
    return float(height * width), f"{units[0]}²" if units[0] == units[1] else " ".join(units)


def _variable(dims: str, values: Any, long_name: str, units: str | None = None) -> xr.Variable:
    return xr.Variable(dims.split(), values, {"long_name": long_name} | ({"units": units} if units else {}))
