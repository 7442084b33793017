import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from warpmix import InputError, read_cube, read_images

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2"])
def test_white_is_zero(tmp_path, stack, dtype):
    tifffile.imwrite(tmp_path / "a.tif", ~stack[0].astype(dtype), photometric="miniswhite")
    assert_array_equal(read_images(tmp_path)[0], stack[0])


@pytest.mark.parametrize("marked", [0, 1])
@pytest.mark.parametrize("comes_first", [False, True])
def test_a_thumbnail_is_passed_over(tmp_path, marked, comes_first):
    picture = np.random.default_rng(0).integers(0, 4096, (40, 48), np.uint16)
    pages = [(picture, 0), (np.zeros((10, 12, 3), "u1"), marked)]
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for page, kind in pages[:: -1 if comes_first else 1]:
            file.write(page, subfiletype=kind, metadata=None)
    for source in (tmp_path, tmp_path / "a.tif"):
        assert_array_equal(read_images(source), [picture])


@pytest.mark.parametrize("metadata", [None, {}])
def test_pages_that_were_appended_one_by_one(tmp_path, stack, metadata):
    for image in stack:
        tifffile.imwrite(tmp_path / "a.tif", image, append=True, metadata=metadata)
    assert_array_equal(read_images(tmp_path / "a.tif"), stack)
    assert_array_equal(read_cube(tmp_path / "a.tif"), np.moveaxis(stack, 0, 2))


def test_a_mask_and_wavelengths_of_gdal(tmp_path, cube):
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 7, 5, 6, dtype="float32") as file:
        file.write(np.moveaxis(cube, 2, 0))
        file.write_mask(cube[..., 0] > 99)
        for band in range(6):
            file.update_tags(band + 1, wavelength=400.5 + band, wavelength_units="Nanometers")
    read = read_cube(tmp_path / "a.tif")
    assert_array_equal(read, np.where(cube[..., :1] > 99, cube, np.nan))
    assert (read["band"][1], read["band"].units) == (401.5, "nm")


def test_a_fourth_band_is_alpha_only_if_it_is_clear_or_opaque(tmp_path, stack):
    bands = np.dstack(stack[:4])
    tifffile.imwrite(tmp_path / "infrared.tif", bands)
    assert_array_equal(read_cube(tmp_path / "infrared.tif"), bands)
    bands[..., 3] = 255 * (stack[4] > 99)
    tifffile.imwrite(tmp_path / "alpha.tif", bands)
    assert_array_equal(read_cube(tmp_path / "alpha.tif"), np.where(bands[..., 3:], bands[..., :3], np.nan))


def test_depth_and_channels_are_not_merged_into_bands(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((3, 5, 8, 9), "u1"), imagej=True, metadata={"axes": "ZCYX"})
    with pytest.raises(InputError, match="three axes"):
        read_cube(tmp_path / "a.tif")


@pytest.mark.parametrize("mode", ["YCbCr", "LAB"])
def test_other_colour_spaces_become_rgb(tmp_path, stack, mode):
    colours = 64 + np.dstack(stack[:3]) // 2
    Image.fromarray(colours).convert(mode).save(tmp_path / "a.tif")
    assert_allclose(read_images(tmp_path), [colours], atol=8)  # Eight bits of L*a*b* are coarse.


def test_signed_values_as_imagej_stores_them(tmp_path, stack):
    calibration = {"cf": 0, "c0": -32768.0, "c1": 1.0}
    tifffile.imwrite(tmp_path / "a.tif", stack[0] + np.uint16(32668), imagej=True, metadata=calibration)
    assert_array_equal(read_images(tmp_path), [stack[0] - 100.0])


def test_a_few_pages_in_a_folder_are_channels(tmp_path, stack):
    tifffile.imwrite(tmp_path / "a.tif", stack)
    assert_array_equal(read_images(tmp_path), [np.moveaxis(stack, 0, 2)])


def test_a_square_cube_that_was_saved_as_it_lay_in_memory(tmp_path, cube):
    square = cube[:, :5]
    for stored in (square, np.moveaxis(square, 2, 0)):
        tifffile.imwrite(tmp_path / "a.tif", stored)
        assert_array_equal(read_cube(tmp_path / "a.tif"), square)
    tifffile.imwrite(tmp_path / "a.tif", cube)
    assert "the first was taken" in read_cube(tmp_path / "a.tif").notes


def test_the_emission_wavelengths_of_ome(tmp_path, cube):
    metadata = {"axes": "CYX", "Channel": {"EmissionWavelength": list(range(500, 560, 10))}}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.moveaxis(cube, 2, 0), metadata=metadata)
    band = read_cube(tmp_path / "a.ome.tif")["band"]
    assert (band[1], band.units) == (510, "nm")


def test_a_volume_in_one_page_is_refused(tmp_path, stack):
    tifffile.imwrite(tmp_path / "a.tif", stack, volumetric=True)
    with pytest.raises(InputError, match="a page for each slice"):
        read_images(tmp_path)
