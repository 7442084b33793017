"""What the report of a cube says and does, on screen and on paper."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import xarray as xr
from PIL import Image, ImageColor

import warpmix
from warpmix.palette import UNKNOWN, class_colours
from warpmix.plots.pages.cubes.preprocessing import describe_step
from warpmix.plots.pages.cubes.samples import write_samples_report
from warpmix.settings.preprocessing import Step

COPY_OF_PIXEL = """(picture, [x, y]) => {
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(picture, -x, -y);
    return [...copy.getImageData(0, 0, 1, 1).data];
}"""


def colour_at(page, x, y, selector="#map"):
    return tuple(page.eval_on_selector(selector, COPY_OF_PIXEL, [x, y]))


def colour_of(label):
    return ImageColor.getcolor(class_colours(label)[-1], "RGBA")


def place_of(page, band):
    """Where on the screen the spectra have this position."""
    ticks = {float(tick.text_content()): tick.bounding_box() for tick in page.locator(".band").all()}
    line = np.polyfit(list(ticks), [box["x"] + box["width"] / 2 for box in ticks.values()], 1)
    assert line[0] < 0, "wavenumbers fall"
    return np.polyval(line, band)


@pytest.fixture(scope="module")
def result(cube_report):
    return xr.load_dataset(cube_report / "segmentation.nc")


@pytest.fixture
def page(visit, cube_report):
    page = visit(cube_report)
    page.wait_for_selector(".spectrum")
    return page


def test_the_summary_leads_with_the_classes(cube_report):
    summary = json.loads((cube_report / "summary.json").read_text())
    assert summary["headline"].startswith(
        "The 1,190 pixels fall into 3 classes, from 49.6% of the map down to 20.2%"
    )
    assert summary["scores"]["ARI"] == pytest.approx(1, abs=0.02)


def test_stepping_k_changes_the_whole_page(page, result):
    for position, k in enumerate(result["n_classes"].values):
        level = result.sel(n_classes=k).isel(class_by_k=slice(k))
        page.fill("#k", str(position))
        assert page.inner_text("#k-value") == str(k)
        assert ("form one class" if k == 1 else f"fall into {k} classes") in page.inner_text(".headline")
        assert page.locator(".legend button:visible").count() == page.locator(".spectrum").count() == k
        for x in (10, 25, 36):
            assert colour_at(page, x, 15) == colour_of(level["labels_by_k"].values[15, x])
        assert colour_at(page, 0, 0)[3] == 0

        rows = [row.split("\t") for row in page.locator("#classes tbody tr:visible").all_inner_texts()]
        assert [float(row[2].replace(",", "")) for row in rows] == level["area_by_k"].values.tolist()
        has = level["distinctive_bands_by_k"].where(level["distinctive_contrast_by_k"] > 0).values[:, 0]
        assert [row[3].split(",")[0] for row in rows] == ["–" if np.isnan(b) else f"{b:.0f}" for b in has]
        is_named = level["pixels_by_k"][0] == result["pixels"][0]
        assert ("<b>x</b>" in rows[0][0]) == is_named
        assert page.locator("#uncertainty figure").is_visible() == (k == 3)
    page.click("#uncertainty .back")
    assert page.inner_text("#k-value") == "3"


def test_a_region_and_its_spectrum_light_up_together(page, result):
    labels = result["labels"].values[15]
    box = page.locator("#map").bounding_box()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 0.5 * box["height"])
    assert page.get_attribute(".spectrum.lit", "stroke") == class_colours(labels[36])[-1]
    assert colour_at(page, 36, 15) == colour_of(labels[36])
    assert colour_at(page, 10, 15) != colour_of(labels[10])

    page.mouse.click(place_of(page, 1400), page.locator("#spectra").bounding_box()["y"] + 26)
    page.mouse.move(0, 0)
    pressed = page.locator(".legend [aria-pressed=true]:visible")
    assert pressed.get_attribute("data-class") == str(labels[25])
    pressed.click()
    assert page.locator(".spectrum.lit").count() == 0


def test_spectra_are_zoomed_and_read_off_and_a_dead_band_is_a_gap(page, result):
    height = page.locator("#spectra").bounding_box()["y"] + 100
    page.mouse.move(place_of(page, 1560), height)
    page.mouse.down()
    page.mouse.move(place_of(page, 1340), height, steps=2)
    page.mouse.up()
    assert [float(page.input_value(end)) for end in ("#spectra .from", "#spectra .to")] == pytest.approx(
        [1340, 1560], abs=3
    )

    def readings(band):
        page.mouse.move(place_of(page, band), height)
        assert page.inner_text("#spectra .readout b") == f"{band} cm⁻¹"
        return [row.rpartition(": ")[2] for row in page.locator("#spectra .readout div").all_inner_texts()]

    expected = result["mean_spectrum"].sel(band=1400).values
    np.testing.assert_allclose(np.array(readings(1400), float), expected, rtol=1e-3)
    assert readings(1500) == ["no data"] * 3
    assert page.get_attribute(".spectrum >> nth=0", "d").count("M") == 3

    page.select_option("#spectra .version", "After preprocessing")
    page.select_option("#spectra .layout", "differences")
    treated = result["preprocessed_spectrum"].sel(preprocessed_band=1400).values
    np.testing.assert_allclose(np.array(readings(1400), float), treated - treated.mean(), atol=0.005)
    page.click("#spectra .zoom-out")
    assert page.input_value("#spectra .to") == "1800"


def test_the_page_names_bands_steps_and_unknown_pixels_in_plain_words(page):
    assert page.locator("#preprocessing tbody tr").all_inner_texts() == [
        "Outside the ranges asked for\t5\t1000–1040",
        "Without data\t1\t1750",
        "Dead: the same at every pixel\t1\t1500",
    ]
    assert "(SNV)" in page.inner_text("#preprocessing ol")
    assert "25.0%" in page.inner_text("#applied .unknown")
    assert colour_at(page, 5, 2, "#applied img") == ImageColor.getcolor(UNKNOWN, "RGBA")
    assert not any(
        word in page.inner_text("main") for word in ("VVV", "nats", "neighbours", "Gaussian mixture on")
    )
    assert "VVV" in page.text_content("#statistics")

    bar, whole = (page.locator(part).bounding_box()["width"] for part in ("#viewer .scale span", "#map"))
    assert page.inner_text("#viewer .scale") == "50 µm"
    assert bar / whole == pytest.approx(50 / 200, abs=0.005)


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs poppler")
def test_the_page_prints_whole(page, tmp_path):
    """Without the printer's option for backgrounds, as browsers print by default."""
    page.pdf(path=tmp_path / "page.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", tmp_path / "page.pdf", "-"], text=True)
    first_page = text.partition("\f")[0]
    assert all(words in first_page for words in ("50 µm", "Wavenumber", "1800", "1000"))
    assert "Covariance structure" in text
    assert b"file://" not in (tmp_path / "page.pdf").read_bytes()

    page.add_style_tag(content="#map, #spectra, img, table, #classes { visibility: hidden }")
    page.pdf(path=tmp_path / "legend.pdf", format="A4", page_ranges="1")
    for stem, least in (("page", 5000), ("legend", 40)):
        subprocess.run(
            ["pdftoppm", "-r", "96", "-singlefile", "-png", f"{stem}.pdf", stem], cwd=tmp_path, check=True
        )
        paper = np.asarray(Image.open(tmp_path / f"{stem}.png").convert("RGB"), int)
        for label in (1, 2, 3):
            assert (abs(paper - colour_of(label)[:3]).max(axis=2) < 4).sum() > least
    is_ink = paper.max(axis=2) < 90
    assert np.lib.stride_tricks.sliding_window_view(is_ink, (3, 55)).all(axis=(2, 3)).any(), "the scale bar"


