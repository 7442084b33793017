"""Reports of real results, and a browser to read them in."""

import shutil

import numpy as np
import pytest
import xarray as xr

import warpmix
from warpmix.io.results import open_result, write_result
from warpmix.pipeline.groups import gather
from warpmix.plots.pages.cubes.report import write_cube_report
from warpmix.plots.pages.images.report import write_image_report
from warpmix.settings.classification import Classification
from warpmix.settings.images import ImageSettings
from warpmix.warp.learning.clustering import cluster_images
from warpmix.warp.learning.evaluation import classify_split, label_images
from warpmix.warp.learning.scores import summarise_splits
from warpmix.warp.template.direct_mean import compute_direct_mean
from warpmix.warp.template.refinement import estimate_template

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"]
DEFAULTS = ImageSettings()


def blobs(labels, shape=(24, 24)):
    """A blob near the middle of each image, whose height depends on the class."""
    rng, (y, x) = np.random.default_rng(0), np.indices(shape) / np.reshape(shape, (2, 1, 1))
    cy, cx = rng.normal(0.5, 0.04, (2, len(labels), 1, 1))
    height = 0.1 + 0.08 * (np.unique(labels, return_inverse=True)[1] % 3)[:, None, None]
    values = np.exp(-((((y - cy) / height) ** 2 + ((x - cx) / 0.2) ** 2) ** 2))
    files = [f"<i>{label}</i>/{i}.png" for i, label in enumerate(labels)]
    coords = {"image": np.arange(len(labels)), "label": ("image", labels), "file": ("image", files)}
    noisy = np.float32(values + rng.normal(0, 0.02, values.shape))
    return xr.DataArray(noisy, coords, ("image", "y", "x"), name="images")


def for_each_class(stage, images):
    results = []
    for label in dict.fromkeys(images["label"].values.tolist()):
        members = images[images["label"].values == label]
        result = stage(members)
        shared = {
            name: data.expand_dims(group=[label]) for name, data in result.items() if "image" not in data.dims
        }
        results.append(result.assign(shared).assign_coords(members["image"].coords))
    return gather(results)


def template_of(images):
    start = compute_direct_mean(images, DEFAULTS)
    return estimate_template(images, start, DEFAULTS)


@pytest.fixture(scope="session", name="blobs")
def blobs_fixture():
    return blobs


@pytest.fixture(scope="session")
def results_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("résultats #1")


@pytest.fixture(scope="session")
def report_on(results_folder):
    """Store a data set's results, write its report from the files, and return its folder."""

    def report(name, results, **settings):
        folder = results_folder / name
        if "images" in results:
            results = {"template": for_each_class(template_of, results["images"]["images"])} | results
        for stem, result in results.items():
            write_result(result, folder / f"{stem}.nc")
        stored = {stem: open_result(folder / f"{stem}.nc") for stem in results}
        (write_image_report if "images" in results else write_cube_report)(name, stored, settings, folder)
        for result in stored.values():
            result.close()
        return folder

    return report


@pytest.fixture(scope="session")
def class_names():
    return ["<b>x</b>", "</script><!-- $x$", "_é" + "long" * 60]


@pytest.fixture(scope="session")
def image_report(report_on, class_names):
    """Every section: three classes with awkward names, of which the first has a stray image."""
    images = blobs(np.repeat(class_names, 8))
    images[3] = np.random.default_rng(1).random((24, 24))
    images.attrs["notes"] = "Resized <b>x</b>."
    comparison = Classification(methods=("naive", "warpmix"), n_splits=2)
    results = {
        "images": images.to_dataset(),
        "clusters": for_each_class(lambda group: cluster_images(group, 2, DEFAULTS), images),
        "classification": summarise_splits(
            [classify_split(images, split, comparison, DEFAULTS) for split in (0, 1)]
        ),
        "predictions": label_images(images, images[::4], DEFAULTS),
    }
    return report_on("blobs", results, images="example:digits", matching={"mask": "<b>x</b>"})


@pytest.fixture(scope="session")
def stripes():
    """Stripes 20, 12 and 8 pixels wide, with a hole, an empty band, a dead one and falling wavenumbers."""
    truth = np.tile(np.repeat([1, 2, 3], [20, 12, 8]), (30, 1))
    band = np.linspace(1800, 1000, 81)
    peaks = 1 + np.exp(-(((band - np.array([[1200], [1400], [1600]])) / 30) ** 2))
    values = peaks[truth - 1] + np.random.default_rng(0).normal(0, 0.03, (30, 40, 81))
    values[..., band == 1500] = 0
    values[:2, :5] = values[..., band == 1750] = np.nan
    coords = {
        "y": ("y", 5.0 * np.arange(30), {"units": "µm"}),
        "x": ("x", 5.0 * np.arange(40), {"units": "µm"}),
        "band": ("band", band, {"units": "cm-1", "long_name": "wavenumber"}),
    }
    return xr.DataArray(values, coords, ("y", "x", "band"), attrs={"units": "</script>$"}), truth


@pytest.fixture(scope="session")
def cube_report(report_on, stripes):
    """With a reference, steps, a named class, and another cube of which a quarter is a new material."""
    cube, truth = stripes
    n_classes = {"min": 1, "max": 5}
    steps = [{"cut": [1000, 1040]}, "snv"]
    segmentation = warpmix.segment(
        cube, n_classes, reference=truth, preprocessing=steps, class_names={1: "<b>x</b>"}
    )
    other = cube[10:].copy()
    other[:5] += 3 * np.exp(-(((cube["band"] - 1100) / 30) ** 2))
    results = {"segmentation": segmentation, "applied/é": warpmix.apply_model(segmentation, other)}
    return report_on("stripes", results, cube="<b>x</b>.hdr", n_classes=n_classes)


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("the pages are tested in Chromium, which is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a folder's report offline. Its test fails on any message, error or request for a foreign file."""
    page, faults = browser.new_page(offline=True, viewport={"width": 1280, "height": 900}), []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: "ERR_FILE_NOT" in message.text or faults.append(message.text))
    page.on("pageerror", faults.append)
    allowed = ["data:", "blob:"]
    page.on("request", lambda request: request.url.startswith(tuple(allowed)) or faults.append(request.url))

    def open_report(folder, *, may_load=()):
        allowed.extend(path.as_uri() for path in (folder, *may_load))
        allowed.append((folder.parent / "reports.css").as_uri())
        page.goto((folder / "report.html").as_uri())
        page.wait_for_selector("body.home, body.alone")
        return page

    yield open_report
    page.close()
    assert not faults
