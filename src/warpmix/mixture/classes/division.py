"""The pixels of a map, divided into small clusters whose unions are its classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr

from warpmix.mixture.classes.clusters import Clusters, ramps, summarise
from warpmix.mixture.classes.hierarchy import Hierarchy, main_classes, nest, settled_classes
from warpmix.mixture.classes.merging import merge_tree
from warpmix.mixture.classes.mixture import Mixture, coarser, decode, fit_mixture
from warpmix.mixture.model.kmeans import kmeans, lloyd, means_of, nearest, renumbered
from warpmix.mixture.smoothing import denoise, neighbours_mean, nugget_share

# Clusters that the classes are made of. There are at least twice as many as classes.
N_CLUSTERS = 64
# The draft of the map has this many more classes than are first found: small ones show once it is drawn.
SPARE_CLASSES = 4


@dataclass(frozen=True)
class Division:
    features: np.ndarray
    """(y, x, d), NaN in holes."""
    smooth: np.ndarray
    """The features after smoothing that stops at edges."""
    around: np.ndarray
    """The mean of each pixel's neighbours."""
    labels: np.ndarray
    """The cluster of each valid pixel, from 0."""
    samples: np.ndarray | None = None
    """In a mosaic, the sample of each pixel (y, x)."""

    @cached_property
    def valid(self) -> np.ndarray:
        return np.isfinite(self.features[..., 0])

    @cached_property
    def points(self) -> np.ndarray:
        """The valid pixels' smoothed features."""
        return self.smooth[self.valid]

    @cached_property
    def centres(self) -> np.ndarray:
        return means_of(self.labels, self.points)

    @cached_property
    def clusters(self) -> Clusters:
        labels = np.full(self.valid.shape, -1)
        labels[self.valid] = self.labels
        return summarise(self.features, self.around, ramps(self.smooth, self.valid), labels, self.samples)

    def with_labels(self, labels: np.ndarray) -> Self:
        return type(self)(self.features, self.smooth, self.around, renumbered(labels), self.samples)

    def within(self, classes: np.ndarray, groups: np.ndarray) -> Self:
        """Each pixel in the nearest of the clusters whose `groups` is the pixel's entry in `classes`."""
        labels = np.empty_like(self.labels)
        for k in range(groups.max() + 1):
            members = np.flatnonzero(groups == k)
            labels[classes == k] = members[nearest(self.points[classes == k], self.centres[members])]
        return self.with_labels(labels)

    def mixture(self, classes: np.ndarray, main_level: int = 0) -> Mixture:
        """A Gaussian for each cluster; `classes` (level, cluster) are nested."""
        return fit_mixture(self.features[self.valid], self.labels, self.centres, classes, main_level)


def divide(reduced: xr.Dataset, most: int) -> tuple[Division, Hierarchy]:
    """Clusters of the `features` (y, x, d), and their nested classes from 1 to `most`."""
    features = reduced["features"].values
    samples = reduced["sample_number"].values if "sample_number" in reduced.coords else None
    valid = np.isfinite(features[..., 0])
    smooth = denoise(features, valid)
    labels = kmeans(smooth[valid], max(N_CLUSTERS, 2 * most))
    division = Division(features, smooth, neighbours_mean(features, valid), labels, samples)
    if nugget_share(features, valid) > 1 / 2:  # Otherwise the smoothing was too slight to do harm.
        division = _redrawn(division, most)
    groups = main_classes(division.clusters, most)
    while True:
        division, groups = _moved(division, groups)
        tree = merge_tree(division.clusters.pooled(groups))
        if tree.worth[-1] >= 1:
            return division, nest(division.clusters, groups, most)
        groups = renumbered(tree.groups[-2])[groups]  # A small class has grown into a slice of a large one.


def _moved(division: Division, groups: np.ndarray) -> tuple[Division, np.ndarray]:
    """Lloyd's algorithm pixel by pixel, so that no border depends on how the clusters fell."""
    shifts = (division.clusters.positions - division.centres).astype(np.float32)
    classes = lloyd(division.points + shifts[division.labels], groups[division.labels])
    if classes.max() < groups.max():  # It emptied a class.
        return division, groups
    division = division.within(classes, groups)
    return division, coarser(division.labels, classes)


def _redrawn(division: Division, most: int) -> Division:
    """Smoothing misplaces borders and erodes what is small, which a map under a Potts prior mends."""
    groups = settled_classes(division.clusters, most)
    groups = nest(division.clusters, groups, groups.max() + 1 + SPARE_CLASSES).classes[-1]
    draft = decode(division.mixture(groups[None]), division.features, division.smooth)
    return division.within(draft.finest[division.valid], groups)
