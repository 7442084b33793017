import numpy as np
import pytest
import scipy.io
import xarray as xr
from numpy.testing import assert_array_equal

from warpmix import read_images

PICTURES = np.random.default_rng(0).integers(0, 256, (9, 12, 10, 3), np.uint8)
GREY = PICTURES[..., 0]


@pytest.mark.parametrize(
    ("images", "beside"),
    [(GREY[:, :10], {}), (GREY, {"labels": np.arange(9) % 2}), (PICTURES, {}), (GREY[..., None], {})],
)
def test_matlab_stacks_pictures_along_the_last_axis(tmp_path, images, beside):
    scipy.io.savemat(tmp_path / "a.mat", {"X": np.moveaxis(images, 0, -1), **beside})
    assert_array_equal(read_images(tmp_path / "a.mat"), images.squeeze())


def test_labels_show_that_the_first_axis_counts_images(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"X": GREY[:, :9], "y": np.arange(9) % 2})
    assert_array_equal(read_images(tmp_path / "a.mat"), GREY[:, :9])


def test_samples_beside_x_are_images(tmp_path):
    xr.DataArray(np.moveaxis(GREY, 0, -1), dims=("y", "x", "sample")).to_netcdf(tmp_path / "a.nc")
    assert_array_equal(read_images(tmp_path / "a.nc"), GREY)
