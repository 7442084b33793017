"""`warpmix.show`, on each kind of result."""

import io

import matplotlib
import numpy as np
import pytest
from PIL import Image

import warpmix


def titles(result):
    figure = warpmix.show(result)
    assert Image.open(io.BytesIO(figure._repr_png_())).width > 400
    return [ax.get_title() for ax in figure.axes if ax.get_title()]


def test_a_segmentation_from_its_file_leaves_the_users_style_alone(cube_report):
    with matplotlib.rc_context({"font.size": 17}):
        assert titles(cube_report / "segmentation.nc") == ["3 classes", "Mean spectra"]
        assert matplotlib.rcParams["font.size"] == 17


def test_an_unmixing(stripes):
    assert titles(warpmix.unmix(stripes[0], 2)) == ["component 1", "component 2", "Residual"]


def test_a_template_and_a_comparison_of_its_groups(blobs):
    images = blobs(np.repeat(["a", "b"], 5))
    fit = warpmix.TemplateEstimator().fit(images)
    assert titles(fit) == ["Naive mean", "Template"]
    comparison = warpmix.compare_groups(fit, images["label"].values, n_permutations=100)
    assert titles(comparison)[0].startswith("Local size")


def test_the_overlay_of_a_registration_is_grey_where_it_succeeded(blobs):
    fixed = blobs([""], (32, 32))[0].values
    figure = warpmix.show(warpmix.register(fixed, np.roll(fixed, 3, axis=1)))
    red, green = np.moveaxis(figure.axes[-1].images[0].get_array()[4:-4, 4:-4, :2].astype(float), -1, 0)
    assert red.max() > 200
    assert np.abs(red - green).mean() < 5


def test_anything_else_is_refused_in_one_line():
    with pytest.raises(warpmix.InputError, match="cannot show this ndarray"):
        warpmix.show(np.eye(3))
