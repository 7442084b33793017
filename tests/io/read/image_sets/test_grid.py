"""One physical grid: sizes survive, and each pixel can be traced to its original."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from warpmix import InputError, read_images
from warpmix.geometry import geometries, spacing_of


def disc(shape, radius):
    rows, columns = np.indices(shape) - (np.reshape(shape, (2, 1, 1)) - 1) / 2
    return np.uint8(200) * (np.hypot(rows, columns) < radius)


def ramp(shape):
    """Linear, so that interpolation is exact."""
    return np.tensordot([3, 0.5, 7][: len(shape)], np.indices(shape), 1).astype("f4")


def save(path, image, microns, unit="um"):
    path.parent.mkdir(exist_ok=True)
    metadata = {"unit": unit} | ({"axes": "ZYX", "spacing": 2 * microns} if image.ndim == 3 else {})
    tifffile.imwrite(path, image, imagej=True, resolution=(1 / microns,) * 2, metadata=metadata)


def areas(images):
    return np.nansum(images, axis=(1, 2)) / 200 * spacing_of(images).prod()


def assert_traced(images):
    for image, geometry in zip(images.values, geometries(images), strict=True):
        ndim = image.ndim
        points = np.indices(image.shape).reshape(ndim, -1).T
        original = points @ geometry.to_original[:-1, :-1].T + geometry.to_original[:-1, -1]
        margin = np.diag(geometry.to_original)[:-1].clip(1)
        is_inner = ((original >= margin) & (original <= np.subtract(geometry.shape, 1) - margin)).all(axis=1)
        is_outside = ((original < -0.5) | (original > np.subtract(geometry.shape, 0.5))).any(axis=1)
        assert is_inner.any()
        assert_allclose(image.ravel()[is_inner], original[is_inner] @ [3, 0.5, 7][:ndim], atol=1)
        assert_array_equal(np.isnan(image.ravel()), is_outside)


def test_crops_are_padded_and_keep_their_pixels(tmp_path):
    for name, shape in (("a", (40, 41)), ("b", (31, 60))):
        Image.fromarray(ramp(shape)).save(tmp_path / f"{name}.tif")
    read = read_images(tmp_path)
    assert read.shape == (2, 40, 60)
    assert_array_equal(read.values[1][np.isfinite(read[1])], ramp((31, 60)).ravel())
    assert "margins are missing" in read.notes


@pytest.mark.parametrize("max_side", [None, 32])
def test_a_specimens_size_survives_crops_and_pixel_sizes(tmp_path, max_side):
    save(tmp_path / "a.tif", disc((60, 70), 20), 3)
    save(tmp_path / "b.tif", disc((25, 28), 10), 6)
    save(tmp_path / "c.tif", disc((99, 90), 40), 1500, "nm")
    read = read_images(tmp_path, max_side=max_side)
    assert (read["x"].units, read.sizes["x"]) == (read["y"].units, max_side or 70)
    assert_allclose(areas(read), np.pi * 60**2, rtol=0.01)


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_geometry_leads_to_the_original_pixels(tmp_path, ndim, seed):
    rng = np.random.default_rng(seed)
    for name in ("old/a", "old/b", "old/c", "new/a", "new/b"):
        save(tmp_path / f"{name}.tif", ramp(rng.integers(16, 30, ndim)), rng.choice([1, 1.25, 2]))
    old = read_images(tmp_path / "old", max_side=[None, 20][seed % 2])
    assert_traced(old)
    new = read_images(tmp_path / "new", like=old)
    assert_traced(new)
    assert_allclose(spacing_of(new), spacing_of(old))
    assert new.shape[1:] == old.shape[1:]


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize(
    ("densities", "is_believed"), [((72, 300), False), ((96, 180), False), ((300, 600), True)]
)
def test_only_a_scanners_density_is_a_pixel_size(tmp_path, suffix, densities, is_believed):
    for dpi in densities:
        Image.fromarray(disc((40, 40), 12)).save(tmp_path / f"{dpi}.{suffix}", dpi=(dpi, dpi))
    read = read_images(tmp_path)
    assert read["x"].units == ("mm" if is_believed else "px")
    assert areas(read)[0] / areas(read)[1] == pytest.approx(4 if is_believed else 1, rel=0.02)


def test_images_without_a_pixel_size_take_the_others_or_the_users(tmp_path):
    save(tmp_path / "a.tif", disc((40, 40), 12), 3)
    tifffile.imwrite(tmp_path / "b.tif", disc((40, 40), 12), resolution=(72 / 2.54,) * 2, resolutionunit=3)
    read = read_images(tmp_path)
    assert_array_equal(read[0], read[1])
    assert "(b.tif) give no pixel size" in read.notes
    stated = read_images(tmp_path, pixel_size="2 x 0.5 mm")
    assert (*spacing_of(stated), stated["x"].units) == (2, 0.5, "mm")
    for wrong in ("3", "0 um", "1 x 2 x 3 mm", "2 furlongs"):
        with pytest.raises(InputError, match="pixel_size"):
            read_images(tmp_path, pixel_size=wrong)


def test_new_photographs_are_shrunk_as_the_old_ones_were(tmp_path):
    for name, shape in (("old", (64, 48)), ("new", (50, 56))):
        (tmp_path / name).mkdir()
        Image.fromarray(disc(shape, 16)).save(tmp_path / name / "a.png")
    old = read_images(tmp_path / "old", max_side=32)
    new = read_images(tmp_path / "new", like=old)
    assert_allclose([*areas(old), *areas(new)], np.pi * 16**2, rtol=0.02)
    assert "were cut" in new.notes
    assert_array_equal(read_images(tmp_path / "new", like=old.mean("image")), new)


def test_a_grid_that_one_wrong_pixel_size_would_blow_up_is_refused(tmp_path):
    for name, microns in (("a", 1), ("b", 1), ("odd", 25400)):
        save(tmp_path / f"{name}.tif", disc((20, 20), 6), microns)
    with pytest.raises(InputError, match=r"holds odd\.tif.*`pixel_size`"):
        read_images(tmp_path)
