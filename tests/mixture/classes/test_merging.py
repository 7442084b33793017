"""The clusters' sums and their tree, against a walk over the pixels."""

import numpy as np
import pytest

from warpmix.mixture.classes.clusters import summarise
from warpmix.mixture.classes.hierarchy import nest
from warpmix.mixture.classes.merging import merge_tree
from warpmix.mixture.model.kmeans import renumbered
from warpmix.mixture.smoothing import diffuse, neighbours_mean
from warpmix.settings.tuning import TUNED


def random_map(seed, n=6):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(99) % (n + 1) - 1).reshape(9, 11)
    features = (rng.normal(size=(n + 1, 3))[labels] + rng.normal(size=(9, 11, 3))).astype(np.float32)
    features[labels < 0] = np.nan
    return features, neighbours_mean(features, labels >= 0), rng.random(labels.shape), labels


@pytest.mark.parametrize("seed", range(3))
def test_the_sums_of_unions_equal_a_walk_over_the_pixels(seed):
    features, around, ramps, labels = random_map(seed)
    groups = np.random.default_rng(seed).permutation([0, 0, 1, 1, 1, 2])
    unions = summarise(features, around, ramps, labels).pooled(groups)
    places = np.argwhere(labels >= 0)
    own = groups[labels[labels >= 0]]
    values = features[labels >= 0]
    offsets = np.abs(places[:, None] - places)
    touches = offsets.max(2) == 1
    nearby = touches @ values / touches.sum(1)[:, None]
    for k in range(3):
        both = np.cov(values[own == k].T, nearby[own == k].T, bias=True) * np.sum(own == k)
        np.testing.assert_allclose(unions.surroundings[k], nearby[own == k].mean(0), atol=1e-5)
        np.testing.assert_allclose(unions.scatters[k], both[:3, :3], atol=1e-3)
        np.testing.assert_allclose(unions.gradual[k], both[:3, 3:], atol=1e-3)
    members = np.eye(3)[own]
    np.testing.assert_array_equal(unions.borders, members.T @ (offsets.sum(2) == 1) @ members)


@pytest.mark.parametrize("seed", range(3))
def test_each_merge_is_the_first_of_a_tree_that_starts_there(seed, monkeypatch):
    monkeypatch.setattr(TUNED, "least_gap", 0)  # The gap is judged by the classes that a tree starts from.
    clusters = summarise(*random_map(seed))
    tree = merge_tree(clusters)
    for level in range(1, 6):
        restarted = merge_tree(clusters.pooled(renumbered(tree.groups[level])))
        assert restarted.worth[-1] == pytest.approx(tree.worth[level])


@pytest.mark.parametrize("seed", range(3))
def test_levels_are_nested_around_any_partition(seed):
    groups = np.random.default_rng(seed).permutation([0, 0, 1, 1, 1, 2])
    classes = nest(summarise(*random_map(seed)), groups, most=6).classes
    np.testing.assert_array_equal(classes[2][:, None] == classes[2], groups[:, None] == groups)
    for k in range(1, 6):
        moved = classes[k] != classes[k - 1]
        assert set(classes[k][moved]) == {k}
        assert len(set(classes[k - 1][moved])) == 1


def test_diffusion_keeps_the_mean_and_an_edge_and_crosses_no_hole():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20, 21, 2)) + 30 * (np.arange(20) > 9)[:, None, None]
    valid = np.tile(np.arange(21) != 10, (20, 1))
    smooth = diffuse(values, valid)
    np.testing.assert_allclose(smooth[:, :10].mean((0, 1)), values[:, :10].mean((0, 1)), atol=1e-4)
    assert smooth[:10, :10].std() < 0.5
    assert np.mean(smooth[10, :10] - smooth[9, :10]) > 29
