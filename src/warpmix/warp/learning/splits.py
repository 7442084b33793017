"""Which labelled images train a classifier, and which test it."""

import numpy as np

from warpmix.errors import InputError
from warpmix.settings.classification import Classification


def class_members(labels: np.ndarray) -> dict[str, np.ndarray]:
    """The positions of each class's images; an empty label is no class."""
    members = {str(name): np.flatnonzero(labels == name) for name in np.unique(labels) if name}
    if len(members) < 2:
        raise InputError(
            f"classification needs two or more classes, but the images have {len(members)}; "
            "put each class in a sub-folder, or name a table in `classes`"
        )
    return members


def draw_split(
    labels: np.ndarray, split: int, settings: Classification, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted positions of the training and the test images of one split; no image is in both."""
    members = class_members(labels)
    if settings.train_per_class is None:
        parts = _fold(members, split, settings.n_splits, np.random.default_rng(seed))
    else:
        parts = _sample(members, settings.train_per_class, np.random.default_rng([seed, split]))
    train = np.concatenate([kept for kept, _ in parts])
    test = np.concatenate([held_out[: settings.test_per_class] for _, held_out in parts])
    return np.sort(train), np.sort(test)


def _fold(
    members: dict[str, np.ndarray], fold: int, n_folds: int, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Deal the images to the folds in turn, class after class. A class's only image always trains."""
    parts = []
    dealt = 0
    for positions in members.values():
        shuffled = rng.permutation(positions)
        held_out = np.zeros(len(shuffled), bool)
        if len(shuffled) > 1:
            held_out = (dealt + np.arange(len(shuffled))) % n_folds == fold
            dealt += len(shuffled)
        parts.append((shuffled[~held_out], shuffled[held_out]))
    return parts


def _sample(
    members: dict[str, np.ndarray], n_train: int, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    for name, positions in members.items():
        if len(positions) <= n_train:
            raise InputError(
                f"class {name!r} has {len(positions)} images, so none is left to test after "
                f"train_per_class = {n_train}; lower it, or leave it out to cross-validate"
            )
    shuffled = [rng.permutation(positions) for positions in members.values()]
    return [(positions[:n_train], positions[n_train:]) for positions in shuffled]


def balanced_sample(classes: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """The positions of `size` images, or of all, drawn from each class in turn. No class is left out."""
    shuffled = rng.permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    turn = np.arange(len(classes)) - np.searchsorted(classes[by_class], classes[by_class])
    return by_class[np.argsort(turn, kind="stable")][: max(size, np.count_nonzero(turn == 0))]


def classmate_pairs(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(pair, 2): the positions of images of one class, in random order. No image is in more than two."""
    shuffled = np.lexsort((rng.random(len(classes)), classes))
    pairs = np.stack([shuffled[:-1], shuffled[1:]], axis=1)
    return rng.permutation(pairs[classes[pairs[:, 0]] == classes[pairs[:, 1]]])
