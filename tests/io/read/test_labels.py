"""Class tables, masks and reference maps."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
from numpy.testing import assert_array_equal
from PIL import Image

from warpmix import InputError, read_images
from warpmix.io.read.class_tables import read_classes
from warpmix.io.read.cube_maps import read_map

FILES = ["1.png", "sub/a b.JPG", "e\N{COMBINING ACUTE ACCENT}té.png"]
CLASSES = ["NA", "007", "très abîmé"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("file,class\n1.png,NA\nsub/a b.JPG,007\nété.png,très abîmé\n", "utf-8"),
        ("été.png\ttrès abîmé\r\n1.png\tNA\r\na b.jpg\t007", "utf-16"),
        (
            "Série 1, mai;;\r\n;;\r\nClasse;Fichier;\r\nNA;1;\r\n007;a b;\r\n;;\r\ntrès abîmé;été;\r\n",
            "cp1252",
        ),
        (
            ',image,age,label\n0,"1.png",3,NA\n1,C:\\data\\sub\\a b.JPG,4,007\n2, été.png ,5, très abîmé\n',
            "utf-8-sig",
        ),
        ('# name class\n1.png  NA\n"a b.JPG"  007\nété.png  "très abîmé"\n', "utf-8"),
    ],
)
def test_class_tables_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert read_classes(tmp_path / "t.csv", FILES) == CLASSES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.png,x\nb/c.png,y\nd/c.png,y\ne.png,y", "no image is named 'e.png'"),
        ("a.png,x\nb/c.png,", r"no class for b/c\.png, d/c\.png"),
        ("a.png,x\nc.png,y", "'c.png' could be b/c.png, d/c.png"),
        ("a.png,x\na.png,y", "both 'x' and 'y'"),
        ("a.png,x,1\nb/c.png,y,2", "which column"),
        ("q.png,x", r"such as: a\.png"),
    ],
)
def test_a_faulty_class_table_says_what_to_mend(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=rf"t\.csv: .*{cause}"):
        read_classes(tmp_path / "t.csv", ["a.png", "b/c.png", "d/c.png"])


def test_a_table_labels_a_folder_or_a_stack(tmp_path, stack):
    np.save(tmp_path / "stack.npy", stack[:2])
    for index in range(2):
        Image.fromarray(stack[index]).save(tmp_path / f"{index}.png")
    (tmp_path / "t.csv").write_text("1,0\n0,cat\n")
    for source in (tmp_path, tmp_path / "stack.npy"):
        assert read_images(source, classes=tmp_path / "t.csv")["label"].values.tolist() == ["cat", "0"]


def test_a_likely_slip_in_a_class_is_noted(tmp_path, stack):
    np.savez(tmp_path / "a.npz", images=stack, labels=["cat", "dog", "Cat.", "cat", "dog"])
    assert "'Cat.', 'cat'" in read_images(tmp_path / "a.npz").notes


LABELS = np.random.default_rng(0).integers(0, 4, (5, 7), np.uint8)
MAPS = {
    "a.png": lambda path: Image.fromarray(LABELS).save(path),
    "grey as colour.png": lambda path: Image.fromarray(LABELS).convert("RGBA").save(path),
    "colour.png": lambda path: Image.fromarray(
        np.uint8([[0, 0, 0], [0, 0, 9], [0, 9, 0], [9, 0, 0]])[LABELS]
    ).save(path),
    "a.tif": lambda path: Image.fromarray(np.where(LABELS, LABELS, np.nan).astype("f4")).save(path),
    "a.npy": lambda path: np.save(path, LABELS),
    "a.npz": lambda path: np.savez(path, cube=np.ones((5, 7, 3)), labels=LABELS, height=np.ones((5, 7))),
    "a.mat": lambda path: scipy.io.savemat(path, {"ground_truth": LABELS}),
    "a.nc": lambda path: xr.DataArray(LABELS.T, dims=("x", "y")).to_netcdf(path),
    "a.txt": lambda path: np.savetxt(path, LABELS),
    "a.csv": lambda path: np.savetxt(path, LABELS, "%d", ","),
    "pandas.csv": lambda path: pd.DataFrame(LABELS).to_csv(path, sep=";"),
}


@pytest.mark.parametrize("name", MAPS)
def test_maps(tmp_path, name):
    MAPS[name](tmp_path / name)
    assert_array_equal(read_map(tmp_path / name, (5, 7)), LABELS)
    with pytest.raises(InputError, match=r"but the data is 9 × 9|several arrays"):
        read_map(tmp_path / name, (9, 9))


def test_masks_in_jpeg_in_transparency_and_in_words(tmp_path):
    mask = np.hypot(*np.indices((32, 32))) < 20
    Image.fromarray(np.uint8(255) * mask).save(tmp_path / "a.jpg")
    Image.fromarray(np.dstack([np.zeros((32, 32, 3), "u1"), np.uint8(255) * mask])).save(tmp_path / "a.png")
    pd.DataFrame(mask).to_csv(tmp_path / "a.csv", header=False, index=False)
    for name in ("a.jpg", "a.png", "a.csv"):
        assert_array_equal(read_map(tmp_path / name, mask.shape), mask)


def test_fractions_and_empty_masks_are_refused(tmp_path, stack):
    np.save(tmp_path / "images.npy", stack)
    for value, cause in ((0.5, "fractions"), (0, "0 everywhere")):
        np.save(tmp_path / "mask.npy", np.full(stack.shape[1:], value))
        with pytest.raises(InputError, match=cause):
            read_images(tmp_path / "images.npy", mask=tmp_path / "mask.npy")
