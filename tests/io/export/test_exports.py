import csv

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from spectral.io import envi

from warpmix import read_cube
from warpmix.io.export.csv_table import write_table
from warpmix.io.export.files import safe_stems
from warpmix.io.export.segmentation import export_segmentation
from warpmix.io.read.cube_maps import read_map
from warpmix.palette import class_colours


def segmentation_of(cube, n_classes=3):
    labels = np.random.default_rng(0).integers(0, n_classes + 1, cube.shape[:2])
    spectra = (
        ("class", "band"),
        np.arange(n_classes * cube.shape[2]).reshape(n_classes, -1) - 4.5,
        {"units": "%T"},
    )
    variables = {
        "labels": (("y", "x"), labels),
        "posterior": (("y", "x", "class"), 1.0 * (labels[..., None] == 1 + np.arange(n_classes))),
        "labels_by_k": (("n_classes", "y", "x"), np.minimum(labels, 1)[None]),
        "mean_spectrum": spectra,
        "spread": spectra,
    }
    return xr.Dataset(variables, {**cube.coords, "n_classes": [1]}, cube.attrs)


@pytest.mark.parametrize("n_classes", [1, 3, 300])
def test_label_maps_read_back_here_and_elsewhere(tmp_path, write, cube, n_classes):
    result = segmentation_of(read_cube(write.fsm(tmp_path / "a.fsm", cube)), n_classes)
    export_segmentation(result, tmp_path)
    labels = result["labels"].values
    for name in ("labels.hdr", "labels.tif", "labels.png")[: 3 if n_classes < 256 else 2]:
        assert_array_equal(read_map(tmp_path / name, labels.shape), labels)
    classification = envi.open(tmp_path / "labels.hdr")
    assert_array_equal(classification.read_band(0), labels)
    assert classification.metadata["file type"] == "ENVI Classification"
    assert len(classification.metadata["class names"]) == n_classes + 1
    assert_allclose(np.array(classification.metadata["pixel size"], float), [25e-6, 50e-6])
    assert_allclose(sitk.ReadImage(tmp_path / "labels.tif").GetSpacing(), [0.025, 0.05])
    shown = np.asarray(Image.open(tmp_path / "labels.png").convert("RGBA"))
    assert_array_equal(shown[..., 3] > 0, labels > 0)
    assert all(
        f"#{shown[p][:3].tobytes().hex()}" == class_colours(n_classes)[labels[p] - 1]
        for p in zip(*labels.nonzero(), strict=True)
    )
    assert_array_equal(read_cube(tmp_path / "posterior.tif"), result["posterior"])
    assert_array_equal(read_map(tmp_path / "by_k/labels_K01.png", labels.shape), labels > 0)


def test_areas_and_spectra(tmp_path, write, cube):
    result = segmentation_of(read_cube(write.fsm(tmp_path / "a.fsm", cube)))
    export_segmentation(result, tmp_path)
    spectra = pd.read_csv(tmp_path / "class_spectra.csv", index_col="wavenumber (cm-1)")
    assert_array_equal(spectra.index, result["band"])
    assert_array_equal(spectra["class 1 mean (%T)"], result["mean_spectrum"][0])
    export_segmentation(result[["labels", "posterior"]], tmp_path / "applied")
    areas = pd.read_csv(tmp_path / "applied/class_areas.csv")
    assert areas["pixels"].tolist() == [(result["labels"] == k).sum() for k in (1, 2, 3)]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("aA./\\_2 \0é", max_size=5) | st.text(max_size=300)))
def test_stems_are_distinct_plain_names(names):
    stems = safe_stems(names + names)
    assert len({stem.casefold() for stem in stems}) == 2 * len(names)
    assert all(0 < len(stem.encode()) < 250 and not set(stem) & set("./\\\0:") for stem in stems)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    texts = ["=1+1", " @SUM(A1)", "-x", "+", 'a,"b"\nc', "été", "-1"]
    write_table(pd.DataFrame({"=name": texts, "value": -1.5}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        names, values = zip(*csv.reader(file), strict=True)
    assert names == ("'=name", "'=1+1", "' @SUM(A1)", "'-x", "'+", *texts[4:])
    assert set(values[1:]) == {"-1.5"}


def test_classes_keep_distinct_colours():
    colours = class_colours(300)
    assert len(set(colours)) == 300
    assert colours[:5] == class_colours(5)
