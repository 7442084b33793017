"""The pages, in headless Chromium."""

import base64
import io
import json

import numpy as np
import pytest
import xarray as xr
from PIL import Image, ImageColor

from warpmix.palette import class_colours
from warpmix.plots.pages.index import write_index

MAP_PIXEL = """(map, [x, y]) => {
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(map, -x, -y);
    return [...copy.getImageData(0, 0, 1, 1).data];
}"""


def picture(page, selector):
    content = base64.b64decode(page.get_attribute(selector, "src").partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(content)).convert("L"), float)


def colour_at(page, x, y):
    return tuple(page.eval_on_selector("#map", MAP_PIXEL, [x, y]))


def colour_of(label):
    return ImageColor.getcolor(class_colours(label)[-1], "RGBA")


@pytest.fixture
def cube_page(visit, cube_report):
    page = visit(cube_report)
    page.wait_for_selector("#legend button")
    return page


@pytest.mark.parametrize("report", ["image_report", "cube_report"])
def test_a_page_fits_a_phone_shows_its_pictures_and_keeps_text_as_text(visit, request, report):
    folder = request.getfixturevalue(report)
    page = visit(folder)
    page.wait_for_selector(".chips button")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
    assert "<b>x</b>" in page.inner_text("main")
    assert page.locator("i, b:text-is('x')").count() == 0
    links = {link.get_attribute("href") for link in page.locator("a[href^='figures/'][href*='.']").all()}
    assert links == {f"figures/{file.name}" for file in (folder / "figures").iterdir()}


def test_class_names_show_as_typed_in_every_section(visit, image_report, class_names):
    page = visit(image_report)
    for section in (".tiles >> nth=0", "#mode-class", "#clusters", "#predictions"):
        assert all(name in page.text_content(section) for name in class_names)
    assert page.inner_text("#notes li >> nth=0") == "Resized <b>x</b>."


def test_the_slider_wipes_from_an_image_to_its_aligned_version(visit, image_report):
    page = visit(image_report)
    first_grid = page.get_attribute("#grid", "d")
    page.click("#examples button >> nth=-1")
    assert page.inner_text("#example-name").endswith("/23.png")
    assert page.get_attribute("#grid", "d") != first_grid
    original, aligned, template = (picture(page, name) for name in ("#original", "#aligned", "#its-template"))
    assert np.std(aligned - template) < 0.5 * np.std(original - template)
    for position, expected in (("0", original), ("100", aligned)):
        page.fill("#wipe", position)
        shot = Image.open(io.BytesIO(page.locator("#comparison").screenshot())).convert("L")
        seen = np.asarray(shot.resize((24, 24), Image.NEAREST), float)
        assert abs(seen - expected)[4:-4, 4:-4].mean() < 1


def test_the_modes_move_the_chosen_template(visit, image_report):
    page = visit(image_report)
    page.select_option("#mode-class", index=2)
    page.click("#examples button >> nth=-1")
    frames = []
    for step in "024":
        page.fill("#mode-step", step)
        frames.append(picture(page, "#mode-pictures img >> nth=0").ravel())
    assert page.inner_text("#mode-sd") == "2 sd"
    assert np.corrcoef(frames[1], picture(page, "#its-template").ravel())[0, 1] > 0.999
    assert np.corrcoef(frames[0] - frames[1], frames[2] - frames[1])[0, 1] < -0.2


def test_the_stray_image_comes_first_and_the_errors_stand_beside_the_published(visit, image_report):
    page = visit(image_report)
    assert page.inner_text("#outliers .outlier >> nth=0").endswith("/3.png")
    error = xr.load_dataset(image_report / "classification.nc")["error"].loc["naive"].item()
    cells = page.locator("#classification tr:has-text('naive') td").all_inner_texts()
    assert (cells[0], cells[2]) == (f"{error:.1%}", "30.2%")


