"""Flat pictures of images and volumes, against plain slicing."""

import numpy as np

from warpmix.plots.views import View


def test_a_volume_is_shown_as_its_middle_planes_with_the_head_up():
    volume = np.random.default_rng(0).random((9, 11, 13), np.float32)
    sheet = View(volume.shape, np.ones(3), 100).picture(volume)
    np.testing.assert_allclose(sheet[:9, :13], volume[::-1, 5], atol=1e-5)
    np.testing.assert_allclose(sheet[:9, -11:], volume[::-1, :, 6], atol=1e-5)
    np.testing.assert_allclose(sheet[-11:, :13], volume[4], atol=1e-5)
    assert np.isnan(sheet[9:, 13:]).all()


def test_pixels_become_square_and_few():
    rows, columns = np.indices((50, 1000), np.float32)
    view = View(rows.shape, np.array([10.0, 1.0]), 100)
    picture = view.picture(columns)
    assert picture.shape == (50, 100)
    np.testing.assert_allclose(picture[0, 2:-2], 10 * np.arange(2, 98) + 4.5, atol=0.01)


def test_a_long_thin_image_keeps_enough_rows_to_interpolate():
    np.testing.assert_allclose(
        View((8, 900), np.ones(2), 50).picture(np.ones((8, 900))), np.ones((1, 50)), 1e-5
    )


def test_a_picture_through_a_map_is_blank_where_the_image_does_not_reach():
    image = np.random.default_rng(0).random((10, 12, 3), np.float32)
    picture = View((10, 12), np.ones(2), 100).picture(image, lambda points: points + np.array([0, 3]))
    np.testing.assert_allclose(picture[:, :9], image[:, 3:], atol=1e-5)
    assert np.isnan(picture[:, 9:]).all()
