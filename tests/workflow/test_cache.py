"""A change reruns exactly the stages that depend on it."""

import os
import shutil

import pytest

AFTER_SELECTION = {"describe_classes": 1, "export_segmentation": 1, "apply_model": 1, "report_cube": 1}
FROM_SELECTION = {"select_model": 1, **AFTER_SELECTION}
FROM_SWEEP = {"sweep_block": 2, **FROM_SELECTION}
FROM_CUBE = {"ingest_cube": 1, "preprocess_cube": 1, "reduce_cube": 1, **FROM_SWEEP}
FROM_TEMPLATE = {"estimate_template": 1, "gather_parts": 1, "export_images": 1, "report_images": 1}
FROM_CLUSTERS = {"cluster_images": 1, "gather_parts": 1, "export_clusters": 1, "report_images": 1}


def test_a_second_run_does_nothing(rerun):
    assert "Nothing to be done" in rerun.run()


@pytest.mark.parametrize(
    ("change", "jobs"),
    [
        ({"selection": {"criterion": "icl"}}, FROM_SELECTION),
        ({"n_classes": {"max": 26}}, {"sweep_block": 1, **FROM_SELECTION}),
        ({"reduction": {"kind": "pca"}}, {"reduce_cube": 1, **FROM_SWEEP}),
        ({"reduction": {"kind": "shape"}}, {}),
    ],
)
def test_a_changed_cube_setting(rerun, change, jobs):
    rerun.scan |= change
    assert rerun.pending() == jobs


@pytest.mark.parametrize(
    ("change", "jobs"),
    [
        ({"n_clusters": 3}, FROM_CLUSTERS),
        ({"template": {"rounds": 9}}, FROM_TEMPLATE | FROM_CLUSTERS | {"gather_parts": 2}),
    ],
)
def test_a_changed_image_setting(rerun, change, jobs):
    rerun.shapes |= change
    assert rerun.pending() == jobs


def test_a_new_data_set_leaves_the_others_alone(rerun):
    rerun.datasets.append(rerun.scan | {"name": "twin"})
    assert rerun.pending() == FROM_CUBE


def test_changed_inputs(fresh):
    fresh.run("results/shapes/images.nc", "results/scan/cube.nc")
    (fresh.data / "shapes/README.txt").write_text("Not an image.")
    assert not fresh.pending().keys() & {"ingest_images", "ingest_cube"}

    shutil.copy2(fresh.data / "shapes/bar/0.png", fresh.data / "shapes/bar/6.png")
    data = fresh.data / "scan.img"
    before = data.stat()
    data.write_bytes(data.read_bytes()[4:] + bytes(4))
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fresh.pending().keys() >= {"ingest_images", "ingest_cube"}


@pytest.mark.parametrize(
    ("file", "jobs"),
    [
        ("cli.py", {}),
        ("mixture/describe/interpretation.py", AFTER_SELECTION),
        ("io/export/templates.py", {"export_images": 1}),
        ("plots/matplotlibrc", {"report_images": 1, "report_cube": 1}),
    ],
)
def test_changed_code(rerun, tmp_path, file, jobs):
    checkout = tmp_path / "checkout"
    for folder in ("src", "workflow", "scripts", "profiles", "envs"):
        shutil.copytree(rerun.root / folder, checkout / folder)
    shutil.copy2(rerun.root / "Snakefile", checkout)
    with (checkout / "src/warpmix" / file).open("a") as code:
        code.write("# changed\n")
    rerun.root, rerun.environment = checkout, {"PYTHONPATH": str(checkout / "src")}
    assert rerun.pending() == jobs


def test_a_copy_with_new_dates_and_without_snakemake_s_records_is_current(rerun):
    shutil.rmtree(rerun.folder / ".snakemake")
    for file in sorted(rerun.folder.rglob("*"), reverse=True):
        os.utime(file)
    assert "Nothing to be done" in rerun.run()


def test_a_run_in_a_folder_of_0_1_0_replaces_its_results_alone(fresh, format_1):
    (format_1 / "results").rename(fresh.results)
    (poster := fresh.results / "shapes/figures/poster.png").write_text("mine")
    fresh.datasets = [{"name": "shapes", "images": "my data/shapes", "classification": False}]
    fresh.run()
    assert poster.read_text() == "mine"
    assert not list(fresh.results.glob("shapes/*.csv"))
    assert fresh.open("shapes/template.nc").attrs["format_version"] == 2
    assert "scan/report.html" in (fresh.results / "report.html").read_text()
