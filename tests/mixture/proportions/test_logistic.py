import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from warpmix.mixture.proportions.logistic import Logistic
from warpmix.mixture.proportions.quadtree import Quadtree


def update(model, posterior, previous=None):
    posterior = np.ascontiguousarray(posterior * model.valid, np.float32)
    return model.update(posterior, posterior.sum(axis=(1, 2)), previous)


def run_em(model, densities, n_steps):
    """EM on the proportions alone: the last prior, its labels, and each step's penalised likelihood."""
    prior, joint, history = None, densities, []
    for _ in range(n_steps):
        prior = update(model, joint / joint.sum(axis=0), prior)
        joint = densities * prior.weights + 1e-300
        history.append(np.log(joint.sum(axis=0))[model.valid].sum() - prior.cost)
    return prior, joint.argmax(axis=0), np.array(history)


def densities_of(labels, n_classes, distance, rng):
    observed = distance * np.eye(n_classes)[:, labels] + rng.normal(size=(n_classes, *labels.shape))
    return np.exp(distance * observed)


@pytest.mark.parametrize(
    ("shape", "n_classes", "n_parameters"), [((20, 27), 2, 3), ((32, 32), 4, 9), ((1, 90), 3, 4)]
)
def test_one_leaf_is_the_multinomial_regression_that_bfgs_finds(shape, n_classes, n_parameters):
    rng = np.random.default_rng(0)
    design = np.stack([np.ones(shape), *(np.indices(shape) / max(shape) - 0.5)])
    truth = np.tensordot(rng.normal(0, (0.3, 4, 4), (n_classes, 3)), design, 1)
    posterior = softmax(truth + rng.normal(size=truth.shape), axis=0)
    model, prior = Logistic(rng.random(shape) < 0.9, penalty=0.1, max_depth=0), None

    def misfit(coefficients):
        logits = np.tensordot(coefficients.reshape(-1, 3), design, 1)
        return -(posterior * log_softmax(logits, axis=0))[:, model.valid].sum()

    for _ in range(10):
        prior = update(model, posterior, prior)
    found = -(posterior * np.log(prior.weights))[:, model.valid].sum()
    assert found == pytest.approx(minimize(misfit, np.zeros(3 * n_classes)).fun, abs=0.1)
    assert (prior.leaves, prior.dimension, prior.cost) == (1, n_parameters, 0.1 * n_parameters)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.integers(1, 5),
    st.sampled_from([0.0, 0.5, 2.0, 8.0]),
    st.sampled_from([None, 0, 2]),
    st.sampled_from([0.7, 2.0, 6.0]),
)
def test_the_penalised_likelihood_never_falls(shape, n_classes, penalty, max_depth, distance):
    rng = np.random.default_rng([*shape, n_classes])
    y, x = np.indices(shape)
    labels = ((y + 0.6 * x + 2 * np.sin(x / 4) + 2) // 11).astype(int) % n_classes
    valid = (rng.random(shape) < 0.9) & ((y < 16) | (x < 16)) | (y + x == 0)
    densities = densities_of(labels, n_classes, distance, rng)
    prior, _, history = run_em(Logistic(valid, penalty, max_depth), densities, 12)
    assert np.diff(history).min() > -2e-3
    np.testing.assert_allclose(prior.weights.sum(axis=0), 1, rtol=1e-5)
    assert prior.leaves == len(np.unique(prior.partition[valid]))


def test_the_dimension_counts_slopes_only_where_a_leaf_has_them():
    y, x = np.indices((64, 64))
    labels = np.where(y > 0.4 * x + 20 + 6 * np.sin(x / 8), 0, 1 + (x > 45))
    densities = densities_of(labels, 3, 3, np.random.default_rng(0))
    prior = run_em(Logistic(np.ones((64, 64), bool), 2), densities, 10)[0]
    varies = [
        np.ptp(prior.weights[:, prior.partition == leaf], axis=1).max() > 1e-6 for leaf in range(prior.leaves)
    ]
    assert 0 < sum(varies) < prior.leaves
    assert prior.dimension == 2 * (prior.leaves + 2 * sum(varies))


@pytest.mark.parametrize("angle", [20, 45, 110])
def test_an_oblique_boundary_takes_fewer_leaves_and_errors_than_with_the_quadtree(angle):
    y, x = np.indices((64, 64)) - 30
    labels = (y * np.cos(np.radians(angle)) + x * np.sin(np.radians(angle)) > 0).astype(int)
    densities = densities_of(labels, 2, 2, np.random.default_rng(angle))
    sloped, flat = (
        run_em(model(np.ones((64, 64), bool), 3), densities, 20) for model in (Logistic, Quadtree)
    )
    assert sloped[0].leaves <= flat[0].leaves / 2
    assert (sloped[1] != labels).sum() < (flat[1] != labels).sum()
    assert sloped[2][-1] > flat[2][-1]
