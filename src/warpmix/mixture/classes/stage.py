"""The default's classes: cut the pixels into many Gaussians, merge those, and draw the nested maps."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.mixture.classes.division import divide
from warpmix.mixture.classes.hierarchy import Hierarchy, agreement
from warpmix.mixture.classes.stored import nested_maps, stored_mixture
from warpmix.mixture.describe.variables import variable
from warpmix.notes import merged_notes
from warpmix.settings.cubes import ClassRange, class_counts
from warpmix.settings.tuning import TUNED


def find_classes(features: xr.Dataset, n_classes: int | ClassRange, seed: int) -> xr.Dataset:
    """The chosen map, the nested maps of every K, their model, and the evidence for the choice."""
    wanted = class_counts(n_classes)
    most = max(wanted[-1], ClassRange().max)
    division, hierarchy = divide(features, most)
    if len(hierarchy.classes) < wanted[0]:
        raise InputError(
            f"the {len(division.labels):,} valid pixels cannot be divided into {wanted[0]} classes: too few "
            "of them differ; lower n_classes"
        )
    chosen = int(np.clip(hierarchy.n_classes, wanted[0], wanted[-1]))
    kept = agreement(division.clusters, hierarchy.classes[chosen - 1], wanted, most, seed)
    mixture = division.mixture(hierarchy.classes, main_level=hierarchy.n_classes - 1)
    ks = wanted if len(wanted) > 1 else range(1, most + 1)
    model = stored_mixture(mixture, kept, range(ks[0], min(ks[-1], len(hierarchy.classes)) + 1), chosen)
    maps = nested_maps(model, features, division.smooth)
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
    return divide(features, max(class_counts(n_classes)[-1], ClassRange().max))[1]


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
