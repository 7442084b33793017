"""The whole cube branch in one call, and a saved model on another cube."""

import json
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from warpmix.errors import InputError
from warpmix.mixture.describe.editing import repeat_edits
from warpmix.mixture.describe.interpretation import describe_classes
from warpmix.mixture.describe.variables import georeferencing
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.model.gaussians import Gaussians
from warpmix.mixture.preprocess.stage import apply_preprocessing, preprocess
from warpmix.mixture.reduce.features import apply_reduction, reduce_cube
from warpmix.mixture.select.maps import class_maps
from warpmix.mixture.select.selection import select_model
from warpmix.mixture.select.sweep import model_for, sweep_block
from warpmix.parallel import serial_blas
from warpmix.settings.cubes import CubeSettings, Sweep, swept_counts
from warpmix.settings.study import ClassEdits

DIMS = ("y", "x", "band")


@serial_blas()
def segment(
    cube: ArrayLike,
    n_classes: int | dict[str, int] | None = None,
    random_state: int = 0,
    *,
    method: str = "default",
    mask: ArrayLike | None = None,
    reference: ArrayLike | None = None,
    **sections: Any,
) -> xr.Dataset:
    """Find the materials of a cube (y, x, band); the result is the workflow's `segmentation.nc`.

    `n_classes` is a number or a range `{"min": 1, "max": 16}`. `mask` is non-zero at the pixels to use,
    and `reference` holds true labels to score against. `sections` are the config's `preprocessing`,
    `reduction`, `sweep` and `selection`.
    """
    given = {} if n_classes is None else {"n_classes": n_classes}
    edits = ClassEdits.parse({key: sections.pop(key) for key in ClassEdits.model_fields if key in sections})
    settings = CubeSettings.parse({"method": method, "seed": random_state} | given | sections)
    cube = as_cube(cube)
    preprocessed = preprocess(cube, settings.preprocessing, mask)
    features = reduce_cube(preprocessed, settings.reduction, settings.seed)
    block = sweep_block(features, swept_counts(settings.n_classes), settings.sweep, settings.seed)
    selection = select_model(features, [block], settings.n_classes, settings.sweep, settings.selection)
    return describe_classes(cube, preprocessed, selection, reference, edits)


@serial_blas()
def apply_model(segmentation: xr.Dataset, cube: ArrayLike, *, mask: ArrayLike | None = None) -> xr.Dataset:
    """`labels` and `posterior` of another cube, with the class numbers of `segmentation`.

    The preprocessing, the reduction and the Gaussians are kept; only the proportions are fitted anew.
    """
    if "gaussian_mean" not in segmentation:
        raise InputError("the model must be a result of `segment`, or an opened segmentation.nc")
    return label_preprocessed(segmentation, apply_preprocessing(as_cube(cube), segmentation, mask))


@serial_blas()
def label_preprocessed(segmentation: xr.Dataset, preprocessed: xr.Dataset) -> xr.Dataset:
    """`apply_model`, for spectra that have been through the model's preprocessing."""
    settings = Sweep.parse(json.loads(segmentation.attrs["sweep_settings"]))
    features = apply_reduction(preprocessed, segmentation)
    gaussians = Gaussians(
        segmentation["gaussian_mean"].values, *np.linalg.eigh(segmentation["gaussian_covariance"].values)
    )
    pixels, penalty = Pixels(features["features"].values), float(segmentation["chosen_penalty"])
    model = model_for(pixels, segmentation.attrs["structure"], penalty, settings)
    fit = model.decode(gaussians, settings.max_iter, settings.tol)
    notes = filter(None, (stage.attrs["notes"] for stage in (preprocessed, features)))
    maps = class_maps(fit, features).assign_attrs(
        georeferencing(preprocessed),
        title="Classes under a saved model",
        n_classes=segmentation.attrs["n_classes"],
        notes="\n".join(notes),
    )
    return repeat_edits(maps, segmentation)


def as_cube(cube: ArrayLike) -> xr.DataArray:
    """Dimensions are matched by name where they have ours, and by position otherwise."""
    array = cube if isinstance(cube, xr.DataArray) else xr.DataArray(cube)
    if array.ndim != 3 or array.dtype.kind not in "biuf":
        raise InputError(
            f"a cube is an array of real numbers (y, x, band), not {array.dtype} of shape {array.shape}; "
            "give one line of spectra as cube[None]"
        )
    if set(array.dims) == set(DIMS):
        return array if array.dims == DIMS else array.transpose(*DIMS)
    return array.rename(dict(zip(array.dims, DIMS, strict=True)))
