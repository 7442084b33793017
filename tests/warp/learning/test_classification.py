import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from warpmix import InputError, WarpClassifier, read_images
from warpmix.io.results import open_result, write_result
from warpmix.settings.classification import Classification, Recipe
from warpmix.settings.images import ImageSettings
from warpmix.warp.learning.default_classifier import train_blend
from warpmix.warp.learning.evaluation import classify_split, label_images
from warpmix.warp.learning.published_classifiers import PUBLISHED
from warpmix.warp.learning.scores import confused_images, summarise_splits
from warpmix.warp.learning.splits import draw_split

METHODS = ["default", "paper"]
RULES = (*PUBLISHED, "warpmix")
DEFAULT = ImageSettings()


@pytest.fixture(scope="module")
def digits():
    return read_images("example:digits")


@pytest.fixture(scope="module")
def few(digits):
    """Six each of 0 and 1."""
    some = digits[np.r_[:6, 500:506]]
    return some.values, some["label"].values


def split_of(images, train_per_class, test_per_class):
    counts = Classification(train_per_class=train_per_class, test_per_class=test_per_class)
    parts = draw_split(images["label"].values, 0, counts, 0)
    return [(images.values[part], images["label"].values[part]) for part in parts]


def labelled(values, labels):
    dims = ("image", "y", "x", "channel")[: values.ndim]
    return xr.DataArray(values, {"image": range(len(values)), "label": ("image", list(labels))}, dims)


def test_table_1_warping_beats_the_naive_rule_and_the_default_beats_them_all(digits):
    counts = Classification(methods=RULES, train_per_class=20, test_per_class=30)
    error = summarise_splits([classify_split(digits, 0, counts, DEFAULT)])["error"].to_series()
    assert max(error["warping"], error["warping_clustered"], error["svm"]) < min(error["naive"], 0.2)
    assert error["warpmix"] < 0.05


def test_the_naive_rule_is_scikit_learns_nearest_centroid(digits):
    (train, labels), (test, _) = split_of(digits, 5, 20)
    found = PUBLISHED["naive"](train[:, None], labels.astype(int), 0).scores(test[:, None]).argmax(axis=1)
    with np.errstate(all="ignore"), pytest.warns(UserWarning, match="zero standard deviation"):
        peer = NearestCentroid().fit(train.reshape(-1, 784), labels.astype(int))
    np.testing.assert_array_equal(found, peer.predict(test.reshape(-1, 784)))


def test_faces_are_recognised_at_least_as_well_as_by_an_svm():
    (train, labels), (test, truth) = split_of(read_images("example:faces"), 2, 8)
    peer = SVC(C=10).fit(train.reshape(len(train), -1), labels).score(test.reshape(len(test), -1), truth)
    assert WarpClassifier().fit(train, labels).score(test, truth) >= peer


def test_warping_removes_a_third_of_the_errors(digits):
    (train, labels), (test, truth) = split_of(digits, 3, 40)
    errors = [
        np.mean(
            train_blend(train[:, None], labels.astype(int), 0, recipe=recipe).scores(test[:, None]).argmax(1)
            != truth.astype(int)
        )
        for recipe in (Recipe(), Recipe(views=("as_given",), copies=0, close_call=0))
    ]
    assert errors[0] < 2 / 3 * errors[1]


@pytest.mark.parametrize("cue", ["position", "brightness", "colour", "texture"])
def test_what_warping_would_remove_can_still_be_the_class(cue):
    rng, classes = np.random.default_rng(0), np.arange(60) % 2
    y, x = np.indices((24, 24))
    images = []
    for c in classes:
        disc = np.hypot(y - rng.normal(12, 0.7), x - rng.normal(9 + 6 * c * (cue == "position"), 0.7)) < 6
        stripes = np.sin((x if c else y) * 1.5 + rng.uniform(0, 7)) * 0.3 * (cue == "texture")
        tint = [1, 1, 1 - 0.4 * c * (cue == "colour")]
        images.append((disc * (1 + 0.4 * c * (cue == "brightness") + stripes))[..., None] * tint)
    images = images + rng.normal(0, 0.1, np.shape(images))
    assert WarpClassifier().fit(images[:12], classes[:12]).score(images[12:], classes[12:]) >= 0.95


