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
    """`labels`, `posterior`, `uncertainty` and `labels_by_k` of `features`, under a `stored_mixture`."""
    mixture = Mixture(
        Gaussians(model["gaussian_mean"].values, *np.linalg.eigh(model["gaussian_covariance"].values)),
        model["gaussian_pixels"].values,
        model["gaussian_centre"].values,
        model["gaussian_class"].values - 1,
        int(model["main_level"]),
    )
    maps = decode(mixture, features["features"].values, smooth)
    valid = maps.posterior.any(axis=0)
    tables = {level.max() + 1: coarser(mixture.classes[-1], level) for level in mixture.classes}
    ks = model["n_classes"].values
    by_k = np.array([(tables[k] + 1).astype(np.int16)[maps.finest] * valid for k in ks])
    chosen = tables[int(model["chosen_k"])]
    posterior = pooled(maps.posterior, chosen)
    own = np.take_along_axis(posterior, chosen[maps.finest][None], axis=0)[0]
    doubt = 1 - own * model["gaussian_agreement"].values[maps.closest].astype(np.float32)
    labels = (chosen + 1).astype(np.int16)[maps.finest] * valid
    return (
        map_dataset(labels, posterior, features)
        .assign(
            uncertainty=variable(
                "y x", np.where(valid, doubt.clip(0, 1), np.nan), "Probability of belonging to another class"
            ),
            labels_by_k=variable("n_classes y x", by_k, "Class; 0 is no data"),
        )
        .assign_coords(n_classes=model["n_classes"].variable)
    )
