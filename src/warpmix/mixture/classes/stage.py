"""The default's classes: cut the pixels into many Gaussians, merge those, and draw the nested maps."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.mixture.classes.clusters import Clusters, summarise
from warpmix.mixture.classes.hierarchy import Hierarchy, agreement, build_hierarchy, replicates
from warpmix.mixture.classes.mixture import decode, fit_mixture
from warpmix.mixture.classes.stored import nested_maps, stored_mixture
from warpmix.mixture.describe.variables import variable
from warpmix.mixture.model.kmeans import kmeans, nearest, renumbered
from warpmix.mixture.smoothing import diffuse
from warpmix.notes import merged_notes
from warpmix.settings.cubes import ClassRange, class_counts
from warpmix.settings.tuning import TUNED


def find_classes(features: xr.Dataset, n_classes: int | ClassRange, seed: int) -> xr.Dataset:
    """The chosen map, the nested maps of every K, their model, and the evidence for the choice."""
    values = features["features"].values
    valid = np.isfinite(values[..., 0])
    wanted = class_counts(n_classes)
    most = max(wanted[-1], ClassRange().max)
    smooth = diffuse(values, valid)
    labels, clusters = cut_into_clusters(values, smooth, max(TUNED.n_gaussians, 2 * most))
    if len(clusters.sizes) < wanted[0]:
        raise InputError(
            f"the {valid.sum():,} valid pixels cannot be divided into {wanted[0]} classes: too few of them "
            "differ; lower n_classes"
        )
    others = replicates(clusters, most, seed)
    hierarchy = build_hierarchy(clusters, most)
    chosen = _within(wanted, hierarchy)
    partitions = [other.classes[_within(wanted, other) - 1] for other in others]
    kept = agreement(hierarchy.classes[chosen - 1], partitions, clusters.sizes)

    mixture = fit_mixture(values[valid], smooth[valid], labels, hierarchy.classes, hierarchy.n_classes - 1)
    ks = wanted if len(wanted) > 1 else range(1, most + 1)
    model = stored_mixture(mixture, kept, range(ks[0], min(ks[-1], len(hierarchy.classes)) + 1), chosen)
    maps = nested_maps(model, features, smooth)
    return xr.merge([maps, model, _evidence(hierarchy)], combine_attrs="override").assign_attrs(
        n_classes=chosen,
        structure="VVV",
        proportions="neighbours",
        criterion_name="elbow",
        reason=reason(hierarchy, wanted),
        notes=merged_notes(features, more=notes_on_choice(maps, wanted, hierarchy.n_classes)),
    )


def count_classes(features: xr.Dataset, n_classes: int | ClassRange) -> Hierarchy:
    """The hierarchy alone, for a sweep that takes its number of classes from it."""
    values = features["features"].values
    most = max(class_counts(n_classes)[-1], ClassRange().max)
    smooth = diffuse(values, np.isfinite(values[..., 0]))
    return build_hierarchy(cut_into_clusters(values, smooth, max(TUNED.n_gaussians, 2 * most))[1], most)


def cut_into_clusters(features: np.ndarray, smooth: np.ndarray, n: int) -> tuple[np.ndarray, Clusters]:
    """The cluster of each valid pixel, of up to `n`, and the clusters' sums.

    k-means on the `smooth` features misplaces borders, and erodes what is small. So a first map of many
    classes is drawn from its clusters, and each pixel then takes the nearest cluster of its class.
    """
    valid = np.isfinite(features[..., 0])
    labels = np.full(valid.shape, -1)
    labels[valid] = kmeans(smooth[valid], n)
    classes = build_hierarchy(summarise(features, labels), n // 4).classes
    draft = fit_mixture(features[valid], smooth[valid], labels[valid], classes[-1:], main_level=0)
    drawn = decode(draft, features, smooth).finest
    for k in range(len(classes)):
        members = np.flatnonzero(classes[-1] == k)
        here = valid & (drawn == k)
        labels[here] = members[nearest(smooth[here], draft.centres[members])]
    labels[valid] = renumbered(labels[valid])
    return labels[valid], summarise(features, labels)


def reason(hierarchy: Hierarchy, wanted: range) -> str:
    """Why there are so many classes, in a sentence."""
    k = hierarchy.n_classes
    found = f"{k} classes" if k > 1 else "one class"
    if len(wanted) == 1:
        return f"The number of classes was given; left to itself, warpmix would draw {found}."
    if k not in wanted:
        return f"This is the nearest number in the range to the {found} that warpmix would draw."
    rule = f"parts two distinct materials or explains {TUNED.least_share:.0%} of the differences"
    if k == 1:
        return f"There is one class, because no split of it {rule}."
    return f"There are {found}, because up to there each split {rule}."


def notes_on_choice(maps: xr.Dataset, wanted: range, preferred: int) -> Iterator[str]:
    """`preferred` is the number of classes that the rule would take in any range."""
    k = maps.sizes["class"]
    shown = np.count_nonzero(np.bincount(maps["labels"].values.ravel())[1:])
    if len(wanted) > 1 and max(k, preferred) >= wanted[-1]:
        yield f"The choice of {k} classes is at the edge of the range; raise n_classes.max to look further."
    elif len(wanted) > 1 and k == wanted[0] > 1:
        yield f"The choice of {k} classes is at the edge of the range; lower n_classes.min to look further."
    if shown < k:
        yield f"Only {shown} of the {k} classes are the likeliest at any pixel."


def _within(wanted: range, hierarchy: Hierarchy) -> int:
    return int(np.clip(hierarchy.n_classes, wanted[0], wanted[-1]))


def _evidence(hierarchy: Hierarchy) -> xr.Dataset:
    classes = hierarchy.classes
    parents = [0] + [classes[k - 1][classes[k] == k][0] + 1 for k in range(1, len(classes))]
    worth = np.where(np.isfinite(hierarchy.worth), hierarchy.worth, np.nan)
    return xr.Dataset(
        {
            "parent": variable("level", parents, "Class that the class of this number is split from"),
            "worth": variable("level", worth, "Worth of the split that gives so many classes; one needs 1"),
        },
        {"level": variable("level", np.arange(1, len(classes) + 1), "Number of classes")},
    )
