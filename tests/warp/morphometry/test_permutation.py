from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, stats

from warpmix import InputError
from warpmix.warp.morphometry import permutation
from warpmix.warp.morphometry.permutation import Design, permutation_test

DESIGNS = {
    "two groups": Design.of(np.arange(15) < 5, numeric=False),
    "three groups": Design.of(np.arange(15) % 3, numeric=False),
    "a number": Design.of(np.arange(15.0) ** 2, numeric=True),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_under_no_difference_it_is_wrong_one_time_in_twenty(design):
    """On skewed, smooth maps with holes. Of 600 trials, 30 ± 5.3 should err."""
    rng = np.random.default_rng(0)
    errors = []
    for seed in range(600):
        first, second = np.exp(3 * ndimage.uniform_filter1d(rng.normal(size=(2, 15, 40)), 5))
        first[rng.random(first.shape) < 0.1] = np.nan
        found = permutation_test({"first": first, "second": second}, DESIGNS[design], 100, seed)
        errors.append(np.array([found.p["first"].min(), found.p["second"].min(), found.overall_p]) <= 0.05)
    assert_allclose(np.mean(errors, axis=0), 0.05, atol=0.025)


def test_p_is_that_of_the_largest_t_over_every_split():
    values = np.random.default_rng(1).normal(size=(9, 30))
    values[:4, :10] += np.linspace(1, 4, 10)
    splits = [np.isin(range(9), chosen) for chosen in combinations(range(9), 4)]
    t = np.abs([stats.ttest_ind(values[split], values[~split]).statistic for split in splits])
    exact = (t.max(axis=1)[:, None] >= t[0]).mean(axis=0)
    design = Design.of(splits[0], numeric=False)
    assert_allclose(permutation_test({"": values}, design, 20_000, 0).p[""], exact, atol=0.01)
    assert design.least_p() == pytest.approx(exact.min()) == pytest.approx(1 / 126)


def test_pixels_rank_as_their_f_does():
    values = np.random.default_rng(2).normal(size=(15, 50))
    p = permutation_test({"": values}, DESIGNS["three groups"], 500, 0).p[""]
    order = np.argsort(stats.f_oneway(values[::3], values[1::3], values[2::3]).statistic)
    assert (np.diff(p[order]) <= 0).all() and p.min() < p.max()


def test_effects_use_the_values_that_are_known():
    values = np.random.default_rng(3).normal(size=(15, 4))
    values[[0, 7], [1, 2]] = np.nan
    difference = np.nanmean(values[:5], 0) - np.nanmean(values[5:], 0)
    assert_allclose(DESIGNS["two groups"].effect(values), difference, atol=1e-6)
    means = [np.nanmean(values[k::3], 0) for k in range(3)]
    assert_allclose(DESIGNS["three groups"].effect(values), np.ptp(means, axis=0), atol=1e-6)
    slopes = [np.polyfit(np.arange(15)[np.isfinite(v)] ** 2, v[np.isfinite(v)], 1)[0] for v in values.T]
    assert_allclose(DESIGNS["a number"].effect(values), slopes)


def test_blocks_and_threads_change_nothing(monkeypatch):
    values = {"": np.random.default_rng(4).normal(size=(15, 100)), "constant": np.full((15, 3), 0.1)}
    whole = permutation_test(values, DESIGNS["two groups"], 300, 0)
    monkeypatch.setattr(permutation, "PIXELS_AT_ONCE", 7)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert_array_equal(permutation_test(values, DESIGNS["two groups"], 300, 0).p[""], whole.p[""])
    assert_array_equal(whole.p["constant"], 1)


@pytest.mark.parametrize(
    ("values", "numeric", "message"),
    [
        (["a", "a"], False, "nothing to compare"),
        (["a", "b"], False, "one image"),
        ([1, 2], True, "three"),
        (["1", "2", "x"], True, "'x' is not"),
    ],
)
def test_a_design_that_cannot_be_tested_is_refused(values, numeric, message):
    with pytest.raises(InputError, match=message):
        Design.of(values, numeric)
