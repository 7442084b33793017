"""The sweep, the criteria and the choice, on features."""

import numpy as np
import pytest
import xarray as xr

from warpmix import InputError
from warpmix.io.results import open_result, write_result
from warpmix.mixture.describe.agreement import adjusted_rand_index
from warpmix.mixture.select.criteria import calibrate, dimension_path
from warpmix.mixture.select.selection import select_model
from warpmix.mixture.select.sweep import map_of_cell, sweep_block
from warpmix.settings.cubes import CubeSettings, Selection, Sweep

LABELS = np.add(*np.indices((28, 32))) // 20
FEW = {"structures": ["EII", "EEE", "VVV"]}


@pytest.fixture(scope="module")
def features(as_features):
    rng = np.random.default_rng(0)
    mixing = np.eye(3) + 0.4 * rng.normal(size=(3, 3, 3))
    noise = np.einsum("yxij,yxj->yxi", mixing[LABELS], rng.normal(size=(*LABELS.shape, 3)))
    return as_features((4 * np.eye(3)[LABELS] + noise).astype(np.float32))


def run(features, through=lambda block: block, **config):
    settings = CubeSettings.parse({"n_classes": {"max": 4}} | config)
    blocks = [through(sweep_block(features, ks, settings.sweep, settings.seed)) for ks in settings.blocks()]
    return select_model(features, blocks, settings.n_classes, settings.sweep, settings.selection)


@pytest.mark.parametrize(
    ("method", "sweep"), [("default", {"tol": 2e-4}), ("paper", {"penalties": [1.5], **FEW})]
)
def test_short_runs_select_what_the_exhaustive_sweep_does(features, method, sweep):
    quick, thorough = (run(features, method=method, sweep=sweep | {"exhaustive": on}) for on in (False, True))
    assert quick.attrs["n_classes"] == thorough.attrs["n_classes"] == 3
    assert quick.attrs["structure"] == thorough.attrs["structure"]
    assert (quick["labels"] == thorough["labels"]).mean() > 0.995
    assert quick["iterations"].sum() < thorough["iterations"].sum()


@pytest.mark.parametrize("criterion", ["slope", "jump", "bic", "icl", "fixed"])
def test_every_criterion_finds_three_classes(features, criterion):
    selection = {"criterion": criterion, "constants": (2, 3) if criterion == "fixed" else None}
    result = run(features, method="paper", sweep=FEW, selection=selection)
    assert adjusted_rand_index(result["labels"].values, LABELS + 1) > 0.95
    assert result.attrs["criterion_name"] == criterion
    assert result["criterion"].sel(k=3).min() == result["criterion"].sel(k=slice(4)).min()
    assert result["partition"].min() == 1


@pytest.mark.parametrize("method", ["default", "paper"])
def test_blocks_threads_and_files_change_nothing(features, method, tmp_path, monkeypatch):
    def through_a_file(result):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.nc"
        write_result(result, path)
        return open_result(path)

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    expected = run(features, method=method, sweep=FEW, block_size=12)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    found = run(through_a_file(features), through_a_file, method=method, sweep=FEW, block_size=1)
    xr.testing.assert_equal(through_a_file(found), expected)


def test_a_degenerate_fit_is_recorded_and_the_sweep_goes_on(features):
    tiny, settings = features.isel(y=slice(2), x=slice(4)), Sweep.parse(FEW)
    block = sweep_block(tiny, [1, 3, 9], settings, seed=0).squeeze("penalty")
    np.testing.assert_array_equal(block["failed"], [[0, 0, 0], [0, 0, 1], [1, 1, 1]])
    np.testing.assert_array_equal(block["log_likelihood"].isnull(), block["failed"])
    with pytest.raises(InputError, match="failed"):
        map_of_cell(tiny, block.expand_dims("penalty"), 3, "VVV", 0.0, settings)


def test_any_cell_is_a_map(features):
    settings = Sweep.parse(FEW | {"proportions": "quadtree"})
    block = sweep_block(features, [2, 3], settings, seed=0)
    maps = {k: map_of_cell(features, block, k, "EEE", 2.0, settings) for k in (2, 3)}
    assert maps[2]["labels"].max() == 2
    assert adjusted_rand_index(maps[3]["labels"].values, LABELS + 1) > 0.9
    with pytest.raises(InputError, match="it holds k: 2, 3"):
        map_of_cell(features, block, 4, "EEE", 2.0, settings)


def test_the_slope_heuristic_doubles_both_slopes_despite_a_bad_fit():
    k = xr.DataArray(np.arange(1, 21), {"k": np.arange(1, 21)})
    leaves = xr.DataArray(
        np.random.default_rng(0).integers(5, 60, (20, 1, 3)), dims=("k", "structure", "penalty")
    )
    spatial = leaves * (k - 1)
    likelihood = 0.8 * spatial + 1.5 * 20 * k - 5000 * (k < 4)
    likelihood[15, 0, 1] -= 900
    table = xr.Dataset(
        {"log_likelihood": likelihood, "dimension": spatial + 20 * k, "proportion_dimension": spatial}
    )
    criterion, _ = calibrate(table.assign(leaves=leaves), 1000, Selection(criterion="slope"))
    assert criterion[:2] == pytest.approx((1.6, 3.0), rel=1e-3)


def test_the_dimension_path_equals_brute_force():
    rng = np.random.default_rng(0)
    dimensions = rng.integers(1, 100, 50).astype(float)
    likelihoods = 40 * np.log(dimensions) + rng.normal(0, 3, 50)
    constants, selected = dimension_path(dimensions, likelihoods)
    for constant in np.geomspace(0.01, 50, 40):
        best = dimensions[np.argmin(constant * dimensions - likelihoods)]
        assert selected[np.searchsorted(constants, constant) - 1] == best


def test_a_wider_range_only_adds_blocks():
    narrow, wide = (
        CubeSettings.parse({"n_classes": {"max": top}, "method": "paper"}).blocks() for top in (6, 12)
    )
    assert narrow == wide[: len(narrow)] == [range(1, 5), range(5, 9), range(9, 13)]
    assert CubeSettings().blocks() == []
