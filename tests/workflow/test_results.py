"""What a run leaves."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import xarray as xr

import warpmix

ROOT = Path(__file__).parents[2]


def test_a_config_runs_its_own_data_sets_only(finished):
    names = {path.name for path in finished.results.glob("[!.]*")}
    assert names == {"shapes", "scan", "report.html", "reports.css", "logs"}
    assert f"Report: {finished.results.resolve() / 'report.html'}" in finished.output


def test_every_file_that_a_page_offers_is_there(finished):
    for page in finished.results.glob("**/report.html"):
        offered = re.findall(r'data-href="([^"]+)"', page.read_text(encoding="utf-8"))
        assert offered
        assert [name for name in offered if not (page.parent / unquote(name)).exists()] == []


def test_the_answers_are_right(finished):
    labels = finished.open("scan/segmentation.nc")["labels"].values
    assert (labels == np.repeat([1, 2, 3], [14, 10, 6])).all()
    assert (finished.open("scan/applied/second scan (2)/segmentation.nc")["labels"] == labels[:, ::-1]).all()
    assert finished.open("shapes/template.nc")["template"].sizes == {"group": 2, "y": 24, "x": 24}
    table = pd.read_csv(finished.results / "shapes/classification.csv", index_col="method")
    assert list(table.columns) == ["error", "error_sd"]
    assert table.loc["warpmix", "error"] == 0
    predictions = pd.read_csv(finished.results / "shapes/predictions.csv")
    assert dict(zip(predictions["file"], predictions["predicted"], strict=True)) == {
        "a bar.png": "bar",
        "a disc.png": "disc",
    }
    assert len(pd.read_csv(finished.results / "shapes/clusters.csv")) == 12


def test_every_file_explains_itself(finished):
    for file in finished.results.rglob("*.nc"):
        with xr.open_dataset(file) as result:
            assert result.attrs["title"], file
            assert result.attrs["format_version"] == 2
            assert json.loads(result.attrs["settings"]).keys() & {"images", "cube"}, file
            assert [name for name in result if "long_name" not in result[name].attrs] == [], file


def test_the_results_readme_lists_every_file(finished):
    listed = set(re.findall(r"`([\w.]+)", (ROOT / "results/README.md").read_text()))
    assert {path.name for path in finished.results.glob("[!.]*/[!.]*")} - listed <= {"write_index.log"}


def test_python_gives_the_same_template(finished):
    images = warpmix.read_images(finished.data / "shapes")
    fit = warpmix.TemplateEstimator().fit(images[images["label"] == "disc"])
    stored = finished.open("shapes/template.nc")["template"].sel(group="disc")
    np.testing.assert_allclose(
        fit.template_, stored, rtol=1e-4
    )  # This process may have compiled its kernels.


def test_python_gives_the_same_segmentation(finished):
    found = warpmix.segment(warpmix.read_cube(finished.data / "scan.hdr"), sweep=finished.scan["sweep"])
    xr.testing.assert_allclose(found, finished.open("scan/segmentation.nc"), rtol=1e-4, atol=1e-4)


def test_a_cell_of_the_sweep_is_a_target(rerun):
    rerun.run("results/scan/cells/K2_EII_0.png")
    assert set(np.unique(rerun.open("scan/cells/K2_EII_0.nc")["labels"])) == {1, 2}
