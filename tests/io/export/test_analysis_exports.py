import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import Image
from spectral.io import envi

import warpmix
from warpmix.io.export.analyses import export_particles, export_unmixing
from warpmix.io.export.segmentation import export_segmentation

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture(scope="module")
def scene():
    return warpmix.read_cube("example:section_4", bin_pixels=2)[..., ::4]


def test_names_reach_every_export_and_tables_cover_every_k(tmp_path, scene):
    names = {1: "<résine>, old", 2: "b", 4: "b"}
    result = warpmix.segment(scene, 4, class_names=names, preprocessing=["snv"])
    export_segmentation(result, tmp_path)
    export_particles(warpmix.find_particles(result), tmp_path)
    expected = ["<résine>, old", "b", "class 3"]
    assert pd.read_csv(tmp_path / "class_areas.csv")["name"].tolist() == expected
    for table in ("class_bands", "particles", "particle_counts"):
        assert set(pd.read_csv(tmp_path / f"{table}.csv")["name"]) == set(expected)
    for table in ("class_spectra", "class_spectra_preprocessed", "class_differences"):
        assert pd.read_csv(tmp_path / f"{table}.csv").columns[1].startswith(expected[0])
    assert envi.open(tmp_path / "labels.hdr").metadata["class names"][1:] == ["<résine> old", "b", "Class 3"]
    with (
        rasterio.open(tmp_path / "posterior.tif") as posterior,
        rasterio.open(tmp_path / "labels.tif") as labels,
    ):
        assert list(posterior.descriptions) == expected and labels.tags()["CLASS_1"] == expected[0]
    with Image.open(tmp_path / "labels.png") as picture:
        assert picture.text["CLASS_1"] == expected[0]
    assert warpmix.apply_model(result, scene)["class_name"].values.tolist() == [*expected[:2], ""]

    finer = result["labels_by_k"].sel(n_classes=5).values
    areas = pd.read_csv(tmp_path / "by_k/class_areas.csv").query("n_classes == 5")
    np.testing.assert_allclose(areas["area (µm²)"], 16 * np.bincount(finer.ravel())[1:])
    spectra = pd.read_csv(tmp_path / "by_k/class_spectra.csv")
    np.testing.assert_allclose(
        spectra["K5 class 5 (absorbance)"], scene.values[finer == 5].mean(0), atol=1e-5
    )
    assert set(pd.read_csv(tmp_path / "by_k/class_bands.csv").query("n_classes == 5")["kind"]) == {
        "has",
        "lacks",
    }


def test_an_unmixing_reads_back_here_and_elsewhere(tmp_path, scene):
    result = warpmix.unmix(scene, endmembers="example:substances")
    export_unmixing(result, tmp_path)
    np.testing.assert_array_equal(warpmix.read_cube(tmp_path / "abundances.tif"), result["abundances"])
    np.testing.assert_array_equal(envi.open(tmp_path / "abundances.hdr").asarray(), result["abundances"])
    library = envi.open(tmp_path / "endmembers.hdr")
    assert library.names[-1] == "lead soap" and library.bands.centers == result["band"].values.tolist()
    for spectra in (library.spectra, warpmix.read_spectra(tmp_path / "endmembers.csv")):
        np.testing.assert_allclose(spectra, result["endmembers"], rtol=1e-6)
    row = pd.read_csv(tmp_path / "abundances.csv").iloc[100]
    assert row["residual"] == pytest.approx(result["residual"].sel(x=row["x (µm)"], y=row["y (µm)"]).item())


def test_binned_pixels_are_means_of_the_known_ones_and_keep_their_place(tmp_path):
    values = np.random.default_rng(0).random((3, 5, 7), np.float32)
    values[:, 0, 0] = np.nan
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 7, 5, 3, dtype="float32", **place) as file:
        file.write(values)
    cube = warpmix.read_cube(tmp_path / "a.tif", bin_pixels=2)
    expected = np.nanmean(values[:, :4, :6].reshape(3, 2, 2, 3, 2), axis=(2, 4))
    np.testing.assert_allclose(cube.transpose("band", ...), expected, rtol=1e-6)
    export_unmixing(warpmix.unmix(cube, 2), tmp_path)
    for name in ("abundances.tif", "abundances.img"):
        with rasterio.open(tmp_path / name) as file:
            assert file.xy(1, 2) == (cube["x"][2], cube["y"][1]) == (5e5 + 150, 4e6 - 90)
