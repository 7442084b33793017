"""The stages that classify: one split of the comparison, and the labelling of new images."""

import math

import numpy as np
import xarray as xr
from scipy.special import softmax

from warpmix.errors import InputError
from warpmix.parallel import serial_blas
from warpmix.settings.classification import Classification
from warpmix.warp.learning.default_classifier import train_blend
from warpmix.warp.learning.published_classifiers import RULES, SVM_TRAINING_IMAGES
from warpmix.warp.learning.splits import class_members, draw_split
from warpmix.warp.learning.thumbnails import fill_gaps, thumbnail_shape, thumbnails

PUBLISHED_RULES = ("warping", "warping_clustered")
QUICK_PIXELS = 4e6  # Images × (classes + 10) × pixels that the published rules get through in a few seconds.


@serial_blas()
def classify_split(images: xr.DataArray, split: int, settings: Classification, seed: int) -> xr.Dataset:
    """Train each method on one split's training images, and label its test images."""
    labels = images["label"].values.astype(str)
    train, test = draw_split(labels, split, settings, seed)
    names, classes = np.unique(labels[train], return_inverse=True)
    methods = settings.methods or _quick_methods(images, len(names))
    predicted = np.full((len(methods), len(labels)), "", names.dtype)
    if len(test):
        used = np.union1d(train, test)
        small = fill_gaps(thumbnails(images[used]))
        known, unknown = (small[np.searchsorted(used, part)] for part in (train, test))
        for row, method in zip(predicted, methods, strict=True):
            row[test] = names[RULES[method](known, classes, seed).scores(unknown).argmax(axis=1)]

    lonely = [name for name, members in class_members(labels).items() if len(members) == 1]
    notes = {
        f"Classes with one image are learnt but never tested: {len(lonely)} of {len(names)}.": lonely,
        f"The SVM was trained on a sample of {SVM_TRAINING_IMAGES} images.": (
            "svm" in methods and len(train) > SVM_TRAINING_IMAGES
        ),
        "The two published warping rules would be slow on these images, and were not compared; "
        "name them in classification.methods to run them.": not settings.methods
        and len(methods) < len(RULES),
    }
    return xr.Dataset(
        {
            "predicted": (
                ("method", "image"),
                predicted,
                {"long_name": "predicted class; empty if not tested"},
            )
        },
        {"method": list(methods), **_image_coords(images)},
        {"title": f"Predictions of split {split}", "notes": "\n".join(n for n in notes if notes[n])},
    )


@serial_blas()
def label_images(images: xr.DataArray, others: xr.DataArray, seed: int) -> xr.Dataset:
    """Train the default classifier on every labelled image of `images`, and label `others`."""
    if others.shape[1:] != images.shape[1:]:
        raise InputError(
            f"the images to label are {others.shape[1:]}, but the labelled ones {images.shape[1:]}; "
            "give both one size and the same channels"
        )
    members = class_members(images["label"].values.astype(str))
    labelled = np.sort(np.concatenate(list(members.values())))
    names, classes = np.unique(images["label"].values[labelled].astype(str), return_inverse=True)
    blend = train_blend(fill_gaps(thumbnails(images[labelled])), classes, seed)
    probabilities = softmax(blend.scores(fill_gaps(thumbnails(others))).astype(float), axis=1)
    return xr.Dataset(
        {
            "predicted": ("image", names[probabilities.argmax(axis=1)], {"long_name": "predicted class"}),
            "confidence": ("image", probabilities.max(axis=1), {"long_name": "probability of that class"}),
        },
        _image_coords(others),
        {"title": "Predicted classes"},
    )


def _quick_methods(images: xr.DataArray, n_classes: int) -> tuple[str, ...]:
    """All of them, if the published rules can match every image with every class in little time."""
    quick = len(images) * (n_classes + 10) * math.prod(thumbnail_shape(images.shape[1:])) <= QUICK_PIXELS
    return tuple(name for name in RULES if quick or name not in PUBLISHED_RULES)


def _image_coords(images: xr.DataArray) -> dict[str, xr.Variable]:
    return {str(name): coord.variable for name, coord in images.coords.items() if coord.dims == ("image",)}
