"""A whole sample, under the preprocessing and the classes that were fitted on the pool."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from warpmix.mixture.describe.interpretation import describe_classes
from warpmix.mixture.preprocess.stage import apply_preprocessing
from warpmix.mixture.samples.pooling import harmonise
from warpmix.mixture.segmentation import label_preprocessed
from warpmix.notes import merged_notes

# The dimensions of what a model says of the mosaic, rather than of the classes.
OF_THE_MOSAIC = ("y", "x", "band", "preprocessed_band", "rank", "class_by_k")


def preprocess_sample(
    cube: xr.DataArray, name: str, pool: xr.Dataset, state: xr.Dataset, mask: ArrayLike | None = None
) -> xr.Dataset:
    """The sample `name` after the preprocessing that `state` records, with its `shift` and `gain`."""
    # The pool has aligned the sample already, so the shapes that would align it again are left out.
    steps = state.drop_vars("preprocessing_shapes", errors="ignore")
    preprocessed = apply_preprocessing(harmonise(cube, pool, name), steps, mask)
    own = pool[["shift", "gain"]].sel(sample=name, drop=True)
    axis = pool["band"].values
    notes = []
    if not np.array_equal(np.sort(cube["band"].values), axis):
        notes.append(
            f"Spectra were brought onto the {len(axis):,} shared bands, {axis[0]:g} to {axis[-1]:g}."
        )
    preprocessed = preprocessed.assign(own.compute().data_vars)
    return preprocessed.assign_attrs(sample=name, notes=merged_notes(preprocessed, more=notes))


def label_sample(
    cube: xr.DataArray, preprocessed: xr.Dataset, model: xr.Dataset, reference: ArrayLike | None = None
) -> xr.Dataset:
    """The sample's segmentation, as `segment` would give it, with the classes of `model`."""
    maps = label_preprocessed(model, preprocessed)
    if "labels_by_k" not in maps:  # A sweep keeps the model of one number of classes only.
        maps["labels_by_k"] = maps["labels"].expand_dims(n_classes=[maps.sizes["class"]])
        model = model.drop_dims("n_classes")
    selection = model.drop_dims(OF_THE_MOSAIC).assign(maps.data_vars)
    selection = selection.assign(shift=preprocessed["shift"], gain=preprocessed["gain"])
    selection = selection.assign_attrs(sample=preprocessed.attrs["sample"], notes=merged_notes(maps))
    return describe_classes(cube, preprocessed, selection, reference)
