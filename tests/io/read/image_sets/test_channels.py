import numpy as np
import pytest
import tifffile
import xarray as xr
from numpy.testing import assert_array_equal

from warpmix import InputError, read_images
from warpmix.geometry import RGB


def counts(n_channels):
    return np.random.default_rng(0).poisson(1, (3, 24, 30, n_channels)).astype("u2")


@pytest.mark.parametrize("n_channels", [2, 3, 4, 5, 10])
def test_every_channel_is_data(tmp_path, n_channels):
    values = counts(n_channels)
    np.save(tmp_path / "a.npy", values)
    read = read_images(tmp_path / "a.npy")
    assert_array_equal(read, values)
    assert (tuple(read["channel"].values) == RGB) == (n_channels == 3)
    for number, image in enumerate(values.transpose(0, 3, 1, 2)):
        tifffile.imwrite(tmp_path / f"{number}.tif", image, imagej=True, metadata={"axes": "CYX"})
    read = read_images(tmp_path)
    assert_array_equal(read, values)
    assert read["channel"].values.tolist() == [f"channel {number}" for number in range(n_channels)]


@pytest.mark.parametrize(("n_channels", "axis"), [(2, 2), (5, 2), (4, 0)])
def test_arrays_that_tifffile_saved_without_names(tmp_path, n_channels, axis):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(counts(n_channels)[0], 2, axis))
    assert_array_equal(read_images(tmp_path), counts(n_channels)[:1])


def test_named_channels_are_matched_by_name(tmp_path):
    image = counts(3)[0].transpose(2, 0, 1)
    names = ["DAPI", "GFP", "actin"]
    options = {"photometric": "minisblack", "metadata": {"axes": "CYX", "Channel": {"Name": names}}}
    tifffile.imwrite(tmp_path / "a.ome.tif", image, **options)
    tifffile.imwrite(
        tmp_path / "b.tif", image[::-1], imagej=True, metadata={"axes": "CYX", "Labels": names[::-1]}
    )
    read = read_images(tmp_path)
    assert read["channel"].values.tolist() == names
    assert_array_equal(read, [counts(3)[0]] * 2)
    read.to_netcdf(tmp_path / "a.nc")
    xr.testing.assert_equal(read_images(tmp_path / "a.nc")["channel"], read["channel"])
    tifffile.imwrite(tmp_path / "c.tif", image[0])
    with pytest.raises(InputError, match=r"c\.tif has 1 channels, but others have 3"):
        read_images(tmp_path)
