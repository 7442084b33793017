from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax, xlogy

from warpmix._jit import elementary
from warpmix.mixture.proportions.neighbours import Neighbours
from warpmix.mixture.proportions.quadtree import Quadtree

RING = np.array([[[1, 1, 1], [1, 0, 1], [1, 1, 1]]])


def random_posterior(seed, shape, k, holes=0.2):
    rng = np.random.default_rng(seed)
    valid = rng.random(shape) >= holes
    valid.flat[0] = True
    fields = ndimage.uniform_filter(rng.normal(size=(k, *shape)), (1, 3, 3)) + rng.normal(0, 0.3, (k, *shape))
    return (softmax(8 * fields, axis=0) * valid).astype(np.float32), valid


def cost_of_every_partition(posterior, side, depth, leaf_cost):
    counts = posterior.sum((1, 2), dtype=float)
    if not counts.any():
        return [0.0]
    whole = leaf_cost - xlogy(counts, counts / counts.sum()).sum()
    if side == 1 or depth == 0:
        return [whole]
    halves = (np.s_[: side // 2], np.s_[side // 2 :])
    quarters = [posterior[:, rows, columns] for rows, columns in product(halves, halves)]
    choices = [cost_of_every_partition(quarter, side // 2, depth - 1, leaf_cost) for quarter in quarters]
    return [whole, *map(sum, product(*choices))]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.integers(0, 1000),
    st.tuples(st.integers(1, 7), st.integers(1, 8)),
    st.integers(1, 4),
    st.sampled_from([0.05, 0.3, 1.0, 2.0]),
    st.sampled_from([None, 0, 1, 2]),
)
def test_the_quadtree_equals_brute_force(seed, shape, k, penalty, max_depth):
    posterior, valid = random_posterior(seed, shape, k)
    prior = Quadtree(valid, penalty, max_depth).update(posterior, posterior.sum((1, 2)), None)
    side = 2 ** int(np.ceil(np.log2(max(shape))))
    costs = cost_of_every_partition(posterior, side, 9 if max_depth is None else max_depth, penalty * (k - 1))
    assert prior.cost - xlogy(posterior, prior.weights).sum() == pytest.approx(min(costs), abs=1e-3)
    assert prior.leaves == len(np.unique(prior.partition[valid]))
    assert prior.dimension == prior.leaves * (k - 1)


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (7, 32), (6, 45)])
def test_the_neighbour_prior_is_a_softmax_of_votes(shape):
    posterior, valid = random_posterior(0, shape, 3)
    prior = Neighbours(valid, penalty=0.8).update(posterior, posterior.sum((1, 2)), None)
    votes = ndimage.convolve(posterior, RING, mode="constant")
    np.testing.assert_allclose(prior.weights, softmax(0.8 * votes, axis=0) * valid, atol=1e-5)
    assert prior.cost == pytest.approx(0.8 / 12 * ((valid - posterior) * votes).sum(), rel=1e-4)
    assert prior.parameters.strength == 0.8


def test_the_estimated_strength_maximises_the_pseudo_likelihood():
    posterior, valid = random_posterior(1, (30, 30), 3)
    votes, prior = ndimage.convolve(posterior, RING, mode="constant").astype(float), None
    for _ in range(60):
        prior = Neighbours(valid).update(posterior, posterior.sum((1, 2)), prior)

    def misfit(v):
        return -(
            posterior * log_softmax(np.array([0, v[1], v[2]])[:, None, None] + v[0] * votes, axis=0)
        ).sum()

    assert prior.parameters.strength == pytest.approx(minimize(misfit, np.zeros(3)).x[0], abs=1e-3)


@settings(derandomize=True, deadline=None)
@given(st.floats(-49, 49, width=32))
def test_the_vectorising_exp_and_log_have_single_precision(x):
    assert elementary.exp(np.float32(x)) == pytest.approx(np.exp(x), rel=3e-6)
    assert elementary.log(np.float32(np.exp(x))) == pytest.approx(x, rel=3e-7, abs=3e-7)
