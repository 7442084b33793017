"""The stages that classify: one split of the comparison, and the labelling of new images."""

import math
from typing import get_args

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.parallel import serial_blas
from warpmix.settings.classification import SVM, Classification, Rule
from warpmix.settings.images import ImageSettings
from warpmix.warp.learning.default_classifier import train_blend
from warpmix.warp.learning.published_classifiers import PUBLISHED, Trained
from warpmix.warp.learning.splits import class_members, draw_split
from warpmix.warp.learning.thumbnails import fill_gaps, thumbnail_shape, thumbnails

WARPING_RULES = ("warping", "warping_clustered")
QUICK_PIXELS = 4e6
"""Images × (classes + 10) × pixels that the published warping rules get through in a few seconds."""


def train_rule(rule: str, images: np.ndarray, classes: np.ndarray, settings: ImageSettings) -> Trained:
    """One of the classifiers, from thumbnails without gaps and classes that are numbered from 0."""
    if rule in PUBLISHED:
        return PUBLISHED[rule](images, classes, settings.seed)
    return train_blend(images, classes, settings.seed, settings.pose)


@serial_blas()
def classify_split(
    images: xr.DataArray, split: int, comparison: Classification, settings: ImageSettings
) -> xr.Dataset:
    """Train each method on one split's training images, and label its test images."""
    labels = images["label"].values.astype(str)
    train, test = draw_split(labels, split, comparison, settings.seed)
    names, classes = np.unique(labels[train], return_inverse=True)
    methods = comparison.methods or get_args(Rule)
    notes = []
    if lonely := sum(len(members) == 1 for members in class_members(labels).values()):
        notes.append(f"Classes with one image are learnt but never tested: {lonely} of {len(names)}.")
    if "svm" in methods and len(train) > SVM.training_images:
        notes.append(f"The SVM was trained on a sample of {SVM.training_images} images.")
    if not comparison.methods and (obstacle := _against_warping_rules(images, len(names))):
        methods = tuple(method for method in methods if method not in WARPING_RULES)
        notes.append(obstacle)

    predicted = np.full((len(methods), len(labels)), "", names.dtype)
    if len(test):
        used = np.union1d(train, test)
        small = fill_gaps(thumbnails(images[used], settings.align_on))
        known = small[np.searchsorted(used, train)]
        tested = small[np.searchsorted(used, test)]
        for row, method in zip(predicted, methods, strict=True):
            row[test] = names[train_rule(method, known, classes, settings).scores(tested).argmax(axis=1)]
    description = {"long_name": "predicted class; empty if not tested"}
    return xr.Dataset(
        {"predicted": (("method", "image"), predicted, description)},
        {"method": list(methods), **_image_coords(images)},
        {"title": f"Predictions of split {split}", "notes": "\n".join(notes)},
    )


@serial_blas()
def label_images(images: xr.DataArray, others: xr.DataArray, settings: ImageSettings) -> xr.Dataset:
    """Train the default classifier on every labelled image of `images`, and label `others`."""
    if others.shape[1:] != images.shape[1:]:
        raise InputError(
            f"the images to label are {others.shape[1:]}, but the labelled ones {images.shape[1:]}; "
            "give both one size and the same channels"
        )
    members = class_members(images["label"].values.astype(str))
    labelled = np.sort(np.concatenate(list(members.values())))
    names, classes = np.unique(images["label"].values[labelled].astype(str), return_inverse=True)
    known = fill_gaps(thumbnails(images[labelled], settings.align_on))
    blend = train_blend(known, classes, settings.seed, settings.pose)
    verdict = blend.verdict(fill_gaps(thumbnails(others, settings.align_on, known.shape[2:])))

    nearest = names[verdict.scores.argmax(axis=1)]
    predicted = np.where(verdict.is_unknown, "", nearest)
    confidence = np.where(verdict.is_unknown, np.nan, verdict.probabilities.max(axis=1))
    unknown = verdict.is_unknown.sum()
    return xr.Dataset(
        {
            "predicted": ("image", predicted, {"long_name": "predicted class; empty if like no class"}),
            "confidence": ("image", confidence, {"long_name": "probability of that class"}),
            "nearest": ("image", nearest, {"long_name": "least unlike class"}),
        },
        _image_coords(others),
        {
            "title": "Predicted classes",
            "classifier": "warpmix",
            "n_training_images": len(labelled),
            "pose": "removed" if blend.orientation else "kept",
            "notes": f"Like no class, and left without one: {unknown} of {len(others)} new images."
            * bool(unknown),
        },
    )


def _against_warping_rules(images: xr.DataArray, n_classes: int) -> str:
    """Why the published rules, which match every image with every class, are not run unasked; or nothing."""
    shape = thumbnail_shape(images)
    if len(shape) > 2:
        return "The two published warping rules are for 2-D images, and were not compared."
    if len(images) * (n_classes + 10) * math.prod(shape) > QUICK_PIXELS:
        return (
            "The two published warping rules would be slow on these images, and were not compared; "
            "name them in classification.methods to run them."
        )
    return ""


def _image_coords(images: xr.DataArray) -> dict[str, xr.Variable]:
    return {str(name): coord.variable for name, coord in images.coords.items() if coord.dims == ("image",)}
