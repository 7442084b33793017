"""What every page does, in headless Chromium: at home, mailed alone, and on a phone."""

import json
import shutil
from urllib.parse import unquote

import pytest
import yaml
from PIL import Image

from warpmix.digests import WORKFLOW
from warpmix.plots.pages.index import EXAMPLES, write_index

DECODE_ALL = "Promise.all([...document.images].filter((image) => image.src).map((image) => image.decode()))"


def links(page):
    return {unquote(link.get_attribute("href")) for link in page.locator("a[href]:not([href^='#'])").all()}


@pytest.fixture(scope="module")
def index(results_folder, image_report, cube_report):
    """With a sibling of the cube, and a gallery."""
    images, cube = (
        json.loads((folder / "summary.json").read_text()) for folder in (image_report, cube_report)
    )
    gallery = results_folder / "experiments" / "flows"
    gallery.mkdir(parents=True)
    Image.new("L", (30, 20)).save(gallery / "a #1.png")
    (gallery / "captions.json").write_text(json.dumps({"a #1": "<b>x</b>"}))
    sibling = cube | {"name": "stripes_paper", "tags": ["paper"]}
    write_index([cube, images, sibling], [gallery], results_folder / "report.html")
    return results_folder


@pytest.mark.parametrize("report", ["image_report", "cube_report"])
def test_a_page_fits_a_phone_links_its_figures_and_keeps_text_as_text(visit, request, report):
    folder = request.getfixturevalue(report)
    page = visit(folder)
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "<b>x</b>" in page.text_content("main")
    assert page.locator("i, b:text-is('x')").count() == 0
    figures = {f"figures/{file.name}" for file in (folder / "figures").iterdir()}
    assert {link for link in links(page) if link.startswith("figures/")} == {"figures/", *figures}
    assert {name.replace(".png", ".pdf") for name in figures} <= figures


@pytest.mark.parametrize("report", ["image_report", "cube_report", "index"])
def test_a_page_mailed_alone_has_no_broken_picture_or_dead_link(visit, request, tmp_path, index, report):
    shutil.copy(request.getfixturevalue(report) / "report.html", tmp_path)
    page = visit(tmp_path)
    page.evaluate(DECODE_ALL)
    assert not links(page)
    assert page.locator(".when-alone").is_visible()


def test_the_index_can_say_what_each_example_is():
    config = yaml.safe_load((WORKFLOW / "config/config.yaml").read_text())
    assert {entry.get("images") or entry["cube"] for entry in config["datasets"]} <= EXAMPLES.keys()


def test_the_index_explains_its_words_and_the_pages_link_each_other(visit, index, cube_report):
    page = visit(index)
    left, right = (card.bounding_box() for card in page.locator(".siblings .card").all())
    assert left["y"] == right["y"]
    assert {"paper", "ARI"} <= set(page.locator("#glossary dt").all_inner_texts())
    assert "Handwritten digits" in page.inner_text("main")
    assert page.inner_text(".gallery figcaption") == "<b>x</b>"
    assert "experiments/flows/a #1.png" in links(page)

    page.click(".siblings .card >> nth=0")
    page.wait_for_selector("#neighbours a")
    assert page.inner_text("h1") == "stripes"
    assert {"../report.html", "../stripes_paper/report.html", "exports/class_areas.csv"} <= links(page)
    assert "../blobs/report.html" not in links(page)
    assert not page.locator(".when-alone").is_visible()
