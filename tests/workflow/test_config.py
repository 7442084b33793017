"""A bad config gets one clear line before any job starts."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from warpmix import InputError
from warpmix.pipeline.config_files import refuse_repeated_keys
from warpmix.pipeline.parts import share_out
from warpmix.pipeline.records.sources import check_sources
from warpmix.settings.config import Config, safe_name
from warpmix.settings.reference import reference

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dataset: []", "unknown key 'dataset'; did you mean 'datasets'"),
        ("datasets: {name: a, cube: a.npy}", "give a list of data sets"),
        ("datasets: [{name: a, image: b}]", "a: give either the key `images` or the key `cube`"),
        ("datasets: [{name: a, images: b, cube: c}]", "either the key"),
        ("datasets: [{cube: a.npy}]", "entry 1: name: Field required"),
        ("datasets: [{name: a, cube: b, n_clusters: 2}]", "a: unknown key 'n_clusters'"),
        ("datasets: [{name: a, cube: b, sweep: {proportion: x}}]", "sweep: .* did you mean 'proportions'"),
        ("datasets: [{name: a, cube: b, seed: first}]", "a: seed: .*integer.*'first'"),
        ("datasets: [{name: a, cube: b, n_classes: yes}]", "n_classes.*True"),
        ("datasets: [{name: a, cube: b, n_classes: {min: 5, max: 2}}]", r"min \(5\) is above max \(2\)"),
        ("datasets: [{name: a, cube: b, n_classes: {least: 5}}]", "unknown key 'least'"),
        ("datasets: [{name: a, cube: b}, {name: A, images: c}]", "two data sets are named 'a'"),
        ("datasets: [{name: ../a, cube: b}]", "not a plain folder name"),
        ("datasets: [{name: studies, cube: b}]", "choose another name"),
        ("datasets: [{name: a, cube: b, apply_to: [x/c.npy, y/c.hdr]}]", "two files of apply_to"),
    ],
)
def test_faults_are_named_in_one_line(text, message):
    with pytest.raises(InputError, match=message) as error:
        Config.parse(yaml.safe_load(text))
    assert "\n" not in str(error.value)


def test_a_missing_file_stops_the_workflow_before_any_job(fresh):
    fresh.scan["mask"] = "nowhere.png"
    lines = fresh.run(succeeds=False).splitlines()
    assert "warpmix: data set 'scan': nowhere.png does not exist" in lines[-1]
    assert len(lines) <= 2
    assert not fresh.results.exists()


def test_a_forgotten_dash_does_not_drop_a_data_set(tmp_path):
    (tmp_path / "my.yaml").write_text(
        "datasets:\n  - name: a\n    cube: a.npy\n    name: b\n    cube: b.npy\n"
    )
    with pytest.raises(InputError, match="line 4: 'name' is given twice"):
        refuse_repeated_keys([ROOT / "config/config.yaml", tmp_path / "my.yaml"])


def test_a_source_among_the_results_is_refused(tmp_path):
    source = tmp_path / "scan" / "cube.nc"
    source.parent.mkdir()
    source.touch()
    with pytest.raises(InputError, match="overlaps the results"):
        check_sources(Config.parse({"datasets": [{"name": "scan", "cube": str(source)}]}), tmp_path)


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_a_safe_name_is_one_folder_below_the_results(text):
    name = safe_name(text)
    assert (ROOT / name).resolve().parent == ROOT.resolve()
    assert safe_name(name) == name


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.text(), st.integers(1, 2**23), min_size=1), st.none() | st.integers(1, 4))
def test_each_class_falls_to_one_job(pixels, classes_per_job):
    parts = share_out(pixels, classes_per_job)
    assert [label for part in parts for label in part] == list(pixels)
    assert all(0 < len(part) <= (classes_per_job or len(pixels)) for part in parts)


def test_the_reference_is_current():
    assert (ROOT / "config/README.md").read_text(encoding="utf-8") == reference()


def test_the_pins_and_the_conda_environment_cover_the_dependencies():
    def name_of(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower()

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = {name_of(line): line for line in (ROOT / "envs/requirements.txt").read_text().splitlines()}
    extras = project["optional-dependencies"]
    for_users = [line for extra in extras.keys() - {"dev", "bench"} for line in extras[extra]]
    needed = set(map(name_of, project["dependencies"] + for_users))
    assert needed | set(map(name_of, extras["dev"])) <= pins.keys()
    conda = yaml.safe_load((ROOT / "envs/conda.yaml").read_text())["dependencies"][-1]["pip"]
    assert conda == sorted(pins[name] for name in needed if not name.startswith("snakemake-"))
