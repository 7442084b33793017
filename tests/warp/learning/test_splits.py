import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix

from warpmix import InputError
from warpmix.settings.classification import Classification
from warpmix.warp.learning.scores import summarise_splits
from warpmix.warp.learning.splits import balanced_sample, draw_split

CLASS_SIZES = st.lists(st.integers(1, 12), min_size=2, max_size=6)
seeded = settings(derandomize=True, deadline=None, max_examples=60)


@seeded
@given(CLASS_SIZES, st.integers(0, 3), st.integers(2, 6), st.integers(0, 99))
def test_cross_validation_tests_each_image_once_and_always_trains_on_every_class(sizes, unlabelled, n, seed):
    names = [*map(str, range(len(sizes))), ""]
    labels = np.random.default_rng(seed).permutation(np.repeat(names, [*sizes, unlabelled]))
    folds = [draw_split(labels, fold, Classification(n_splits=n), seed) for fold in range(n)]
    for train, test in folds:
        assert sorted([*train, *test]) == list(np.flatnonzero(labels != ""))
        assert set(labels[train]) == set(names[:-1])
    testable = [i for i, label in enumerate(labels) if label and sizes[int(label)] > 1]
    assert sorted(np.concatenate([test for _, test in folds])) == testable
    assert np.ptp([len(test) for _, test in folds]) <= 1
    for name in names:
        assert np.ptp([np.sum(labels[test] == name) for _, test in folds]) <= 1


def test_random_splits_have_the_counts_asked_for_and_are_disjoint():
    labels, counts = np.repeat(["a", "b"], [30, 12]), Classification(train_per_class=5, test_per_class=10)
    (train, test), (other, _) = (draw_split(labels, split, counts, 0) for split in (0, 1))
    assert list(labels[train]) == ["a"] * 5 + ["b"] * 5
    assert list(labels[test]) == ["a"] * 10 + ["b"] * 7
    assert not set(train) & set(test)
    assert set(train) != set(other)


def test_impossible_splits_are_refused():
    with pytest.raises(InputError, match="class 'b' has 2 images"):
        draw_split(np.array(list("aaabb")), 0, Classification(train_per_class=2), 0)
    with pytest.raises(InputError, match="two or more classes"):
        draw_split(np.array(["a", "a", ""]), 0, Classification(), 0)


@pytest.mark.parametrize("values", [{"n_splits": 1}, {"methods": []}, {"methods": ["svm", "svm"]}])
def test_senseless_settings_are_refused(values):
    with pytest.raises(InputError, match=next(iter(values))):
        Classification.parse(values)


@seeded
@given(CLASS_SIZES, st.integers(1, 40))
def test_a_balanced_sample_is_as_even_as_the_classes_allow(sizes, size):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    sample = balanced_sample(classes, size, np.random.default_rng(0))
    counts = np.bincount(classes[sample], minlength=len(sizes))
    assert len(set(sample)) == len(sample) == min(max(size, len(sizes)), len(classes))
    assert np.all(counts >= np.minimum(sizes, max(1, counts.max() - 1)))


def predictions(labels, *splits):
    coords = {"method": ["svm"], "image": range(len(labels)), "label": ("image", labels)}
    return [xr.Dataset({"predicted": (("method", "image"), [split])}, coords) for split in splits]


def test_errors_and_confusion_match_a_count_by_hand():
    labels = ["a", "a", "b", "b", "c", ""]
    splits = ["a", "", "a", "", "", ""], ["", "a", "", "b", "", ""], [""] * 6
    result = summarise_splits(predictions(labels, *splits)).isel(method=0)
    assert result["error"] == 0.25
    assert result["error_sd"] == pytest.approx(np.std([0.5, 0], ddof=1))
    np.testing.assert_array_equal(
        result["confusion"], confusion_matrix(list("abab"), list("aaab"), labels=list("abc"))
    )


def test_without_test_images_the_error_is_unknown():
    assert summarise_splits(predictions(["a", "b"], ["", ""], ["", ""]))["error"].isnull().all()
