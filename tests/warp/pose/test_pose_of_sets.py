import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warpmix.settings.pose import PoseLimits
from warpmix.warp.pose import sets
from warpmix.warp.pose.decision import MIRRORED, TURNED
from warpmix.warp.pose.sets import find_poses
from warpmix.warp.pose.similarity import describe_pose

ANY = PoseLimits()


def specimens(posed, subject, linears, shape=None):
    rng = np.random.default_rng(0)
    return zip(*(posed.lay(posed.bend(subject, rng), linear, shape) for linear in linears), strict=True)


def assert_alike(posed, found, truths, shape):
    """Up to the template's frame."""
    for pose, truth in zip(found, truths, strict=True):
        assert posed.error(pose @ np.linalg.solve(found[0], truths[0]), truth, shape) < 0.05


@pytest.mark.parametrize(("ndim", "side", "count"), [(2, 64, 10), (3, 28, 4)])
def test_a_set_at_any_pose_half_mirrored(posed, ndim, side, count):
    rng = np.random.default_rng(1)
    subject = posed.subject(side, ndim)
    turns = rng.uniform(-180, 180, count) if ndim == 2 else rng.uniform(-100, 100, (count, 3))
    linears = [posed.linear(turn, rng.uniform(0.6, 1.8), i % 2) for i, turn in enumerate(turns)]
    images, truths = specimens(posed, subject, linears, (round(1.5 * side),) * ndim)
    found = find_poses(iter(images), ANY)
    assert_alike(posed, found, truths, subject.shape)
    assert np.log(describe_pose(found).size).mean() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("members", [4, 48])
def test_the_majority_keeps_its_frame_even_if_it_comes_last(posed, members, monkeypatch):
    monkeypatch.setattr(sets, "MEMBERS", members)
    linears = [posed.linear(90, mirrored=True)] * 4 + [np.eye(2)] * 7 + [posed.linear(180)]
    images, truths = specimens(posed, posed.subject(), linears)
    for pose, truth in zip(find_poses(images, ANY), truths, strict=True):
        assert posed.error(pose, truth, images[0].shape) < 0.04


def test_a_symmetric_subject_is_turned_upright_but_never_mirrored(posed):
    subject = posed.subject() + posed.subject()[:, ::-1]
    images, truths = specimens(posed, subject, [posed.linear(angle) for angle in range(0, 360, 20)])
    assert_alike(posed, find_poses(images, ANY), truths, subject.shape)


def test_an_upright_set_of_a_symmetric_subject_stays_upright(posed):
    subject = posed.subject() + posed.subject()[::-1]
    images, _ = specimens(posed, subject + subject[:, ::-1], [np.eye(2)] * 20)
    found = describe_pose(find_poses(images, ANY))
    assert not found.mirrored.any()
    assert np.abs(found.angle).max() < 10


def test_a_stray_neither_moves_the_frame_nor_is_moved(posed):
    images = [posed.subject()] * 6 + [np.random.default_rng(0).random((72, 72))]
    np.testing.assert_allclose(find_poses(images, ANY), [np.eye(3)] * 7, atol=0.05)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("contrast", [0, 1])
def test_equal_images_get_exactly_the_identity(posed, count, contrast):
    images = [contrast * posed.subject()] * count
    np.testing.assert_array_equal(find_poses(images, ANY, [2, 1]), [np.eye(3)] * count)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.floats(-10, 10), min_size=1, max_size=30), st.sampled_from([TURNED, MIRRORED]))
def test_the_bar_is_where_the_likelihood_ratio_meets_the_odds_of_those_that_clear_it(z, departure):
    bar = departure.bar(np.array(z))
    found = np.sum(np.array(z) > bar)
    odds = departure.chances * (len(z) - found) / (found + departure.expected)
    assert np.exp(bar**2 / (2 * departure.variance)) == pytest.approx(max(odds, 1))


def test_chance_seldom_clears_the_bar():
    draws = np.random.default_rng(0).normal(0, MIRRORED.variance**0.5, (500, 30))
    assert np.mean([z.max() > MIRRORED.bar(z) for z in draws]) < 0.01
