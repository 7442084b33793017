"""A few labelled pixels set the classes."""

import numpy as np
import pytest

from warpmix import InputError, apply_model, segment, segment_samples
from warpmix.annotations import Annotations


def some_of(labels, classes, n=3, seed=0):
    rng = np.random.default_rng(seed)
    marks = np.zeros_like(labels)
    for k in classes:
        marks.flat[rng.choice(np.flatnonzero(labels == k), n)] = k
    return marks


def test_classes_keep_their_numbers_and_may_hold_two_materials(make_scene):
    cube, labels = make_scene(k=4, noise=0.6)
    numbers = np.array([0, 5, 2, 5, 1])
    marks = numbers[some_of(labels, [1, 2, 3, 4])]
    result = segment(cube, annotations=marks)
    assert np.mean(result["labels"] == numbers[labels]) > 0.98
    np.testing.assert_array_equal(result["labels"].values[marks > 0], marks[marks > 0])
    assert result["pixels"].values[2:4].tolist() == [0, 0]
    assert np.mean(apply_model(result, cube[::-1])["labels"] == numbers[labels][::-1]) > 0.98


def test_a_material_without_marks_is_unknown_or_new(make_scene):
    cube, labels = make_scene(k=3, noise=0.1)
    marks = some_of(labels, [1, 2])
    result = segment(cube, annotations=marks)
    np.testing.assert_array_equal(result["labels"], labels % 3)
    np.testing.assert_array_equal(result["unknown"], labels == 3)
    np.testing.assert_array_equal(apply_model(result, cube)["unknown"], labels == 3)
    np.testing.assert_array_equal(segment(cube, annotations=marks, new_classes=True)["labels"], labels)


def test_names_are_shared_by_samples_that_lack_some(make_scene):
    cube, labels = make_scene(k=3, noise=0.1)
    names = np.array(["", "wood", "oil", "resin"])
    marks = {"a": names[some_of(labels, [1, 3])], "b": names[some_of(labels, [2])][::-1]}
    results = segment_samples({"a": cube, "b": cube[::-1], "c": cube}, annotations=marks)
    found = results[2]["class_name"].values[results[2]["labels"].values - 1]
    np.testing.assert_array_equal(found, names[labels])


def test_grey_levels_become_names():
    annotations = Annotations.of([[0, 255], [100, np.nan]])
    assert annotations.labels.tolist() == [[0, 2], [1, 0]]
    assert annotations.names == ("100", "255")


@pytest.mark.parametrize(
    ("marks", "options", "message"),
    [
        (np.ones((3, 3)), {}, r"shape \(3, 3\)"),
        (np.zeros((8, 9)), {}, "label no pixel"),
        (np.full((8, 9), 0.5), {}, "whole numbers"),
        (np.arange(72).reshape(8, 9), {}, "at most 64"),
        (np.eye(8, 9), {"mask": 1 - np.eye(8, 9)}, "only where there is no data"),
        (np.eye(8, 9), {"n_classes": 2}, "remove n_classes"),
        (np.eye(8, 9), {"method": "paper"}, "default method"),
        (None, {"new_classes": True}, "give those"),
    ],
)
def test_bad_annotations_are_refused(make_scene, marks, options, message):
    with pytest.raises(InputError, match=message):
        segment(make_scene(shape=(8, 9))[0], annotations=marks, **options)
