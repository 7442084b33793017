"""The same mixture, with classes that a few annotated pixels set."""

import numpy as np
import xarray as xr

from warpmix.annotations import Annotations
from warpmix.errors import InputError
from warpmix.mixture.classes.division import divide
from warpmix.mixture.classes.mixture import coarser
from warpmix.mixture.classes.stored import nested_maps, stored_mixture
from warpmix.mixture.describe.variables import variable
from warpmix.mixture.model.kmeans import means_of, nearest, renumbered
from warpmix.notes import merged_notes
from warpmix.settings.cubes import ClassRange
from warpmix.settings.tuning import TUNED

# The share of a sphere in the covariance of the annotated classes: a few pixels cannot vouch for more.
SHRINKAGE = 0.2
# Enough to tell an uncertainty of a tenth from none.
RESAMPLES = 24


def guide_classes(features: xr.Dataset, annotations: Annotations, new_classes: bool, seed: int) -> xr.Dataset:
    """The map of the annotated classes, and its model. Other materials are unknown, or are `new_classes`."""
    values = features["features"].values
    valid = np.isfinite(values[..., 0])
    marks = _checked_marks(annotations, valid)
    division, hierarchy = divide(features, ClassRange().max)
    points = division.points
    labels = division.labels

    marked = np.flatnonzero(marks)
    numbers = _classify(points, points[marked], marks[marked], labels[marked])
    numbers[marked] = marks[marked]
    n_annotated = len(annotations.names)
    others = _other_materials(points, hierarchy.classes[hierarchy.n_classes - 1][labels], marked)
    numbers = np.where(others > 0, n_annotated + others, numbers)

    used, classes = np.unique(numbers, return_inverse=True)
    division = division.with_labels(classes * len(division.centres) + labels)
    mixture = division.mixture(coarser(division.labels, classes)[None])
    own = used[mixture.classes[0]]
    kept = _agreement(mixture.centres, own, points[marked], marks[marked], labels[marked], seed)
    n_classes = n_annotated + (others.max() if new_classes else 0)
    model = stored_mixture(
        mixture, np.where(own > n_annotated, 1, kept), range(n_classes, n_classes + 1), n_classes
    )
    model["class_number"] = variable(
        "fitted", np.where(used > n_classes, 0, used), "Number of each fitted class; 0 is left unknown"
    )
    maps = _with_marks_kept(nested_maps(model, features, division.smooth), annotations.labels * valid)
    names = np.array([*annotations.names, *[""] * (n_classes - n_annotated)], object)
    notes = [*annotations.notes, *_notes(maps, n_classes - n_annotated)]
    return (
        xr.merge([maps, model], combine_attrs="override")
        .assign_coords(class_name=variable("class", names, "Name, if it has one"))
        .assign_attrs(
            n_classes=n_classes,
            structure="VVV",
            proportions="neighbours",
            criterion_name="annotations",
            reason=f"The classes are those of the {len(marked):,} annotated pixels.",
            notes=merged_notes(features, more=notes),
        )
    )


def _checked_marks(annotations: Annotations, valid: np.ndarray) -> np.ndarray:
    """The annotated class of each valid pixel, or 0."""
    marks = annotations.on(valid.shape)[valid]
    if not annotations.labels.any():
        raise InputError("the annotations label no pixel; mark a few of each class, and leave the rest 0")
    if lost := np.setdiff1d(annotations.labels, [0, *np.unique(marks)]).tolist():
        name = annotations.names[lost[0] - 1] or lost[0]
        raise InputError(f"class {name} is annotated only where there is no data; mark pixels that have some")
    return marks


def _classify(
    points: np.ndarray, examples: np.ndarray, numbers: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """The class number of the nearest prototype, in the metric of a shrunk linear discriminant.

    The `examples` of one class in one cluster (`labels`) make a prototype, so a class may have several
    forms. It is drawn towards its class's mean as if that were one more example.
    """
    classes = renumbered(numbers)
    means = means_of(classes, examples)
    rest = examples - means[classes]
    within = rest.T @ rest / len(rest)
    variance = np.trace(within) / len(within) or 1
    variances, axes = np.linalg.eigh((1 - SHRINKAGE) * within + SHRINKAGE * variance * np.eye(len(within)))
    whitening = axes / np.sqrt(variances)

    groups = renumbered(classes * (labels.max() + 1) + labels)
    counts = np.bincount(groups)[:, None]
    prototypes = (counts * means_of(groups, examples) + means[coarser(groups, classes)]) / (counts + 1)
    return coarser(groups, numbers)[nearest(points @ whitening.astype(points.dtype), prototypes @ whitening)]


def _other_materials(points: np.ndarray, found: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Numbers from 1 for those of the unguided classes `found` that a gap parts from all annotated ones."""
    means = means_of(found, points)
    covariances = [np.atleast_2d(np.cov(points[found == k].T, bias=True)) for k in range(len(means))]
    annotated = np.unique(found[marked])

    def is_apart(a: int, b: int) -> bool:
        shift = means[a] - means[b]
        spread = max(shift @ covariances[k] @ shift for k in (a, b))
        return bool((shift @ shift) ** 2 > TUNED.least_gap**2 * spread)

    is_other = np.array([all(is_apart(k, known) for known in annotated) for k in range(len(means))])
    return (np.cumsum(is_other) * is_other)[found]


def _agreement(
    centres: np.ndarray,
    own: np.ndarray,
    examples: np.ndarray,
    numbers: np.ndarray,
    labels: np.ndarray,
    seed: int,
) -> np.ndarray:
    """The share of bootstrap samples of each class's examples that give each centre its `own` number."""
    rng = np.random.default_rng(seed)
    members = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
    draws = (np.concatenate([rng.choice(each, len(each)) for each in members]) for _ in range(RESAMPLES))
    return np.mean([_classify(centres, examples[i], numbers[i], labels[i]) == own for i in draws], axis=0)


def _with_marks_kept(maps: xr.Dataset, marks: np.ndarray) -> xr.Dataset:
    """An annotated pixel has its class for certain."""
    is_marked = marks > 0
    maps["labels"].values[is_marked] = maps["labels_by_k"].values[0, is_marked] = marks[is_marked]
    maps["posterior"].values[is_marked] = marks[is_marked, None] == maps["class"].values
    maps["uncertainty"].values[is_marked] = 0
    maps["unknown"].values[is_marked] = False
    return maps.assign(annotations=variable("y x", marks, "Annotated class; 0 where there is none"))


def _notes(maps: xr.Dataset, n_new: int) -> list[str]:
    if n_new:
        return [f"Classes that were added for materials unlike all the annotated ones: {n_new}."]
    if n_unknown := int(maps["unknown"].sum()):
        return [
            f"Pixels unlike all the annotated classes, left without one: {n_unknown:,}. Annotate them, or "
            "set new_classes: true."
        ]
    return []