def test_the_control_steps_through_the_maps_of_every_k(cube_page, cube_report):
    maps = xr.load_dataset(cube_report / "segmentation.nc")["labels_by_k"]
    for position, labels in enumerate(maps):
        cube_page.fill("#k", str(position))
        k = labels["n_classes"].item()
        assert cube_page.inner_text("#k-value") == str(k)
        assert cube_page.locator("#legend button").count() == cube_page.locator(".spectrum").count() == k
        for x in (10, 25, 36):
            assert colour_at(cube_page, x, 15) == colour_of(labels.values[15, x])
        assert colour_at(cube_page, 0, 0)[3] == 0
    cube_page.fill("#k", "0")
    cube_page.click("#k-chosen")
    assert cube_page.inner_text("#k-value") == "3"


def test_a_region_and_its_spectrum_light_up_together(cube_page):
    box = cube_page.locator("#map").bounding_box()
    cube_page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 0.5 * box["height"])
    assert cube_page.get_attribute(".spectrum.lit", "stroke") == class_colours(3)[2]
    assert colour_at(cube_page, 36, 15) == colour_of(3)
    assert colour_at(cube_page, 10, 15) != colour_of(1)

    # The tip of the second class's peak, at 1400.
    plot, tick = (cube_page.locator(part).bounding_box() for part in ("#spectra", ".band:text-is('1400')"))
    cube_page.mouse.click(tick["x"] + tick["width"] / 2, plot["y"] + 12)
    cube_page.mouse.move(0, 0)
    assert cube_page.inner_text("#legend [aria-pressed=true]").startswith("2 ·")
    assert colour_at(cube_page, 25, 15) == colour_of(2)
    cube_page.click("#legend button >> nth=1")
    assert cube_page.locator(".spectrum.lit").count() == 0


def test_wavenumbers_fall_and_the_scale_bar_is_true(cube_page):
    ticks = {
        float(tick.text_content()): tick.bounding_box()["x"] for tick in cube_page.locator(".band").all()
    }
    assert len(ticks) > 2
    assert sorted(ticks, key=ticks.get) == sorted(ticks, reverse=True)
    bar, whole = (cube_page.locator(part).bounding_box()["width"] for part in ("#viewer .scale span", "#map"))
    assert cube_page.inner_text("#viewer .scale") == "50 µm"
    assert bar / whole == pytest.approx(50 / 200, abs=0.005)


def test_the_overview_shows_through_and_the_mean_can_be_subtracted(cube_page):
    cube_page.fill("#opacity", "0")
    assert cube_page.eval_on_selector("#map", "(map) => getComputedStyle(map).opacity") == "0"
    cube_page.check("#centre")
    assert "-0.4" in cube_page.locator("#spectra text").all_text_contents()


def test_the_index_links_the_reports_with_siblings_side_by_side(
    visit, results_folder, image_report, cube_report
):
    images, cube = (
        json.loads((folder / "summary.json").read_text()) for folder in (image_report, cube_report)
    )
    sibling = cube | {"name": "stripes_paper", "method": "paper"}
    gallery = results_folder / "experiments" / "flows"
    gallery.mkdir(parents=True)
    Image.new("L", (30, 20)).save(gallery / "a #1.png")
    (gallery / "captions.json").write_text(json.dumps({"a #1": "<b>x</b>"}))
    write_index([cube, images, sibling], [gallery], results_folder / "report.html")

    page = visit(results_folder, may_load=[gallery, cube_report])
    left, right = (card.bounding_box() for card in page.locator(".siblings .card").all())
    assert left["y"] == right["y"]
    assert "ARI" in page.inner_text(".siblings")
    assert page.inner_text(".gallery figcaption") == "<b>x</b>"
    assert page.eval_on_selector(".gallery img", "(image) => image.naturalWidth") == 30
    page.click(".siblings .card >> nth=0")
    assert page.inner_text("h1") == "stripes"
