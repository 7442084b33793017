"""From a fit to maps of classes."""

import numpy as np
import xarray as xr

from warpmix.mixture.model.em import Fit
from warpmix.mixture.model.gaussians import Gaussians, Moments


def label_map(posterior: np.ndarray) -> np.ndarray:
    """The MAP class (y, x), from 1; 0 in holes."""
    labels = np.zeros(posterior.shape[1:], np.int16)
    best = np.zeros(posterior.shape[1:], np.float32)
    for label, probability in enumerate(posterior, 1):
        np.copyto(labels, label, where=probability > best)
        np.maximum(best, probability, out=best)
    return labels


def class_sizes(posterior: np.ndarray) -> np.ndarray:
    return np.bincount(label_map(posterior).ravel(), minlength=len(posterior) + 1)[1:]


def by_falling_size(fit: Fit) -> Fit:
    """`fit` with its posteriors, moments and Gaussians in that order."""
    order = np.argsort(-class_sizes(fit.posterior), kind="stable")
    return fit._replace(
        posterior=fit.posterior[order],
        moments=Moments(*(part[order] for part in fit.moments)),
        gaussians=Gaussians(*(part[order] for part in fit.gaussians)),
    )


def map_dataset(labels: np.ndarray, posterior: np.ndarray, features: xr.Dataset) -> xr.Dataset:
    """`labels` (y, x) and `posterior` (class, y, x), on the coordinates of `features`."""
    per_pixel = np.where(labels[..., None] > 0, np.moveaxis(posterior, 0, 2), np.nan)
    return xr.Dataset(
        {
            "labels": (("y", "x"), labels, {"long_name": "Class; 0 is no data"}),
            "posterior": (("y", "x", "class"), per_pixel, {"long_name": "Probability of the class"}),
        },
        {
            "y": features["y"].variable,
            "x": features["x"].variable,
            "class": ("class", np.arange(1, len(posterior) + 1), {"long_name": "Class"}),
        },
    )


def class_maps(fit: Fit, features: xr.Dataset) -> xr.Dataset:
    """`labels`, `posterior` and a tree's `partition`."""
    labels = label_map(fit.posterior)
    maps = map_dataset(labels, fit.posterior, features)
    if fit.prior.partition is not None:
        leaves = np.zeros(labels.shape, np.int32)
        leaves[labels > 0] = 1 + np.unique(fit.prior.partition[labels > 0], return_inverse=True)[1]
        maps["partition"] = (("y", "x"), leaves, {"long_name": "Leaf of the tree; 0 is no data"})
    return maps
