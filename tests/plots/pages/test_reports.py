"""What the reports say, on usual and on awkward results."""

import json

import numpy as np
import pytest
import xarray as xr

import warpmix
from warpmix.settings.images import Simulation
from warpmix.warp.simulation import simulate


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def figures_of(folder):
    png, pdf = ({file.stem for file in folder.glob(f"figures/*.{kind}")} for kind in ("png", "pdf"))
    assert png == pdf
    return png


def test_every_section_of_images_has_its_figure(image_report):
    assert figures_of(image_report) == {
        "templates",
        "alignment",
        "modes",
        "distances",
        "clusters",
        "errors",
        "confusion",
    }
    assert summary_of(image_report)["headline"].startswith("Templates of 3 classes, from 24 images")


def test_a_cube_leads_with_its_classes(cube_report):
    assert figures_of(cube_report) >= {
        "segmentation",
        "spectra",
        "uncertainty",
        "partition",
        "criterion",
        "calibration",
        "gain",
        "reference",
    }
    summary = summary_of(cube_report)
    assert summary["headline"].startswith(
        "The 1,190 pixels fall into 3 classes, from 49.6% of the map down to 20.2%"
    )
    assert summary["scores"]["ARI"] == pytest.approx(1, abs=0.02)
    assert summary["notes"]


def test_a_simulation_is_scored_against_its_truth(report_on, blobs):
    simulated = simulate(blobs([""], (40, 40)), Simulation(n_images=8, noise=0.02, amplitude=0.08), 0)
    folder = report_on("simulated", {"images": simulated})
    template = xr.load_dataset(folder / "template.nc")["template"].values[0]
    errors = [
        np.sqrt(np.mean((mean - simulated["reachable_truth"].values) ** 2))
        for mean in (template, simulated["images"].values.mean(0))
    ]
    scores = summary_of(folder)["scores"]
    assert [scores["RMSE of the template"], scores["RMSE of the naive mean"]] == pytest.approx(
        errors, rel=1e-3
    )
    assert 50 < scores["Variance removed (%)"] < 100


def test_one_large_colour_image_with_a_hole_gets_a_small_page(report_on, blobs, visit):
    image = blobs([""], (120, 1100)) * xr.DataArray(np.float32([200, 120, 40]), dims="channel")
    image[0, :20, :50] = np.nan
    folder = report_on("one", {"images": image.to_dataset(name="images")})
    assert summary_of(folder)["headline"] == "A template of 1 image: there is no variation to remove."
    assert (folder / "report.html").stat().st_size < 400_000
    page = visit(folder)
    assert (
        page.eval_on_selector("#aligned", "(image) => image.decode().then(() => image.naturalWidth)") <= 400
    )
    assert page.locator("#modes").count() == 0


def test_of_many_classes_a_stated_selection_is_shown(report_on, blobs):
    folder = report_on(
        "many", {"images": blobs(np.repeat([f"class {i}" for i in range(30)], 2), (16, 16)).to_dataset()}
    )
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "Showing the first 20 of 30 classes." in page
    assert "These are 20 of the 60 images" in page


def test_one_long_line_of_one_band_and_one_class(report_on, visit):
    line = np.random.default_rng(0).normal(size=(1, 2000, 1))
    segmentation = warpmix.segment(line, 1, sweep={"structures": ["EII"]})
    page = visit(report_on("line", {"segmentation": segmentation}, n_classes=1))
    assert page.inner_text(".headline") == "All 2,000 pixels form one class, as asked."
    page.click("#legend button")
    assert page.locator("#map").bounding_box()["height"] > 50
    assert "The map is drawn at 1 × 500 pixels." in page.inner_text(".hint >> nth=0")
