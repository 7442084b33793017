"""A mixture of nested classes as variables of a result, and its maps of a cube."""

import numpy as np
import xarray as xr

from warpmix.mixture.classes.mixture import Mixture, coarser, decode, pooled
from warpmix.mixture.describe.variables import variable
from warpmix.mixture.model.gaussians import Gaussians
from warpmix.mixture.select.maps import map_dataset


def stored_mixture(mixture: Mixture, agreement: np.ndarray, ks: range, chosen: int) -> xr.Dataset:
    """`ks` are the numbers of classes whose maps are kept, and `agreement` is each Gaussian's at `chosen`."""
    means = mixture.gaussians.means
    covariances = mixture.gaussians.covariances
    return xr.Dataset(
        {
            "gaussian_mean": variable("gaussian component", means, "Mean of the features"),
            "gaussian_covariance": variable("gaussian component component_2", covariances, "Covariance"),
            "gaussian_pixels": variable("gaussian", mixture.sizes, "Pixels of the Gaussian"),
            "gaussian_centre": variable("gaussian component", mixture.centres, "Mean of smoothed features"),
            "gaussian_class": variable("level gaussian", mixture.classes + 1, "Class on each nested map"),
            "gaussian_agreement": variable("gaussian", agreement, "Share of replicates that keep its class"),
            "main_level": variable("", mixture.main_level, "Index of the map whose borders are drawn first"),
            "chosen_k": variable("", chosen, "Number of classes of the chosen map"),
        },
        {"n_classes": variable("n_classes", list(ks), "Number of classes")},
    )


def nested_maps(model: xr.Dataset, features: xr.Dataset, smooth: np.ndarray) -> xr.Dataset:
    """`labels`, `posterior`, `uncertainty` and `labels_by_k` of `features`, under a `stored_mixture`.

    An annotated model has one map, whose classes take their `class_number`; those without are `unknown`.
    """
    mixture = Mixture(
        Gaussians(model["gaussian_mean"].values, *np.linalg.eigh(model["gaussian_covariance"].values)),
        model["gaussian_pixels"].values,
        model["gaussian_centre"].values,
        model["gaussian_class"].values - 1,
        int(model["main_level"]),
    )
    maps = decode(mixture, features["features"].values, smooth)
    valid = maps.posterior.any(axis=0)
    k = int(model["chosen_k"])
    if "class_number" in model:
        numbers = {k: model["class_number"].values}
    else:
        numbers = {level.max() + 1: coarser(mixture.classes[-1], level) + 1 for level in mixture.classes}

    def map_of(n_classes: int) -> np.ndarray:
        return numbers[n_classes].astype(np.int16)[maps.finest] * valid

    labels = map_of(k)
    posterior = pooled(maps.posterior, numbers[k], n_groups=k + 1)
    own = np.take_along_axis(posterior, labels[None], axis=0)[0]
    doubt = 1 - own * model["gaussian_agreement"].values.astype(np.float32)[maps.closest]
    doubt = np.where(labels > 0, doubt.clip(0, 1), np.nan)
    by_k = np.array([map_of(n_classes) for n_classes in model["n_classes"].values])
    result = map_dataset(labels, posterior[1:], features).assign(
        uncertainty=variable("y x", doubt, "Probability of belonging to another class"),
        labels_by_k=variable("n_classes y x", by_k, "Class; 0 is no data"),
    )
    if "class_number" in model:
        result["unknown"] = variable("y x", valid & (labels == 0), "The spectrum fits no annotated class")
    return result.assign_coords(n_classes=model["n_classes"].variable)
