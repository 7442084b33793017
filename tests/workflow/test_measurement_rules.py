"""Groups, landmarks, regions and an atlas, through the config."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

import warpmix
from warpmix.pipeline.comparisons import _numbers_or_groups
from warpmix.settings.config import parse_dataset


def test_one_template_is_compared_measured_and_used_as_an_atlas(fresh):
    Image.fromarray(np.pad(np.full((4, 4), 3, np.uint8), 10)).save(fresh.data / "shapes/disc/2 regions.png")
    (fresh.data / "points.csv").write_text("x,y\n8,12\n16,12\n")
    files = [f"{kind}/{number}.png" for kind in ("bar", "disc") for number in range(6)]
    pd.DataFrame({"file": files, "age": np.arange(12) + 20}).to_csv(fresh.data / "ages.csv", index=False)
    shapes = {"name": "shapes", "images": "my data/shapes", "regions": "my data/shapes/disc/2 regions.png"}
    new = {"name": "new", "images": "my data/shapes", "atlas": "results/shapes/template.nc"}
    new |= {"landmarks": "my data/points.csv", "classes": "my data/ages.csv", "compare_by": "Age"}
    fresh.datasets = [shapes | {"classification": False}, new | {"regions": shapes["regions"]}]
    fresh.run()

    template = fresh.open("shapes/template.nc")
    assert template["group"].values.tolist() == [""] and template["file"].values.tolist() == files
    comparison = fresh.open("shapes/comparison.nc")
    xr.testing.assert_equal(comparison, warpmix.compare_groups(fresh.results / "shapes"))
    headline = json.loads((fresh.results / "shapes/summary.json").read_text())["headline"]
    assert "bar and disc differ" in headline
    assert (fresh.results / "shapes/figures/differences.pdf").exists()
    assert pd.read_csv(fresh.results / "shapes/measurements.csv").loc[8, "region_3_area"] == pytest.approx(16)

    xr.testing.assert_equal(fresh.open("new/template.nc")["template"], template["template"])
    assert "group" not in fresh.open("new/comparison.nc").dims
    assert len(pd.read_csv(fresh.results / "new/exports/measurements/landmarks.csv")) == 24
    assert "centroid_size" in pd.read_csv(fresh.results / "new/measurements.csv")

    (fresh.data / "points.csv").write_text("x,y\n9,12\n16,12\n")
    assert fresh.pending() == {"measure_specimens": 1, "report_images": 1}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"landmarks": "a.csv", "common_template": False}, "landmarks needs one template"),
        ({"compare_by": "age"}, "give that table"),
        ({"drawn_on": "a.png"}, "give either"),
    ],
)
def test_keys_that_contradict_are_refused(keys, message):
    with pytest.raises(warpmix.InputError, match=message):
        parse_dataset({"name": "a", "images": "a", **keys})


def test_a_column_holds_numbers_or_groups():
    assert _numbers_or_groups(pd.Series(["1,5", "2", None]), "age")[:2].tolist() == [1.5, 2]
    assert _numbers_or_groups(pd.Series(["wild", "17", "wild"]), "line").tolist() == ["wild", "17", "wild"]
    for cells in (["31", "4O", "52"], ["1,200", "1,350"]):
        with pytest.raises(warpmix.InputError, match="holds numbers, and also"):
            _numbers_or_groups(pd.Series(cells), "age")
