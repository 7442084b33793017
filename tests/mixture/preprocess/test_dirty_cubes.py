"""Faults of real cubes, through the whole segmentation: none may change the map."""

import numpy as np
import pytest
import xarray as xr

from warpmix import segment
from warpmix.mixture.describe.agreement import adjusted_rand_index

Y, X = np.indices((24, 30))
TRUTH = 1 + (Y + 0.3 * X > 14) + (Y + 0.3 * X > 23)
AXIS = np.linspace(900, 1800, 60)


def clean_cube():
    peaks = np.exp(-(((AXIS - np.array([[1100], [1350], [1600]])) / 60) ** 2))
    values = 2 + peaks[TRUTH - 1] + np.random.default_rng(0).normal(0, 0.1, (*TRUTH.shape, len(AXIS)))
    return xr.DataArray(values.astype(np.float32), {"band": AXIS}, ("y", "x", "band"))


def dead_bands(cube, rng):
    cube[..., 5], cube[..., 6], cube[..., 7] = np.nan, 0, 3
    return cube


def scattered_nan(cube, rng):
    return cube.where(rng.random(cube.shape) > 0.02)


def duplicate_bands(cube, rng):
    return cube[..., np.r_[0:60, 10:40]]


def falling_uneven_axis(cube, rng):
    return cube.assign_coords(band=1e7 / AXIS)


def large_offset(cube, rng):
    return cube + np.float32(1e5)


def cosmic_rays(cube, rng):
    for y, x, band in rng.integers(cube.shape, size=(40, 3)):
        cube[y, x, band : band + rng.integers(1, 4)] += rng.uniform(5, 500)
    return cube


def hot_pixels(cube, rng):
    for y, x in rng.integers(TRUTH.shape, size=(4, 2)):
        cube[y, x] *= 100
    return cube


def fill_values(cube, rng):
    return cube.where(rng.random(cube.shape) > 0.02, -9999)


def labels_of(cube):
    return segment(cube)["labels"].values


@pytest.mark.parametrize(
    "spoil",
    [
        dead_bands,
        scattered_nan,
        duplicate_bands,
        falling_uneven_axis,
        large_offset,
        cosmic_rays,
        hot_pixels,
        fill_values,
    ],
)
def test_the_map_survives(spoil):
    labels = labels_of(spoil(clean_cube(), np.random.default_rng(1)))
    assert set(labels.ravel()) == {1, 2, 3}
    assert adjusted_rand_index(labels, TRUTH) > 0.99


def test_pixels_without_data_get_label_zero():
    cube = clean_cube()
    cube[0, :3], cube[10:14, 10:14], cube[20, 5] = np.nan, 0, -np.inf
    cube[5] = -9999
    cube[7, :9] = 65535
    labels = labels_of(cube)
    np.testing.assert_array_equal(labels == 0, ~((cube > 0) & (cube < 9)).any("band"))
    assert adjusted_rand_index(labels, TRUTH) == 1
