"""The whole cube branch in one call, and a saved model on another cube."""

import json

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from warpmix.annotations import Annotations
from warpmix.errors import InputError
from warpmix.mixture.classes.stored import nested_maps
from warpmix.mixture.describe.editing import repeat_edits
from warpmix.mixture.describe.interpretation import describe_classes
from warpmix.mixture.describe.variables import georeferencing, variable
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.model.gaussians import Gaussians
from warpmix.mixture.preprocess.stage import apply_preprocessing, preprocess
from warpmix.mixture.reduce.features import apply_reduction, reduce_cube
from warpmix.mixture.select.maps import class_maps
from warpmix.mixture.select.stage import select_classes
from warpmix.mixture.select.sweep import model_for
from warpmix.mixture.smoothing import denoise
from warpmix.notes import merged_notes
from warpmix.parallel import serial_blas
from warpmix.settings.cubes import CubeSettings, Sweep
from warpmix.settings.study import ClassEdits


@serial_blas()
def segment_cube(
    cube: xr.DataArray,
    settings: CubeSettings,
    edits: ClassEdits | None = None,
    mask: ArrayLike | None = None,
    reference: ArrayLike | None = None,
    annotations: Annotations | None = None,
) -> xr.Dataset:
    """Every stage, from a cube (y, x, band) to the workflow's `segmentation.nc`."""
    preprocessed = preprocess(cube, settings.preprocessing, mask)
    features = reduce_cube(preprocessed, settings.reduction, settings.seed)
    selection = select_classes(features, settings, annotations=annotations)
    return describe_classes(cube, preprocessed, selection, reference, edits)


@serial_blas()
def label_cube(
    model: xr.Dataset, cube: xr.DataArray, mask: ArrayLike | None = None, *, reject: bool = True
) -> xr.Dataset:
    """The maps of another cube (y, x, band), under the preprocessing and classes of a segmentation."""
    if "gaussian_mean" not in model:
        raise InputError("the model must be a result of `segment`, or an opened segmentation.nc")
    return label_preprocessed(model, apply_preprocessing(cube, model, mask), reject=reject)


@serial_blas()
def label_preprocessed(model: xr.Dataset, preprocessed: xr.Dataset, *, reject: bool = True) -> xr.Dataset:
    """The maps of preprocessed spectra under the classes of a segmentation.

    The reduction and the Gaussians are kept; only the proportions are fitted anew. Pixels that are unlike
    all that the model has seen are marked `unknown`, and with `reject` they get no class.
    """
    features = apply_reduction(preprocessed, model)
    unknown = features["unknown"].values
    maps = _maps(model, features)
    if reject:
        maps = _blanked(maps, unknown)
    if "unknown" in maps:  # What the fit itself left without a class.
        unknown = unknown | maps["unknown"].values
    maps["unknown"] = variable("y x", unknown, "The spectrum is unlike all that the model has seen")
    notes = []
    if reject and unknown.any():
        notes.append(f"Pixels unlike all that the model has seen, left without a class: {unknown.sum():,}.")
    maps = maps.assign_attrs(
        georeferencing(preprocessed),
        title="Classes under a saved model",
        n_classes=maps.sizes["class"],
        notes=merged_notes(preprocessed, features, more=notes),
    )
    return repeat_edits(maps, model)


def _blanked(maps: xr.Dataset, pixels: np.ndarray) -> xr.Dataset:
    """`maps` with no class at these `pixels` (y, x)."""
    keep = xr.DataArray(~pixels, dims=("y", "x"))
    blanks = {
        name: array.where(keep, 0 if array.dtype.kind in "ib" else np.nan) for name, array in maps.items()
    }
    return maps.assign({name: array.astype(maps[name].dtype) for name, array in blanks.items()})


def _maps(model: xr.Dataset, features: xr.Dataset) -> xr.Dataset:
    values = features["features"].values
    if "gaussian_class" in model:
        return nested_maps(model, features, denoise(values, np.isfinite(values[..., 0])))
    settings = Sweep.parse(json.loads(model.attrs["sweep_settings"]))
    gaussians = Gaussians(model["gaussian_mean"].values, *np.linalg.eigh(model["gaussian_covariance"].values))
    cell = model_for(Pixels(values), model.attrs["structure"], float(model["chosen_penalty"]), settings)
    return class_maps(cell.decode(gaussians, settings.max_iter, settings.tol), features)
