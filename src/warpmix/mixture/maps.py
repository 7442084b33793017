"""From the posteriors of Gaussians to maps of classes."""

import numpy as np
import xarray as xr

from warpmix.mixture.em import Fit
from warpmix.mixture.starts import pooled_posterior


def numbered_by_size(posterior: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each Gaussian's class, from 0, by falling number of pixels."""
    sizes = np.bincount(label_map(pooled_posterior(posterior, groups)).ravel(), minlength=groups.max() + 2)
    return np.argsort(-sizes[1:], kind="stable").argsort()[groups]


def label_map(posterior: np.ndarray) -> np.ndarray:
    """The MAP class (y, x), from 1; 0 in holes."""
    labels, best = np.zeros(posterior.shape[1:], np.int16), np.zeros(posterior.shape[1:], np.float32)
    for label, probability in enumerate(posterior, 1):
        np.copyto(labels, label, where=probability > best)
        np.maximum(best, probability, out=best)
    return labels


def class_maps(fit: Fit, classes: np.ndarray, features: xr.Dataset) -> xr.Dataset:
    """`labels`, `posterior`, and a tree's `partition`; `classes` holds each Gaussian's class, from 0."""
    posterior = pooled_posterior(fit.posterior, classes)
    labels = label_map(posterior)
    posterior[:, labels == 0] = np.nan
    maps = xr.Dataset(
        {
            "labels": (("y", "x"), labels, {"long_name": "Class; 0 is no data"}),
            "posterior": (("y", "x", "class"), np.moveaxis(posterior, 0, 2), {"long_name": "Probability"}),
        },
        {
            "y": features["y"].variable,
            "x": features["x"].variable,
            "class": ("class", np.arange(1, len(posterior) + 1), {"long_name": "Class"}),
        },
    )
    if fit.prior.partition is not None:
        leaves = np.zeros(labels.shape, np.int32)
        leaves[labels > 0] = 1 + np.unique(fit.prior.partition[labels > 0], return_inverse=True)[1]
        maps["partition"] = (("y", "x"), leaves, {"long_name": "Leaf of the tree; 0 is no data"})
    return maps