def test_a_sweep_keeps_its_terms_for_statisticians(report_on, visit, stripes):
    segmentation = warpmix.segment(
        stripes[0], {"max": 4}, method="paper", sweep={"structures": ["EII", "VVI"]}
    )
    page = visit(report_on("swept", {"segmentation": segmentation}))
    assert segmentation.attrs["structure"] not in page.inner_text("main")
    assert page.locator("#statistics img[alt$=criterion]").count() == 1


def test_annotated_classes_keep_their_numbers_and_the_rest_is_grey(report_on, visit, stripes):
    marks = np.zeros((30, 40), int)
    marks[10:13, 5:8] = 2
    marks[10:12, 25:28] = 7
    page = visit(report_on("annotated", {"segmentation": warpmix.segment(stripes[0], annotations=marks)}))
    page.wait_for_selector(".spectrum")
    assert "fall into 2 classes" in page.inner_text(".headline")
    assert "20.2% of all pixels fit no class" in page.inner_text(".headline")
    assert page.locator("#classes tbody th").all_inner_texts() == ["2", "7"]
    assert [line.get_attribute("stroke") for line in page.locator(".spectrum").all()] == class_colours(7)[
        1::5
    ]
    assert colour_at(page, 36, 15) == ImageColor.getcolor(UNKNOWN, "RGBA")
    assert colour_at(page, 26, 11, "#annotations img") == colour_of(7)


