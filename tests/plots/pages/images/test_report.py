"""What the report of images says and does, on usual and on awkward results."""

import base64
import io
import json

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import warpmix
from warpmix.plots.pages.images.image_set import ImageSet
from warpmix.plots.pages.images.variance import variance_removed
from warpmix.settings.images import Simulation
from warpmix.warp.simulation import simulate

PLANE = "(canvas) => [...canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data]"


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def picture(page, selector):
    content = base64.b64decode(page.get_attribute(selector, "src").partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(content)).convert("L"), float)


def test_the_variance_removed_is_that_of_all_images_in_any_order(image_report):
    images, result = (xr.load_dataset(image_report / f"{name}.nc") for name in ("images", "template"))
    warps = warpmix.Warps.from_dataset(result)
    unexplained = []
    for image, warp in zip(images["images"], warps, strict=True):
        own = result.sel(group=image["label"].item())
        models = (own["naive_mean"].values, warp.inverse.apply(own["template"].values, fill=None))
        unexplained.append(
            [1 - np.corrcoef(image.values.ravel(), each.ravel())[0, 1] ** 2 for each in models]
        )
    before, after = np.sum(unexplained, axis=0)
    shuffled = result.isel(image=np.random.default_rng(0).permutation(24))
    assert variance_removed(ImageSet(images["images"], shuffled)) == pytest.approx(
        1 - after / before, abs=1e-3
    )
    assert f"removes {1 - after / before:.0%}" in summary_of(image_report)["headline"]


def test_the_page_names_outliers_members_confused_images_and_the_classifier(visit, image_report, class_names):
    page = visit(image_report)
    result, clusters, scores = (
        xr.load_dataset(image_report / f"{name}.nc") for name in ("template", "clusters", "classification")
    )
    outliers = result["file"].values[result["outlier"].values].tolist()
    assert result["file"][3].item() in outliers
    assert page.inner_text(".headline .alert").startswith(f"{len(outliers)} of 24 images did not align")
    assert sorted(page.locator("#outliers .names li").all_text_contents()) == sorted(outliers)

    first = clusters["file"].values[:8][clusters["membership"].values[:8] == 1]
    assert sorted(page.locator(".cluster").first.locator("li").all_text_contents()) == sorted(first)
    assert page.locator(".cluster li").count() == 24

    confused = scores["file"].values[scores["times_wrong"].loc["warpmix"].values > 0]
    captions = page.locator("#confused figcaption").all_text_contents()
    assert sorted(caption.partition(".png")[0] + ".png" for caption in captions) == sorted(confused)
    cells = page.locator("#classification tr:has-text('naive') td").all_inner_texts()
    assert (cells[0], cells[2]) == (f"{scores['error'].loc['naive'].item():.1%}", "30.2%")
    assert "the default classifier" in page.inner_text("#predictions")
    for section in ("#means", "#mode-class", "#clusters", "#predictions"):
        assert all(name in page.text_content(section) for name in class_names)
    assert page.inner_text("#notes li >> nth=0") == "Resized <b>x</b>."


def test_the_divider_is_dragged_between_an_aligned_image_and_its_template(visit, image_report):
    page = visit(image_report)
    first_grid = page.get_attribute("#grid", "d")
    page.click("#examples button >> nth=1")
    assert page.get_attribute("#grid", "d") != first_grid
    aligned, template = (picture(page, name) for name in ("#aligned", "#beneath"))
    assert np.std((aligned - template)[4:-4, 4:-4]) < 12

    page.select_option("#against", "As given")
    given = picture(page, "#given")
    page.locator("#comparison").scroll_into_view_if_needed()
    box = page.locator("#comparison").bounding_box()
    height = box["y"] + 0.3 * box["height"]
    page.mouse.move(box["x"] + box["width"] / 2, height)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 3, height, steps=3)
    page.mouse.up()
    assert page.locator("#divider").bounding_box()["x"] == pytest.approx(box["x"] + box["width"] / 3, abs=3)
    shot = Image.open(io.BytesIO(page.locator("#comparison").screenshot())).convert("L")
    seen = np.asarray(shot.resize((24, 24), Image.NEAREST), float)
    assert abs(seen - np.hstack([aligned[:, :8], given[:, 8:]]))[4:-4, 4:-4].mean() < 1


