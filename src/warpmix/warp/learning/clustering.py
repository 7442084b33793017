"""k-means under the warping distance, with templates as centres (section 6.5)."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.cluster.hierarchy import cut_tree, linkage

from warpmix.errors import InputError
from warpmix.parallel import serial_blas
from warpmix.settings.images import Matching, Template
from warpmix.warp.layout import checked, dims_of, grey
from warpmix.warp.learning.centres import Centres
from warpmix.warp.learning.descriptors import shape
from warpmix.warp.learning.deskewing import POSES
from warpmix.warp.learning.thumbnails import fill_gaps, thumbnails
from warpmix.warp.template.refinement import build_template

MAX_ROUNDS = 6  # Templates and distances minimise different criteria, so the rounds need not settle.
SAMPLE = 400  # Images that take part in the rounds, or `SAMPLE_PER_CLUSTER` for each cluster if that is more.
SAMPLE_PER_CLUSTER = 20


def cluster_images(
    images: Any, n_clusters: int, matching: Matching, template: Template, seed: int
) -> xr.Dataset:
    """The stage: one group's clusters, numbered from 1 by falling size."""
    return fit_clusters(images, n_clusters, matching, template, seed)[0]


@serial_blas()
def fit_clusters(
    images: Any, n_clusters: int, matching: Matching, template: Template, seed: int
) -> tuple[xr.Dataset, Centres]:
    """The stage's result, and the centres that assign further images."""
    images = checked(images)
    if not 1 <= n_clusters <= len(images):
        raise InputError(
            f"cannot form {n_clusters} clusters from {len(images)} images; "
            f"set n_clusters between 1 and {len(images)}"
        )
    small = grey(thumbnails(images))
    centres = k_means(small, n_clusters, matching, template, seed)
    distances = centres.distances(small)
    found = assign(distances)
    by_size = np.argsort(-np.bincount(found), kind="stable")
    means = np.stack(
        [build_template(images[np.flatnonzero(found == k)], matching, template).mean for k in by_size]
    )

    given = images if isinstance(images, xr.DataArray) else xr.DataArray(0)
    units = {"units": given.attrs["units"]} if "units" in given.attrs else {}
    variables = {
        "centre": (("cluster", *dims_of(images)[1:]), means, {"long_name": "cluster's template", **units}),
        "membership": ("image", 1 + np.argsort(by_size)[found], {"long_name": "cluster"}),
        "distance": (
            "image",
            distances[np.arange(len(found)), found],
            {"long_name": "warping distance to the cluster's centre"},
        ),
    }
    coords = {"image": np.arange(len(found)), **given.coords.variables, "cluster": 1 + np.arange(n_clusters)}
    result = xr.Dataset(variables, coords, {"title": "Clusters"})
    return result, replace(centres, templates=centres.templates[by_size])


def k_means(
    images: np.ndarray, n_clusters: int, matching: Matching, template: Template, seed: int
) -> Centres:
    """Centres for grey thumbnails (image, y, x): by turns, build each cluster's template and assign."""
    size = max(SAMPLE, SAMPLE_PER_CLUSTER * n_clusters)
    images = images[np.sort(np.random.default_rng(seed).permutation(len(images))[:size])]
    centres, clusters = Centres.for_images(images, matching), _first_clusters(images, n_clusters)
    for _ in range(MAX_ROUNDS):
        centres = centres.of_groups(images, clusters, matching, template)
        previous, clusters = clusters, assign(centres.distances(images))
        if np.array_equal(previous, clusters):
            break
    return centres


def assign(distances: np.ndarray) -> np.ndarray:
    """Each image's nearest centre. An emptied cluster takes the worst-fitting image that can be spared."""
    clusters, misfit = distances.argmin(axis=1), distances.min(axis=1)
    for empty in np.setdiff1d(np.arange(distances.shape[1]), clusters):
        spare = np.bincount(clusters)[clusters] > 1
        clusters[np.argmax(np.where(spare, misfit, -np.inf))] = empty
    return clusters


def _first_clusters(images: np.ndarray, n_clusters: int) -> np.ndarray:
    """Ward's clustering of the images' shapes: k-means ends near where it starts, and this start is cheap."""
    if n_clusters == 1:
        return np.zeros(len(images), int)
    whole = fill_gaps(images[:, None] - np.nanmean(images))
    whole /= whole.std(dtype=float) or 1.0
    return cut_tree(linkage(np.hstack([shape(pose(whole)) for pose in POSES]), "ward"), n_clusters)[:, 0]
