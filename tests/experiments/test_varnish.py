import json

import numpy as np
import xarray as xr

from warpmix import segment
from warpmix.experiments import varnish as experiment
from warpmix.mixture.simulation import varnish


def test_classes_take_the_numbers_of_their_layers_and_spare_ones_follow():
    result = xr.Dataset({"labels": ("p", [0, 1, 1, 2, 3, 3, 4]), "reference": ("p", [1, 3, 3, 3, 1, 1, 1])})
    np.testing.assert_array_equal(experiment.numbers_of_the_truth(result), [0, 3, 4, 1, 5])


def test_each_cell_of_the_comparison_comes_from_its_own_data_set(tmp_path):
    sample = varnish(64).isel(band=slice(None, None, 8), x=slice(30))
    result = segment(sample["cube"], 4, reference=sample["labels"], sweep={"structures": ["EEE"]})
    results = {
        f"varnish_{scans}{ending}": result.assign(error=scans / 100 + share)
        for scans in (64, 8, 1)
        for ending, share in (("_plain", 0.2), ("_paper", 0.1), ("", 0))
    }
    experiment.run(tmp_path, results)
    errors = xr.load_dataset(tmp_path / "varnish.nc")["error"]
    np.testing.assert_allclose(errors.sel(scans=8, model=["Default", "Quadtree"]), [0.08, 0.18])
    assert all(
        (tmp_path / f"{stem}.png").exists() for stem in json.loads((tmp_path / "captions.json").read_text())
    )
