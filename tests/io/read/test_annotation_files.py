import imageio.v3 as iio
import numpy as np
import pytest
import xarray as xr

from warpmix import InputError
from warpmix.io.read.annotations import read_annotations

POSITIONS = {
    "y": ("y", 10 - 2.0 * np.arange(5), {"units": "µm"}),
    "x": ("x", 2.0 * np.arange(6), {"units": "µm"}),
}
CUBE = xr.DataArray(np.zeros((5, 6, 2)), POSITIONS, ("y", "x", "band"))


def read(text, folder):
    (folder / "marks.csv").write_text(text, encoding="utf-8")
    return read_annotations(folder / "marks.csv", CUBE)


@pytest.mark.parametrize(
    "text",
    [
        "row,column,class\n0,1,wood\n4,5,oil\n",
        "My marks\n\nLabel;Col;Row\nwood;1,0;0\noil;5;4\nWood;1;0\n",
        "x (px)\ty (px)\tname\tnote\n1.2\t0\twood\n5\t3.9\toil\tunsure\n",
        "x [mm],y [mm],class\n0.002,0.010,wood\n0.010,0.002,oil\n",
        "x,y,class\n2,10,wood\n10,2,oil\n",
    ],
)
def test_tables_of_names(text, tmp_path):
    annotations = read(text, tmp_path)
    assert annotations.names == ("oil", "wood")
    assert np.argwhere(annotations.labels).tolist() == [[0, 1], [4, 5]]
    assert annotations.labels[0, 1] == 2


def test_numbers_are_kept_in_tables_and_pictures(tmp_path):
    marks = np.zeros((5, 6), np.uint8)
    marks[0, 1] = 4
    marks[2, 2] = 1
    iio.imwrite(tmp_path / "marks.png", marks)
    np.savetxt(tmp_path / "marks.txt", marks, "%d")
    for name in ("marks.png", "marks.txt"):
        np.testing.assert_array_equal(read_annotations(tmp_path / name, CUBE).labels, marks)
    np.testing.assert_array_equal(read("row column class\n0 1 4\n2 2 1.0\n", tmp_path).labels, marks)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("row,column,class\n5,0,a\n", "row 5 is off the map"),
        ("row,column,class\n1,0,a\n1,0,b\n", "two classes"),
        ("row,column,class\n1,0\n", "no class"),
        ("row,column,class\n1,0,0\n", "from 1"),
        ("row,column,class\none,0,a\n", "no position"),
        ("x,y,class\n2,4,a\n", "pixels or in µm"),
        ("1,0,a\n2,2,b\n", "head its columns"),
    ],
)
def test_a_bad_table_gets_one_line(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(text, tmp_path)
