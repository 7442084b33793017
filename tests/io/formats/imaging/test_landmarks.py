import numpy as np
import pytest
from numpy.testing import assert_allclose

from warpmix import InputError
from warpmix.io.formats.imaging.landmarks import parse_landmarks

POINTS = [[20, 10.5], [41.25, 30], [6, 5]]


def parse(text, ndim=2):
    return parse_landmarks(text, ndim, lambda cell: cell.startswith("wing"))


@pytest.mark.parametrize(
    ("text", "image", "names"),
    [
        ("x,y\npx,px\n10.5,20\n30,41.25\n5,6\n", "", ()),
        ("10.5 20\n30 41.25\n\n5 6", "", ()),
        (
            "My wings\n\nName;Y (px);X (px)\ntip;20;10,5\nbase;41,25;30\n;;\nvein 2;6;5\nEnd",
            "",
            ("tip", "base", "vein 2"),
        ),
        (
            " ,Label,Area,X,Y\n1,wing.tif:01,0,10.5,20\n2,wing.tif:02,0,30,41.25\n3,wing.tif:03,0,5,6",
            "wing.tif",
            (),
        ),
        ("index,axis-0,axis-1\n0,20,10.5\n1,41.25,30\n2,6,5", "", ()),
        ("file\tlabel\trow\tcolumn\na\tA\t20\t10.5\na\tB\t41.25\t30\na\tC\t6\t5", "a", ("A", "B", "C")),
        ("id,X0,Y0,X1,Y1,X2,Y2\nwing_1,10.5,20,30,41.25,5,6", "wing_1", ("0", "1", "2")),
        ("LM=3\n10.5 20\n30 41.25\n5 6\nIMAGE=C:\\a b.jpg\nID=0\nSCALE=0.01", "C:\\a b.jpg", ()),
        ("lm=1\n10,5 20\nCURVES=1\nPOINTS=2\n30 41,25\n5 6\n", "", ()),
    ],
)
def test_the_ways_in_which_programs_and_people_write_landmarks(text, image, names):
    (found,) = parse(text)
    assert_allclose(found.points, POINTS)
    assert (found.image, found.names) == (image, names)
    assert found.frame == ("pixels_up" if "=" in text else "pixels")


@pytest.mark.parametrize(
    ("text", "frame"),
    [
        ("x,y,z\n1,2,3", "pixels"),
        ("X,Y,Slice\n1,2,4", "pixels"),
        ("LM3=1\n1 2 3", "pixels"),
        ("label,l,p,s,defined\nF-1,1,2,3,1", "space"),
        ("label,r,a,s\nF-1,-1,-2,3", "space"),
        ("# Markups\n# CoordinateSystem = RAS\n# columns = id,x,y,z,label\n1,-1,-2,3,F-1", "space"),
    ],
)
def test_landmarks_of_volumes(text, frame):
    (found,) = parse(text, 3)
    assert (found.points.tolist(), found.frame) == ([[3, 2, 1]], frame)


def test_several_specimens_with_missing_landmarks():
    for text in ("image,x,y\na,1,2\nb,3,4\na,NA,NA\nb,5,6", "LM=2\n1 2\n-1 -1\nID=a\nLM=2\n3 4\n5 6\nID=b"):
        first, second = parse(text)
        assert (first.image, second.image) == ("a", "b")
        assert_allclose([first.points, second.points], [[[2, 1], [np.nan] * 2], [[4, 3], [6, 5]]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no landmark"),
        ("x,y\n", "no landmark"),
        ("name,x,y\na,1,2\nTotal,1,2", "line 3 is a total"),
        ("x;y\n1.5;1,200.5", "line 2 has '1,200.5'"),
        ("1,2,3\n4,5,6", "which columns"),
        ("x (mm),y (mm)\n1,2", "not in pixels"),
        ("x,y\n1,2\n3,four", "line 3 has 'four'"),
        ("x;y\n1,234;20", "line 2 has '1,234'"),
        ("x,y\n1,5,2,5", "line 2 has more cells"),
        ("x,y,x\n1,2,3", "one column headed x"),
        ("LM=3\n1 2\n3 4\nIMAGE=a.png", "a.png does not hold the 3 points"),
    ],
)
def test_what_is_unclear_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)