def test_the_modes_move_the_chosen_template(visit, image_report):
    page = visit(image_report)
    page.select_option("#mode-class", index=2)
    frames = []
    for step in "024":
        page.fill("#mode-step", step)
        frames.append(picture(page, "#mode-pictures img >> nth=0").ravel())
    assert page.inner_text("#mode-sd") == "2"
    assert np.corrcoef(frames[1], picture(page, "#means img >> nth=-1").ravel())[0, 1] > 0.999
    assert np.corrcoef(frames[0] - frames[1], frames[2] - frames[1])[0, 1] < -0.2


def test_the_headline_says_when_a_set_holds_two_kinds(report_on, image_report):
    images, result = (xr.load_dataset(image_report / f"{name}.nc") for name in ("images", "template"))
    result = result.isel(group=[1], image=result["label"].values == result["group"].values[1])
    result["kind"] = ("image", [1] * 5 + [2] * 3)
    folder = report_on("kinds", {"images": images, "template": result})
    assert summary_of(folder)["headline"].startswith("The set holds two kinds of thing, of 5 and 3 images.")


def test_a_poor_template_is_said_and_outliers_that_nobody_sought_are_not_denied(report_on, image_report):
    images, result = (xr.load_dataset(image_report / f"{name}.nc") for name in ("images", "template"))
    result = result.isel(group=[1], image=result["label"].values == result["group"].values[1])
    result["distance"].values[:] = 0.9
    result["outlier"].values[:] = False
    folder = report_on("poor", {"images": images, "template": result}, matching={"robust": False})
    assert summary_of(folder)["headline"].startswith(
        "The template explains less than half of a typical image."
    )
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "every image counts" in page
    assert "<dt>Did not align" not in page


def test_one_moves_through_three_planes_of_a_volume(report_on, visit):
    z, y, x = np.indices((12, 16, 20))
    ball = np.exp(-(((z - 3) ** 2 + (y - 10) ** 2 + (x - 6) ** 2) / 8))
    coords = {"image": [0, 1], "label": ("image", ["", ""])}
    volumes = xr.DataArray(np.float32([ball, ball]), coords, ("image", "z", "y", "x"), name="images")
    page = visit(report_on("balls", {"images": volumes.to_dataset()}))
    assert page.inner_text(".headline").startswith("A template of 2 volumes")

    def plane(number, shape):
        values = page.locator("#volumes canvas").nth(number).evaluate(PLANE)
        return np.reshape(values, (*shape, 4))[..., 0]

    box = page.locator(".plane").first.bounding_box()
    page.mouse.click(box["x"] + 6.5 / 20 * box["width"], box["y"] + 10.5 / 16 * box["height"])
    page.locator("#volumes input").first.fill("3")
    assert page.locator("#volumes output").all_inner_texts() == ["3", "10", "6"]
    for number, expected in enumerate([ball[3], ball[::-1, 10], ball[::-1, :, 6]]):
        assert np.corrcoef(plane(number, expected.shape).ravel(), expected.ravel())[0, 1] > 0.97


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


def test_one_large_colour_image_with_a_hole_gets_a_small_page(report_on, blobs):
    image = blobs([""], (120, 1100)) * xr.DataArray(np.float32([200, 120, 40]), dims="channel")
    image[0, :20, :50] = np.nan
    folder = report_on("one", {"images": image.to_dataset(name="images")})
    assert summary_of(folder)["headline"] == "A template of 1 image: there is no variation to remove."
    assert (folder / "report.html").stat().st_size < 400_000
    assert 'id="modes"' not in (folder / "report.html").read_text(encoding="utf-8")


def test_of_many_classes_a_stated_selection_is_shown(report_on, blobs):
    images = blobs(np.repeat([f"class {i}" for i in range(22)], 2), (16, 16))
    page = (report_on("many", {"images": images.to_dataset()}) / "report.html").read_text(encoding="utf-8")
    assert "Showing the first 20 of 22 classes." in page
    assert "These are 12 of the 44 images" in page
