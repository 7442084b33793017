import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from warpmix.settings.pose import PoseLimits
from warpmix.warp.pose.pairs import find_pose
from warpmix.warp.pose.similarity import describe_pose

ANY = PoseLimits()
seeded = settings(derandomize=True, deadline=None, max_examples=20)


@seeded
@given(
    st.floats(-180, 180),
    st.floats(0.8, 3),
    st.booleans(),
    st.sampled_from([np.positive, np.negative, np.exp]),
)
def test_any_angle_size_and_hand_are_found_in_any_contrast(posed, angle, size, mirrored, contrast):
    fixed = posed.subject()
    moving, truth = posed.lay(fixed, posed.linear(angle, size, mirrored), (200, 230), [9, -12])
    assert posed.error(find_pose(fixed, contrast(moving), ANY), truth, fixed.shape) < 0.01
    assert posed.error(np.linalg.inv(find_pose(contrast(moving), fixed, ANY)), truth, fixed.shape) < 0.01


@pytest.mark.parametrize("mirrored", [False, True])
def test_volumes_with_unequal_spacing(posed, mirrored):
    fixed = posed.subject(36, ndim=3)
    linear = posed.linear([70, -100, 40], 1.2, mirrored)
    spacing = np.array([2.0, 0.8, 1.0])
    moving, truth = posed.lay(fixed, linear / spacing[:, None], (24, 56, 44))
    found = find_pose(fixed, moving, ANY, 1.0, spacing)
    assert posed.error(found, truth, fixed.shape) < 0.02
    assert describe_pose(found, 1.0, spacing) == pytest.approx(
        (1.2, np.linalg.norm([70, 100, 40]), mirrored), rel=0.02
    )


@pytest.mark.parametrize(
    ("size", "shift"), [(1, [30, -20]), (1.4, [15, 10]), (3, [20, -30]), (1 / 3, [5, 9])]
)
def test_textures_without_a_ground(posed, size, shift):
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(400, 400)), 2.5)
    fixed, to_fixed = posed.lay(texture, np.eye(2), (110, 110))
    moving, to_moving = posed.lay(texture, posed.linear(115, size), (110, 110), shift)
    assert posed.error(find_pose(fixed, moving, ANY), to_moving @ np.linalg.inv(to_fixed), fixed.shape) < 0.02


def test_a_crop_of_a_volume():
    whole = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(48, 48, 48)), 2)
    found = find_pose(whole[2:26, 20:44, 8:32], whole, ANY)
    np.testing.assert_allclose(found @ [12, 12, 12, 1], [14, 32, 20, 1], atol=0.5)


def test_missing_pixels_are_no_edges(posed):
    fixed = 100 + posed.subject()
    moving, truth = posed.lay(fixed, posed.linear(140), (110, 110), fill=np.nan)
    moving[40:52] = np.nan
    fixed[:, :20] = np.inf
    assert posed.error(find_pose(fixed, moving, ANY), truth, fixed.shape) < 0.02


@pytest.mark.parametrize("symmetry", ["mirror", "half turn", "disc"])
def test_a_symmetric_subject_is_left_as_it_lies(posed, symmetry):
    subject = posed.subject()
    disc = 1.0 * (subject > 0.5)
    subject = {
        "mirror": subject + subject[:, ::-1],
        "half turn": subject + subject[::-1, ::-1],
        "disc": disc,
    }[symmetry]
    rng = np.random.default_rng(0)
    found = describe_pose(
        [find_pose(posed.bend(subject, rng), posed.bend(subject, rng), ANY) for _ in range(15)]
    )
    assert not found.mirrored.any()
    assert np.abs(found.angle).max() < 45


@pytest.mark.parametrize("shape", [(40, 40), (9, 700), (4, 20, 20)])
def test_equal_flat_and_unrelated_images_get_exactly_the_identity(shape):
    first, second = np.random.default_rng(0).random((2, *shape))
    for fixed, moving in ((first, first), (first, second), (first, np.ones(shape)), (np.nan * first, second)):
        np.testing.assert_array_equal(find_pose(fixed, moving, ANY), np.eye(len(shape) + 1))


@seeded
@given(st.floats(0, 180), st.floats(1, 2), st.booleans())
def test_limits_hold(posed, max_angle, max_scale, mirror):
    fixed = posed.subject()
    moving, truth = posed.lay(fixed, posed.linear(70, 1.5, mirrored=True), (120, 120))
    pose = find_pose(fixed, moving, PoseLimits(max_angle=max_angle, max_scale=max_scale, mirror=mirror))
    found = describe_pose(pose)
    assert abs(found.angle) <= max_angle + 1e-3
    assert 1 / max_scale - 1e-6 <= found.size <= max_scale + 1e-6
    assert found.mirrored <= mirror
    if mirror and max_angle > 70 and max_scale > 1.5:
        assert posed.error(pose, truth, fixed.shape) < 0.01


def test_without_a_search_the_middles_meet():
    pose = find_pose(np.eye(11), np.eye(21), PoseLimits(search=False), 2.0, 0.5)
    np.testing.assert_allclose(pose @ [[5, 6], [5, 5], [1, 1]], [[10, 14], [10, 10], [1, 1]])


def test_angles_are_anticlockwise_as_shown_and_follow_the_mirror(posed):
    image = posed.subject()
    found = describe_pose([find_pose(image, np.rot90(other), ANY) for other in (image, image[:, ::-1])])
    np.testing.assert_allclose(found.angle, 90, atol=0.5)
    assert found.mirrored.tolist() == [False, True]


def test_a_scale_bar_that_stays_in_place_is_not_the_subject(posed):
    subject = posed.subject()
    fixed, to_fixed = posed.lay(subject, np.eye(2), (160, 160), [-30, 20])
    moving, to_moving = posed.lay(subject, posed.linear(100, 1.3), (160, 160), [-20, -25])
    fixed[150:153, 10:50] = moving[150:153, 10:50] = 10
    assert posed.error(find_pose(fixed, moving, ANY) @ to_fixed, to_moving, subject.shape) < 0.02


def test_fine_detail_tells_the_hand_of_one_nearly_symmetric_specimen(posed):
    subject = posed.subject(200) + posed.subject(200)[:, ::-1]
    fixed = subject + 0.65 * np.random.default_rng(0).normal(size=subject.shape) * (subject > 1)
    moving, truth = posed.lay(fixed, posed.linear(20, mirrored=True))
    assert posed.error(find_pose(fixed, moving, ANY), truth, fixed.shape) < 0.01