def test_many_samples_are_shown_side_by_side_with_their_analyses(results_folder, visit, stripes):
    cube = stripes[0].dropna("band", how="all")
    samples = warpmix.segment_samples({"<b>x</b>": cube, "left": cube[:, :30]}, 3)
    unmixing = warpmix.unmix(cube, 2)
    results = {"study": warpmix.compare_samples(samples), "model": samples[0], "unmixing": unmixing}
    pure = (
        samples[0]["mean_spectrum"][:1].rename({"class": "spectrum"}).assign_coords(spectrum=["<b>wax</b>"])
    )
    results["identification"] = warpmix.identify(samples[0], pure.drop_vars("class_name"))
    write_samples_report("study", results, samples, {}, results_folder / "study")
    page = visit(results_folder / "study")
    assert page.inner_text(".headline") == (
        "2 samples share 3 classes, of which 1 is missing from some. "
        "The library suggests <b>wax</b>, and nothing for 2 classes."
    )
    assert page.locator("#maps h3").all_inner_texts() == ["<b>x</b>", "left"]
    page.locator("#endmembers svg").first.hover()
    band = float(page.inner_text("#endmembers .readout b").split()[0])
    readings = [
        float(row.rpartition(": ")[2]) for row in page.locator("#endmembers .readout div").all_inner_texts()
    ]
    np.testing.assert_allclose(readings, unmixing["endmembers"].sel(band=band), rtol=1e-3)
    assert page.locator("#spectra .spectrum").count() == 3


def test_one_long_line_of_one_band_and_one_class(report_on, visit):
    line = np.random.default_rng(0).normal(size=(1, 2000, 1))
    page = visit(report_on("line", {"segmentation": warpmix.segment(line, 1)}, n_classes=1))
    assert page.inner_text(".headline") == "All 2,000 pixels form one class, as asked."
    page.click(".legend button:visible")
    assert page.locator("#map").bounding_box()["height"] > 50
    assert "The map is drawn at 1 × 500 pixels." in page.inner_text(".hint >> nth=0")


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"keep": [[1800, 900], [2800, 3000]]}, "Kept only 900–1800 and 2800–3000"),
        ({"savgol": {"derivative": 2}}, "Took derivative 2 by Savitzky-Golay, over 9 bands"),
        ({"normalise": {"peak": 1655}}, "by its peak at 1655"),
        ({"threshold": {"band": 1655, "above": 0}}, "at 1655 is above 0"),
        ({"emsc": {"interferents": "wax.csv"}}, "removing wax.csv"),
        ({"baseline": "snip"}, "(snip)"),
    ],
)
def test_each_step_is_put_in_words(step, words):
    assert words in describe_step(Step.model_validate(step))