@pytest.mark.parametrize("method", METHODS)
def test_predictions_do_not_depend_on_the_intensity_unit(digits, method):
    (train, labels), (test, _) = split_of(digits[1000:2500], 4, 15)
    first, *others = (
        WarpClassifier(method=method).fit(gain * train + offset, labels).predict(gain * test + offset)
        for gain, offset in ((1, 0), (1e-9, 0), (257, 1e5))
    )
    assert np.mean(first == others) > 0.97


def test_threads_do_not_change_the_probabilities(digits, monkeypatch):
    (train, labels), (test, _) = split_of(digits, 2, 10)
    results = []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(WarpClassifier().fit(train, labels).predict_proba(test))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("shape", [(8, 8), (9, 700), (150, 130, 3), (16, 16, 4), (16, 16, 1)])
def test_every_method_copes_with_odd_shapes_gaps_and_tiny_classes(shape, tmp_path):
    rng, labels = np.random.default_rng(0), ["=a", "=a", "=a", "1", "1", "<b>é</b>", ""]
    patterns = {label: rng.random(shape) for label in labels}
    values = np.array([patterns[label] + rng.normal(0, 0.01, shape) for label in labels], np.float32)
    values[0, :2, :3] = values[:, -1] = np.nan
    for split in range(3):
        part = classify_split(labelled(values, labels), split, Classification(), DEFAULT)
        write_result(part, tmp_path / f"{split}.nc")
    result = summarise_splits([open_result(tmp_path / f"{split}.nc") for split in range(3)])
    assert list(result["method"].values) == list(RULES)
    assert (result["confusion"].sum(["true", "predicted_as"]) == 5).all()
    assert (result["error"].drop_sel(method="svm") == 0).all()
    assert "never tested: 1 of 3" in result.attrs["notes"]


@pytest.mark.parametrize("method", METHODS)
def test_constant_images_are_no_error(method):
    images = np.repeat([0.0, 1.0], 2)[:, None, None] * np.ones((12, 12))
    assert list(WarpClassifier(method=method).fit(images, list("aabb")).predict(images)) == list("aabb")
    assert len(set(WarpClassifier(method=method).fit(0 * images, list("aabb")).predict(0 * images))) == 1


def test_slow_rules_are_left_out_of_a_large_comparison_unless_named(digits):
    result = classify_split(
        digits[::8], 0, Classification(n_splits=2, train_per_class=1, test_per_class=1), DEFAULT
    )
    assert list(result["method"].values) == ["naive", "svm", "warpmix"]
    assert "classification.methods" in result.attrs["notes"]


def test_the_stage_labels_images_as_the_estimator_does(digits, few):
    images, labels = few
    others = digits[np.r_[50:55, 550:555]]
    result = label_images(labelled(np.r_[images, images[:1]], [*labels, ""]), others, ImageSettings(seed=3))
    probabilities = WarpClassifier(random_state=3).fit(images, labels).predict_proba(others)
    np.testing.assert_array_equal(result["predicted"], others["label"])
    np.testing.assert_array_equal(result["confidence"], probabilities.max(axis=1))
    np.testing.assert_array_equal(result["file"], others["file"])


@pytest.mark.parametrize("names", [[7, -1], ["b", "a"], [True, False], [1.0, 2.0], pd.Categorical(["x", ""])])
def test_labels_come_back_as_given(few, names):
    labels = pd.Series(names).repeat(6)
    classifier = WarpClassifier().fit(few[0], labels)
    assert list(classifier.predict(few[0])) == list(labels)
    assert list(classifier.classes_) == sorted(names)


