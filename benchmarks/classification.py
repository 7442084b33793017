"""What each part of the default classifier contributes, its calibration, and its speed and that of k-means.

python benchmarks/classification.py
"""

from timing import print_table, timed  # isort: skip

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from skimage import data
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

from warpmix import WarpClassifier, WarpKMeans, read_images
from warpmix.settings.classification import Classification, Recipe
from warpmix.warp.learning.default_classifier import train_blend
from warpmix.warp.learning.published_classifiers import train_svm
from warpmix.warp.learning.splits import draw_split
from warpmix.warp.learning.thumbnails import thumbnails
from warpmix.warp.warmup import warm_up

Labelled = tuple[np.ndarray, np.ndarray]

RECIPES = {
    "Default": Recipe(),
    "Without deskewing": Recipe(views=("as_given",)),
    "Without warped copies": Recipe(copies=0),
    "Without matching close calls": Recipe(close_call=0),
    "Without any warping": Recipe(views=("as_given",), copies=0, close_call=0),
    "Shape alone": Recipe(descriptors=("shape",)),
    "Intensity alone": Recipe(descriptors=("intensity",)),
}
TRAINERS: dict[str, Callable] = {
    name: partial(train_blend, recipe=recipe) for name, recipe in RECIPES.items()
}
TRAINERS["SVM on the pixels"] = train_svm


def example(name: str) -> Labelled:
    images = read_images(f"example:{name}")
    return images.values, np.unique(images["label"], return_inverse=True)[1]


def textures() -> Labelled:
    """Random 32 × 32 patches of four photographs, each brought to the same brightness and contrast."""
    rng = np.random.default_rng(0)
    photographs = [(p - p.mean()) / p.std() for p in (data.brick(), data.grass(), data.gravel(), data.moon())]
    patches = [p[y : y + 32, x : x + 32] for p in photographs for y, x in rng.integers(480, size=(60, 2))]
    return np.array(patches), np.repeat(range(4), 60)


def splits(images: np.ndarray, classes: np.ndarray, per_class: int, count: int) -> Iterator[list[Labelled]]:
    settings = Classification(train_per_class=per_class, test_per_class=100)
    for split in range(count):
        yield [(images[part], classes[part]) for part in draw_split(classes.astype(str), split, settings, 1)]


def tasks() -> dict[str, tuple]:
    """The images, their classes, the training images a class, and the number of splits."""
    small = load_digits()
    return {
        "MNIST, 20": (*example("digits"), 20, 4),
        "8×8 digits, 5": (small.images, small.target, 5, 4),
        "Faces, 2": (*example("faces"), 2, 8),
        "Textures, 5": (*textures(), 5, 4),
    }


def contributions() -> None:
    drawn = [list(splits(thumbnails(images), *rest)) for images, *rest in tasks().values()]

    def errors(train: Callable) -> Iterator[str]:
        for task in drawn:
            wrong = [train(*known, 0).scores(test).argmax(axis=1) != truth for known, (test, truth) in task]
            yield f"{100 * np.mean(wrong):.1f}"

    rows = ([name, *errors(train)] for name, train in TRAINERS.items())
    print_table(["% wrong, with this many images a class", *tasks()], rows)


def confidences() -> Iterator[list]:
    """ECE is the mean gap between confidence and accuracy, over ten bins of confidence."""
    rng = np.random.default_rng(0)
    for name, (images, classes, per_class, n_splits) in tasks().items():
        results = []
        for known, (test, truth) in splits(images, classes, per_class, n_splits):
            classifier = WarpClassifier().fit(*known)
            probabilities = classifier.predict_proba(test)
            noise = rng.uniform(images.min(), images.max(), test.shape)
            is_right = probabilities.argmax(axis=1) == truth
            results.append([probabilities.max(axis=1), is_right, *map(classifier.is_unknown, (test, noise))])
        confidence, is_right, is_unknown, is_noise_unknown = np.hstack(results)
        confidence = confidence[is_unknown == 0]
        is_right = is_right[is_unknown == 0]
        gaps = np.bincount(np.minimum(10 * confidence, 9).astype(int), confidence - is_right)
        shares = [confidence.mean(), is_right.mean(), np.abs(gaps).sum() / len(confidence), is_unknown.mean()]
        yield [name, *(f"{100 * share:.1f}" for share in (*shares, is_noise_unknown.mean()))]


def classification_speed() -> Iterator[list]:
    digits, faces = example("digits"), example("faces")
    enlarged = faces[0].repeat(4, axis=1).repeat(4, axis=2), faces[1]
    for name, labelled, per_class, method in (
        ("200 digits", digits, 20, "default"),
        ("2,000 digits", digits, 200, "default"),
        ("26 faces, 112×92", faces, 2, "default"),
        ("26 faces, 448×368", enlarged, 2, "default"),
        ("200 digits, published rule", digits, 20, "paper"),
    ):
        known, (test, truth) = next(splits(*labelled, per_class, 1))
        classifier, training = timed(WarpClassifier(method=method).fit, *known)
        found, seconds = timed(classifier.predict, test)
        yield [name, training, round(len(test) / seconds), 100 * np.mean(found != truth)]


def clustering_speed() -> Iterator[list]:
    """Three classes with their labels hidden."""
    (digits, digit), (faces, subject) = example("digits"), example("faces")
    some = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(digit, (2, 3, 5))))
    for name, images, truth in (
        ("60 digits", digits[some[:60]], digit[some[:60]]),
        ("600 digits", digits[some[:600]], digit[some[:600]]),
        ("30 faces, 112×92", faces[:30], subject[:30]),
        ("30 faces, 448×368", faces[:30].repeat(4, axis=1).repeat(4, axis=2), subject[:30]),
    ):
        found, seconds = timed(WarpKMeans(3).fit_predict, images)
        plain = KMeans(3, n_init=10, random_state=0).fit_predict(images.reshape(len(images), -1))
        yield [name, seconds, adjusted_rand_score(truth, found), adjusted_rand_score(truth, plain)]


if __name__ == "__main__":
    warm_up()
    contributions()
    print_table(["%", "Confidence", "Right", "ECE", "Given no class", "Noise given no class"], confidences())
    print_table(["Trained on", "Training, s", "Images a second", "% wrong"], classification_speed())
    print_table(["3 clusters of", "Seconds", "ARI", "ARI of k-means on the pixels"], clustering_speed())
