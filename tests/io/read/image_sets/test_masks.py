import nibabel
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from warpmix import InputError, read_images
from warpmix.io.read.map_files import read_map_file


@pytest.mark.parametrize("pattern", ["{}.png", "{}_mask.tif", "mask-{}.bmp"])
def test_a_folder_of_masks_named_like_the_images(tmp_path, stack, pattern):
    (tmp_path / "masks").mkdir()
    images = [stack[0], stack[1, :9], stack[2]]
    for name, image in zip(("1", "2", "10"), images, strict=True):
        Image.fromarray(image).save(tmp_path / f"{name}.png")
        Image.fromarray(image > 99).save(tmp_path / "masks" / pattern.format(name))
    read = read_images(tmp_path, mask=tmp_path / "masks")
    for index, image in enumerate(images):
        assert_array_equal(read.values[index][np.isfinite(read[index])], image[image > 99])
    (tmp_path / "masks" / pattern.format("2")).unlink()
    with pytest.raises(InputError, match=r"no mask for 2\.png"):
        read_images(tmp_path, mask=tmp_path / "masks")


def test_a_stack_of_masks(tmp_path, stack):
    np.save(tmp_path / "a.npy", stack)
    np.save(tmp_path / "mask.npy", stack > 99)
    read = read_images(tmp_path / "a.npy", mask=tmp_path / "mask.npy")
    assert_array_equal(read, np.where(stack > 99, stack, np.nan))


def test_a_volumes_mask_and_labels_may_be_stored_another_way(tmp_path):
    volume = np.random.default_rng(0).integers(0, 3, (9, 10, 11), np.int32)
    nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), tmp_path / "a.nii")
    labels = nibabel.Nifti1Image(volume * 614454277, np.eye(4))
    nibabel.save(labels.as_reoriented([[2, -1], [0, 1], [1, -1]]), tmp_path / "labels.nii")
    image = read_images(tmp_path / "a.nii")
    assert_array_equal(read_images(tmp_path, mask=tmp_path / "labels.nii"), image.where(image > 0))
    found = read_map_file(tmp_path / "labels.nii", 3)
    assert_array_equal(found, image[0].astype(int) * 614454277)
    assert found.shape == image.shape[1:]


def test_colours_as_codes(tmp_path):
    Image.fromarray(np.uint8([[[0, 0, 0], [1, 2, 3]]] * 2)).save(tmp_path / "a.png")
    assert read_map_file(tmp_path / "a.png", 2, colour_codes=True)[0].tolist() == [0, 0x010203]


def test_a_mask_on_the_padded_grid_still_fits_after_max_side(tmp_path):
    (tmp_path / "set").mkdir()
    for name, size in {"a": (32, 24), "b": (24, 32)}.items():
        Image.new("L", size, 9).save(tmp_path / "set" / f"{name}.png")
    np.save(tmp_path / "mask.npy", np.indices((32, 32))[1] >= 16)
    images = read_images(tmp_path / "set", mask=tmp_path / "mask.npy", max_side=16)
    assert_array_equal(images[0, 8].notnull(), np.arange(16) >= 8)
