import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_clusterer
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from warpmix import InputError, WarpKMeans, read_images, register
from warpmix.io.results import open_result, write_result
from warpmix.settings.images import ImageSettings
from warpmix.warp.learning import clustering
from warpmix.warp.learning.centres import Centres

METHODS = ["default", "paper"]
KINDS = np.repeat([0, 1], [9, 6])


def rings_and_crosses(side=24):
    """Two shapes, whose shifts matter more to their pixels than their kind does."""
    shifts = np.random.default_rng(0).uniform(-0.1, 0.1, (2, len(KINDS), 1, 1))
    y, x = np.indices((side, side))[:, None] / side - 0.5 - shifts
    ring, cross = np.hypot(y, x) - 0.2, np.minimum(abs(y), abs(x)) + np.maximum(np.hypot(y, x) - 0.22, 0)
    return np.exp(-((np.where(KINDS[:, None, None], cross, ring) / 0.05) ** 2))


@pytest.mark.parametrize("method", METHODS)
def test_shapes_are_found_despite_their_shifts_and_centres_are_sharp(method):
    images = rings_and_crosses()
    fit = WarpKMeans(2, method=method).fit(images)
    np.testing.assert_array_equal(fit.labels_, KINDS)
    np.testing.assert_array_equal(fit.predict(images), KINDS)
    assert fit.cluster_centers_[0].std() > 1.25 * images[KINDS == 0].mean(axis=0).std()
    assert fit.score(images) == pytest.approx(-fit.inertia_)


@pytest.mark.parametrize("method", METHODS)
def test_the_rounds_mend_a_poor_start(method, monkeypatch):
    monkeypatch.setattr(clustering, "_first_clusters", lambda *_: KINDS ^ (np.arange(len(KINDS)) % 5 == 0))
    np.testing.assert_array_equal(WarpKMeans(2, method=method).fit_predict(rings_and_crosses()), KINDS)


def test_digits_are_grouped_better_than_by_plain_k_means():
    digits = read_images("example:digits")[1000:2500:25]
    plain = KMeans(3, n_init=10, random_state=0).fit_predict(digits.values.reshape(len(digits), -1))
    ours, theirs = (
        adjusted_rand_score(digits["label"], found) for found in (WarpKMeans(3).fit_predict(digits), plain)
    )
    assert ours > max(0.7, theirs)


def test_the_papers_distance_is_the_criterion_of_the_image_warped_onto_the_centre():
    images = rings_and_crosses()[:2].astype(np.float32)
    centres = Centres(
        ImageSettings.parse({"method": "paper"}).matching, (images.min(), images.max()), images[:1]
    )
    expected = register(fixed=images[0], moving=images[1], method="paper").criterion
    assert centres.distances(images)[:, 0] == pytest.approx([0, expected], rel=0.02, abs=1e-4)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 6), st.integers(0, 6), st.integers(0, 999))
def test_no_cluster_is_left_empty_and_no_more_images_move_than_must(n_clusters, spare, seed):
    distances = np.random.default_rng(seed).integers(3, size=(n_clusters + spare, n_clusters))
    clusters, nearest = clustering.assign(distances), distances.argmin(axis=1)
    assert set(clusters) == set(range(n_clusters))
    assert np.sum(clusters != nearest) == n_clusters - len(set(nearest))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_clusters", [1, 3, 4])
@pytest.mark.parametrize("contrast", [0, 1])
def test_identical_images_fill_every_cluster(method, n_clusters, contrast):
    images = 5 + contrast * rings_and_crosses()[[0] * 4]
    fit = WarpKMeans(n_clusters, method=method, template={"denoising": "none"}).fit(images)
    assert set(fit.labels_) == set(range(n_clusters))
    np.testing.assert_allclose(fit.cluster_centers_, images[:n_clusters], atol=0.02)


@pytest.mark.parametrize("n_clusters", [16, 0, 2.5])
def test_impossible_numbers_of_clusters_are_refused(n_clusters):
    with pytest.raises(InputError, match="n_clusters"):
        WarpKMeans(n_clusters).fit(rings_and_crosses())


def test_large_colour_images_with_gaps_get_centres_of_their_own_size_and_units():
    images = 1000 + rings_and_crosses(90)[..., None] * [200, 100, 0]
    images[0, :9] = images[:, -3:] = np.nan
    fit = WarpKMeans(2).fit(images)
    np.testing.assert_array_equal(fit.labels_, KINDS)
    assert fit.cluster_centers_.shape == (2, 90, 90, 3)
    np.testing.assert_allclose(np.nanmax(fit.cluster_centers_, axis=(0, 1, 2)), [1200, 1100, 1000], atol=15)


def test_images_outside_the_sample_are_assigned_too(monkeypatch):
    monkeypatch.setattr(clustering, "SAMPLE", 8)
    monkeypatch.setattr(clustering, "SAMPLE_PER_CLUSTER", 1)
    np.testing.assert_array_equal(WarpKMeans(2).fit_predict(rings_and_crosses()), KINDS)


def test_the_stage_keeps_the_images_numbers_on_any_number_of_threads(tmp_path, monkeypatch):
    images, default = read_images("example:digits")[1000:1008], ImageSettings()
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    write_result(clustering.cluster_images(images, 2, default), tmp_path / "c.nc")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    stored = open_result(tmp_path / "c.nc")
    assert list(stored["image"].values) == list(range(1000, 1008))
    assert stored.equals(WarpKMeans(2).fit(images).result_)


def test_scikit_learns_conventions():
    images, estimator = rings_and_crosses(), WarpKMeans(2, pose={"search": False}, template={"rounds": 1})
    assert is_clusterer(estimator)
    assert clone(estimator).get_params() == estimator.get_params()
    with pytest.raises(NotFittedError):
        estimator.predict(images)
    assert cross_val_score(make_pipeline(estimator, LogisticRegression()), images, KINDS, cv=2).min() == 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator.fit(images))).predict(images), KINDS)
