"""k-means under the warping distance, with templates as centres (section 6.5)."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.cluster.hierarchy import cut_tree, linkage

from warpmix.errors import InputError
from warpmix.parallel import serial_blas
from warpmix.settings.images import ImageSettings
from warpmix.warp.layout import checked, dims_of
from warpmix.warp.learning.centres import Centres
from warpmix.warp.learning.descriptors import shape
from warpmix.warp.learning.orientation import Orientation
from warpmix.warp.learning.thumbnails import fill_gaps, in_batches, thumbnails
from warpmix.warp.learning.views import VIEWS
from warpmix.warp.matching.posing import within
from warpmix.warp.template.refinement import build_template

MAX_ROUNDS = 6
"""Templates and distances minimise different criteria, so the rounds need not settle."""
SAMPLE = 400
"""Images that take part in the rounds, or `SAMPLE_PER_CLUSTER` for each cluster if that is more."""
SAMPLE_PER_CLUSTER = 20


class Clusters(NamedTuple):
    """What assigns thumbnails to clusters."""

    centres: Centres
    orientation: Orientation | None

    def distances(self, images: np.ndarray) -> np.ndarray:
        """(image, cluster): the warping distance of each thumbnail, once its pose is removed."""
        images = self.orientation.apply(images[:, :1]) if self.orientation else images
        return self.centres.distances(images[:, 0])


def cluster_images(images: Any, n_clusters: int, settings: ImageSettings) -> xr.Dataset:
    """The stage: one group's clusters, numbered from 1 by falling size."""
    return fit_clusters(images, n_clusters, settings)[0]


@serial_blas()
def fit_clusters(images: Any, n_clusters: int, settings: ImageSettings) -> tuple[xr.Dataset, Clusters]:
    """The stage's result, and what assigns further images."""
    images = checked(images)
    if not 1 <= n_clusters <= len(images):
        raise InputError(
            f"cannot form {n_clusters} clusters from {len(images)} images; "
            f"set n_clusters between 1 and {len(images)}"
        )
    small = thumbnails(images, settings.align_on)[:, :1]
    clusters = _clusters_of_shapes(small, n_clusters, settings)
    distances = clusters.distances(small)
    found = assign(distances)
    by_size = np.argsort(-np.bincount(found), kind="stable")
    options = (settings.matching, settings.template, settings.pose, settings.align_on)
    means = np.stack([build_template(images[np.flatnonzero(found == k)], *options).mean for k in by_size])

    given = images if isinstance(images, xr.DataArray) else xr.DataArray(0)
    units = {"units": given.attrs["units"]} if "units" in given.attrs else {}
    own_distances = distances[np.arange(len(found)), found]
    variables = {
        "centre": (("cluster", *dims_of(images)[1:]), means, {"long_name": "cluster's template", **units}),
        "membership": ("image", 1 + np.argsort(by_size)[found], {"long_name": "cluster"}),
        "distance": ("image", own_distances, {"long_name": "warping distance to the cluster's centre"}),
    }
    coords = {"image": np.arange(len(found)), **given.coords.variables, "cluster": 1 + np.arange(n_clusters)}
    result = xr.Dataset(variables, coords, {"title": "Clusters"})
    centres = replace(clusters.centres, templates=clusters.centres.templates[by_size])
    return result, clusters._replace(centres=centres)


def _clusters_of_shapes(images: np.ndarray, n_clusters: int, settings: ImageSettings) -> Clusters:
    """k-means on thumbnails that are first laid alike."""
    if not settings.pose.search:
        return Clusters(k_means(images[:, 0], n_clusters, settings, settings.seed), None)
    images = images[_sample(len(images), n_clusters, settings.seed)]
    limits = within(settings.pose, settings.matching)
    orientation = Orientation.learn(images, np.zeros(len(images), int), limits)
    if not orientation.is_upright and n_clusters > 1:
        # Unlike shapes fit their common mean in several ways. The means of like ones lay them more surely.
        groups = _first_clusters(orientation.apply(images)[:, 0], n_clusters)
        orientation = Orientation.learn(images, groups, limits)
    return Clusters(
        k_means(orientation.apply(images)[:, 0], n_clusters, settings, settings.seed), orientation
    )


def _sample(n_images: int, n_clusters: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(n_images)[: max(SAMPLE, SAMPLE_PER_CLUSTER * n_clusters)]


def k_means(images: np.ndarray, n_clusters: int, settings: ImageSettings, seed: int) -> Centres:
    """Centres for grey thumbnails as they lie: by turns, build each cluster's template and assign."""
    images = images[np.sort(_sample(len(images), n_clusters, seed))]
    centres = Centres.for_images(images, settings.matching)
    clusters = _first_clusters(images, n_clusters)
    for _ in range(MAX_ROUNDS):
        centres = centres.of_groups(images, clusters, settings)
        previous = clusters
        clusters = assign(centres.distances(images))
        if np.array_equal(previous, clusters):
            break
    return centres


def assign(distances: np.ndarray) -> np.ndarray:
    """Each image's nearest centre. An emptied cluster takes the worst-fitting image that can be spared."""
    clusters = distances.argmin(axis=1)
    misfit = distances.min(axis=1)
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
    shapes = np.hstack([in_batches(shape, in_batches(view, whole)) for view in VIEWS.values()])
    return cut_tree(linkage(shapes, "ward"), n_clusters)[:, 0]
