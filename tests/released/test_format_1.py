"""Results that warpmix 0.1.0 stored give what they gave."""

import numpy as np
import pytest
import xarray as xr

import warpmix
from warpmix.io.results import open_result

TEMPLATES = {"default": "results/shapes/template.nc", "paper": "paper_template.nc"}
MODELS = {"default": "results/scan/segmentation.nc", "paper": "paper_segmentation.nc"}


def test_every_result_opens_whole(format_1):
    files = list(format_1.rglob("*.nc"))
    assert len(files) > 20
    for file in files:
        stored, opened = xr.load_dataset(file), open_result(file)
        assert stored.attrs["format_version"] == 1
        xr.testing.assert_equal(opened[list(stored)], stored[list(stored)])


@pytest.mark.parametrize("method", TEMPLATES)
def test_a_saved_warp(format_1, method):
    old = np.load(format_1 / "expected.npz")
    warp = warpmix.Warps.from_dataset(xr.load_dataset(format_1 / TEMPLATES[method]))[2]
    np.testing.assert_allclose(warp.displacement, old[f"{method}_displacement"], atol=0.02)
    np.testing.assert_allclose(warp.inverse.displacement, old[f"{method}_inverse"], atol=0.02)
    np.testing.assert_allclose(warp.apply_to_points(old["points"]), old[f"{method}_points"], atol=0.02)
    inner = np.s_[4:-4, 4:-4]
    np.testing.assert_allclose(warp.apply(old["image"])[inner], old[f"{method}_aligned"][inner], atol=1)


@pytest.mark.parametrize("method", MODELS)
def test_a_saved_model(format_1, method):
    old = np.load(format_1 / "expected.npz")
    labels = warpmix.apply_model(xr.load_dataset(format_1 / MODELS[method]), old["cube"])["labels"]
    np.testing.assert_array_equal(labels, old[f"{method}_labels"])
