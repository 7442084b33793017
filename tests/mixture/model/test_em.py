"""The EM loop, and the estimator around it."""

import pickle
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture

from warpmix import InputError, SpatialMixture
from warpmix.mixture.describe.agreement import adjusted_rand_index
from warpmix.mixture.model.em import Start
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.model.gaussians import Gaussians
from warpmix.mixture.select.sweep import model_for
from warpmix.settings.cubes import StructureName, Sweep

LABELS = np.add(*np.indices((21, 26))) // 16
MEANS = np.array([[0, 0, 0], [3, 1, 0], [0, 3, 2.0]])


def features(seed=0):
    rng = np.random.default_rng(seed)
    mixing = np.eye(3) + 0.3 * rng.normal(size=(3, 3, 3))
    return MEANS[LABELS] + np.einsum("yxij,yxj->yxi", mixing[LABELS], rng.normal(size=(*LABELS.shape, 3)))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.integers(0, 99), st.integers(1, 9), st.integers(1, 7), st.sampled_from([(1, 5), (16, 12), (83, 81)])
)
def test_the_e_step_equals_a_naive_one(seed, k, d, shape):
    rng = np.random.default_rng(seed)
    values = 1e3 + rng.normal(size=(*shape, d))
    values[0, 1] = np.nan
    bases = np.linalg.qr(rng.normal(size=(k, d, d)))[0]
    gaussians = Gaussians(1e3 + rng.normal(size=(k, d)), rng.uniform(0.3, 3, (k, d)), bases)
    weights = softmax(rng.normal(size=(k, *shape)), axis=0).astype(np.float32)
    pixels = Pixels(values)
    posterior, moments, log_likelihood = pixels.expect(gaussians, weights)

    x, laws = values[pixels.valid], map(multivariate_normal, gaussians.means, gaussians.covariances)
    joint = np.log(weights[:, pixels.valid]) + [law.logpdf(x) for law in laws]
    expected = softmax(joint, axis=0)
    assert log_likelihood == pytest.approx(logsumexp(joint, axis=0).sum(), rel=1e-5)
    np.testing.assert_allclose(posterior[:, pixels.valid], expected, atol=1e-4)
    assert not posterior[:, 0, 1].any()
    scatters = np.einsum("kn,ni,nj->kij", expected, x - 1e3, x - 1e3)
    np.testing.assert_allclose(moments.scatters_about(np.full((k, d), 1e3)), scatters, rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize("proportions", ["constant", "quadtree", "logistic"])
@pytest.mark.parametrize("structure", get_args(StructureName))
def test_the_penalised_likelihood_never_falls(structure, proportions):
    values = features()
    values[3:9, 5:8] = np.nan
    pixels = Pixels(values)
    model = model_for(pixels, structure, 1.0, Sweep(proportions=proportions))
    posterior = softmax(np.random.default_rng(0).normal(size=(3, *LABELS.shape)) + values.T.swapaxes(1, 2), 0)
    posterior = np.nan_to_num(posterior).astype(np.float32, order="C")
    fit, history = Start(posterior, pixels.moments(posterior)), []
    for _ in range(20):
        fit = model.fit(fit, max_iter=1, tol=1e-4)
        history.append(fit.penalised)
    assert np.diff(history).min() > -2e-3
    assert history[-1] > history[0] + 1


@pytest.mark.parametrize(
    ("structure", "kind"), [("VVV", "full"), ("EEE", "tied"), ("VVI", "diag"), ("VII", "spherical")]
)
def test_constant_proportions_agree_with_scikit_learn(structure, kind):
    values = features()
    ours = SpatialMixture(3, structure=structure, proportions="constant", init=LABELS, tol=0, max_iter=500)
    theirs = GaussianMixture(
        3, covariance_type=kind, means_init=MEANS, tol=1e-11, max_iter=999, random_state=0
    )
    table = values.reshape(-1, 3)
    ours.fit(values), theirs.fit(table)
    assert ours.log_likelihood_ == pytest.approx(len(table) * theirs.score(table), abs=1e-2)
    np.testing.assert_allclose(ours.means_, theirs.means_, atol=1e-3)
    np.testing.assert_allclose(ours.posterior_.reshape(-1, 3), theirs.predict_proba(table), atol=2e-3)
    bic = -2 * ours.log_likelihood_ + ours.dimension_ * np.log(len(table))
    assert bic == pytest.approx(theirs.bic(table), abs=0.1)


@pytest.mark.parametrize("proportions", ["quadtree", "logistic", "neighbours"])
def test_spatial_proportions_halve_the_errors(proportions):
    plain, spatial = (
        adjusted_rand_index(SpatialMixture(3, proportions=name).fit_predict(features()) + 1, LABELS + 1)
        for name in ("constant", proportions)
    )
    assert 1 - spatial < (1 - plain) / 2


def test_known_means_keep_their_order_and_cost_nothing():
    fit = SpatialMixture(
        3, structure="EEE", known={"means": MEANS[::-1], "volume": 1.0}, proportions="constant"
    )
    fit.fit(features())
    np.testing.assert_array_equal(fit.means_, MEANS[::-1])
    np.testing.assert_allclose(np.linalg.det(fit.covariances_), 1)
    assert np.mean(fit.labels_ == 2 - LABELS) > 0.8
    assert fit.dimension_ == 2 + 2 + 3


def test_common_means_tell_classes_by_their_spread():
    noisy = LABELS == 1
    values = np.random.default_rng(0).normal(size=(*LABELS.shape, 3)) * (1 + 3 * noisy[..., None])
    fit = SpatialMixture(2, structure="VII", common_means=True).fit(values)
    np.testing.assert_array_equal(*fit.means_)
    assert adjusted_rand_index(fit.labels_ + 1, noisy + 1) > 0.9


def test_the_estimator_follows_scikit_learn():
    estimator = SpatialMixture(3, structure="EEE", proportions="quadtree", max_depth=2)
    with pytest.raises(NotFittedError):
        estimator.predict(features())
    assert clone(estimator).get_params() == estimator.get_params()
    fitted, other = pickle.loads(pickle.dumps(estimator.fit(features()))), features()
    other[0, 0] = np.nan
    labels = fitted.predict(other)
    assert fitted.n_leaves_ <= 16
    assert labels[0, 0] == -1
    assert np.mean(labels == fitted.labels_) > 0.98
    np.testing.assert_allclose(fitted.predict_proba(other)[1:].sum(2), 1, atol=1e-5)
    assert fitted.score(features()) > fitted.score(features() + 2)


@pytest.mark.parametrize(
    ("options", "values", "message"),
    [
        ({}, np.zeros(5), "shape"),
        ({}, np.full((4, 4, 2), np.nan), "no pixel"),
        ({"n_classes": 20}, features()[:4, :4], "lower n_classes"),
        ({"n_classes": 0}, features(), "n_classes"),
        ({"structure": "VVX"}, features(), "VVX"),
        ({"proportions": "potts"}, features(), "neighbours"),
        ({"init": [0, 1]}, features(), "init"),
        ({"known": {"mean": MEANS}}, features(), "means"),
        ({"known": {"means": [1, 2]}}, features(), "shape"),
        ({"known": {"volume": -1}}, features(), "positive"),
        ({"known": {"shape": [1, 2, 3]}}, features(), "product 1"),
        ({"known": {"basis": np.ones((3, 3))}}, features(), "orthogonal"),
    ],
)
def test_bad_input_is_refused(options, values, message):
    with pytest.raises(InputError, match=message):
        SpatialMixture(**options).fit(values)