@pytest.mark.parametrize("method", METHODS)
def test_scikit_learns_conventions(few, method):
    images, labels = few
    classifier = WarpClassifier(method=method, random_state=np.random.RandomState(0))
    assert is_classifier(classifier)
    assert clone(classifier).set_params(random_state=4).get_params() == classifier.get_params() | {
        "random_state": 4
    }
    assert hasattr(classifier, "predict_proba") == (method == "default")
    with pytest.raises(NotFittedError):
        classifier.predict(images)
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows.reshape(-1, 28, 28)), classifier)
    assert cross_val_score(pipeline, images.reshape(-1, 784), labels, cv=2).mean() > 0.8
    before = images.copy()
    assert pickle.loads(pickle.dumps(classifier.fit(images, labels))).score(images, labels) == 1
    np.testing.assert_array_equal(images, before)


def test_a_grid_search_runs(few):
    assert GridSearchCV(WarpClassifier(), {"method": METHODS}, cv=2).fit(*few).best_score_ == 1


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0] * 12, "same label"),
        ([0, 1], "one for each"),
        ([0.5, 2.5] * 6, "continuous"),
        ([0, 1, np.nan] * 4, "missing"),
        (["a", None] * 6, "missing"),
    ],
)
def test_bad_labels_are_refused(few, labels, cause):
    with pytest.raises(InputError, match=cause):
        WarpClassifier().fit(few[0], labels)


def test_other_sizes_and_methods_are_refused(few):
    with pytest.raises(InputError, match=r"\(28, 28\), not \(20, 28\)"):
        WarpClassifier().fit(*few).predict(few[0][:, :20])
    with pytest.raises(InputError, match="one size"):
        label_images(labelled(*few), labelled(*few)[:, :20], DEFAULT)
    with pytest.raises(InputError, match="'default' or 'paper'"):
        WarpClassifier(method="best").fit(*few)


def test_confidences_are_calibrated_and_few_real_digits_are_unknown(digits):
    (train, labels), (test, truth) = split_of(digits, 4, 60)
    classifier = WarpClassifier().fit(train, labels)
    known = ~classifier.is_unknown(test)
    probabilities = classifier.predict_proba(test[known])
    is_right = classifier.classes_[probabilities.argmax(axis=1)] == truth[known]
    assert known.mean() > 0.98
    assert probabilities.max(axis=1).mean() == pytest.approx(is_right.mean(), abs=0.035)


def test_noise_and_blanks_get_no_class(few):
    junk = np.random.default_rng(0).uniform(0, 255, (4, 28, 28)) * np.reshape([1, 1, 1, 0], (4, 1, 1))
    result = label_images(labelled(*few), labelled(np.r_[junk, few[0][:1]], [""] * 5), DEFAULT)
    assert list(result["predicted"].values) == ["", "", "", "", "0"]
    assert np.isnan(result["confidence"][:4]).all()
    assert "4 of 5" in result.attrs["notes"]
    np.testing.assert_allclose(WarpClassifier().fit(*few).predict_proba(junk), 0.5, atol=1e-3)


def test_the_confused_images_are_named_with_their_commonest_mistake():
    coords = {"method": ["naive", "svm"], "image": [4, 5, 6], "label": ("image", list("abc"))}
    coords["file"] = ("image", ["a.png", "b.png", "c.png"])
    answers = [["bb ", "ab "], ["c a", "a a"], ["c c", "a c"]]
    splits = [[[answer.strip() for answer in row] for row in split] for split in answers]
    parts = [xr.Dataset({"predicted": (("method", "image"), split)}, coords) for split in splits]
    assert confused_images(summarise_splits(parts)).values.tolist() == [
        ["svm", 6, "c.png", "c", "a", 1, 2],
        ["naive", 4, "a.png", "a", "c", 3, 3],
        ["naive", 6, "c.png", "c", "a", 1, 2],
    ]
