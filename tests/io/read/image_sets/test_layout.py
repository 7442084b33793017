import h5py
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
    [
        (GREY[:, :10], {}),
        (GREY[:5], {}),
        (GREY[:3], {"labels": [1, 2, 2]}),
        (GREY, {"labels": np.arange(9) % 2}),
        (PICTURES, {}),
        (GREY[..., None], {}),
    ],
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


@pytest.mark.parametrize("axis", [0, 2])
@pytest.mark.parametrize("example", ["faces", "digits"])
def test_the_pixels_show_which_axis_of_a_matlab_stack_counts_images(tmp_path, example, axis):
    images = read_images(f"example:{example}").values[:28, :, 1:]
    for stack in (images, images[:9], images[:1] + np.arange(9, dtype="f4")[:, None, None] / 1024):
        scipy.io.savemat(tmp_path / "a.mat", {"X": np.moveaxis(stack, 0, axis)})
        assert_array_equal(read_images(tmp_path / "a.mat"), stack)


WORDS = ["wild", "mütant", "wild"] * 3
ONE_HOT = np.eye(3)[np.arange(9) % 3]


@pytest.mark.parametrize("in_struct", [False, True])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.array(WORDS, object), WORDS),
        (WORDS, WORDS),
        (np.array([4.0, 5.0, 6.0] * 3, object), list("456") * 3),
        (ONE_HOT, list("012") * 3),
        (ONE_HOT.T, list("012") * 3),
    ],
)
def test_labels_in_cells_characters_or_one_hot(tmp_path, labels, expected, in_struct):
    arrays = {"X": np.moveaxis(GREY, 0, -1), "labels": labels}
    scipy.io.savemat(tmp_path / "a.mat", {"s": arrays} if in_struct else arrays)
    assert read_images(tmp_path / "a.mat")["label"].values.tolist() == expected


def test_cells_and_characters_of_matlab_73(tmp_path):
    def add(name, values, kind):
        file[name] = values
        file[name].attrs["MATLAB_class"] = np.bytes_(kind)
        return file[name].ref

    def codes(*words):
        return np.array([list(map(ord, word)) for word in words], "u2").T

    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        add("X", GREY.transpose(0, 2, 1), "uint8")
        cells = [add(f"#refs#/{k}", codes(word), "char") for k, word in enumerate(WORDS)]
        add("labels", np.array([cells], h5py.ref_dtype), "cell")
        add("names", codes(*(f"n{k} " for k in range(9))), "char")
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    images = read_images(tmp_path / "a.mat")
    assert_array_equal(images, GREY)
    assert images["label"].values.tolist() == WORDS
    assert images["file"].values[8] == "n8"


def test_labels_that_give_no_one_class_are_noted(tmp_path):
    np.savez(tmp_path / "a.npz", images=GREY, labels=1 - ONE_HOT)
    assert "labels was passed over" in read_images(tmp_path / "a.npz").attrs["notes"]
