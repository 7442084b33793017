from itertools import permutations

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from warpmix import InputError, lazy
from warpmix.io.results import open_result, write_result
from warpmix.mixture.describe.agreement import adjusted_rand_index, error_rate
from warpmix.mixture.describe.interpretation import STATISTICS, describe_classes
from warpmix.mixture.preprocess.stage import apply_preprocessing, preprocess
from warpmix.mixture.simulation import varnish
from warpmix.settings.preprocessing import Preprocessing


def describe(cube, labels, reference=None, steps=()):
    """Describe `labels` as if they had been selected, beside the maps that merge their last classes."""
    preprocessed = preprocess(cube, Preprocessing.parse(list(steps)))
    labels = np.asarray(labels) * preprocessed["valid"].values
    classes = np.arange(1, labels.max() + 1)
    posterior = np.where(labels[..., None] == classes, 0.9, 0.1 / max(1, len(classes) - 1))
    posterior[labels == 0] = np.nan
    selection = xr.Dataset(
        {
            "labels": (("y", "x"), labels),
            "posterior": (("y", "x", "class"), posterior),
            "labels_by_k": (("n_classes", "y", "x"), np.minimum(labels, classes[:, None, None])),
        },
        {"class": classes, "n_classes": classes},
        {"notes": "Selected."},
    )
    return describe_classes(cube, preprocessed, selection, reference)


def noise(shape=(12, 10, 30), seed=0):
    rng = np.random.default_rng(seed)
    return xr.DataArray(rng.normal(size=shape), dims=("y", "x", "band")), rng.integers(1, 4, shape[:2])


@pytest.mark.parametrize("offset", [0, 1e9])
def test_class_spectra_are_those_of_the_original_cube_for_every_k(monkeypatch, offset):
    monkeypatch.setattr(lazy, "BLOCK_VALUES", 700)
    cube, labels = noise()
    cube = cube.assign_coords(band=np.linspace(1800, 900, 30)) + offset
    cube[:2], cube[5, 5, 3], cube[6, 6, 4], cube[..., 9] = np.nan, np.nan, np.inf, np.nan
    before = cube.copy()
    result = describe(cube, labels, steps=["snv", {"cut": [1000, 1200]}])
    finite = cube.where(np.isfinite(cube)).drop_isel(band=9)
    for k in (1, 2, 3):
        members = finite.where(result["labels"] == k)
        found = result.drop_isel(band=9)
        np.testing.assert_allclose(found["spread"].sel({"class": k}), members.std(("y", "x")), rtol=1e-6)
        np.testing.assert_allclose(found["mean_spectrum"][k - 1], members.mean(("y", "x")), 1e-14, 1e-12)
        merged = finite.where(result["labels"] >= k).mean(("y", "x"))
        np.testing.assert_allclose(found["mean_spectrum_by_k"][k - 1, k - 1], merged, 1e-14, 1e-12)
    assert result["mean_spectrum"][:, 9].isnull().all() and result["mean_spectrum_by_k"][0, 1:].isnull().all()
    np.testing.assert_allclose(result["overview"], finite.mean("band"))
    np.testing.assert_allclose(result["uncertainty"], np.where(result["labels"] > 0, 0.1, np.nan))
    xr.testing.assert_identical(cube, before)
    xr.testing.assert_identical(result["band"], cube["band"])


@pytest.mark.parametrize(
    ("rows", "units", "area", "area_units"),
    [(12, "µm", 1.5, "µm²"), (12, "px", 1, "px"), (12, "", 1, "px"), (1, "mm", 0.25, "mm²")],
)
def test_areas_are_physical_when_positions_are(rows, units, area, area_units):
    cube, labels = noise((rows, 10, 30))
    cube["y"], cube["x"] = (
        ("y", -3.0 * np.arange(rows), {"units": units}),
        ("x", np.arange(10) / 2, {"units": units}),
    )
    result = describe(cube, labels)
    np.testing.assert_allclose(result["area"], [area * (labels == k).sum() for k in (1, 2, 3)])
    assert result["area"].units == area_units


@pytest.mark.parametrize("polarity", [1, -1])
def test_a_class_has_or_lacks_each_distinctive_band_whatever_its_baseline(polarity):
    cube, labels = noise((30, 30, 400))
    axis = np.arange(400.0)

    def peak(position, width):
        return np.exp(-(((axis - position) / width) ** 2))

    is_first = (labels == 1)[..., None]
    cube += polarity * np.where(is_first, 8 * peak(100, 12) + 2 * peak(300, 4), 5 + 4 * peak(250, 4))
    first = describe(cube, labels).sel({"class": 1}).dropna("rank", subset=["distinctive_bands"])
    np.testing.assert_allclose(first["distinctive_bands"], [100, 300, 250], atol=3)
    np.testing.assert_array_equal(np.sign(first["distinctive_contrast"]), [1, 1, -1])
    without = describe(cube, labels, steps=[{"cut": [0, 200]}])
    np.testing.assert_allclose(without["distinctive_bands"][0, :2], [300, 250], atol=2)


def test_every_k_is_described_as_if_it_had_been_chosen():
    sample = varnish(64)
    cube = sample["cube"][::2, ::2, ::4]
    labels = sample["labels"].values[::2, ::2]
    finer = describe(cube, labels, steps=["snv"]).sel(n_classes=3, class_by_k=[1, 2, 3])
    coarser = describe(cube, np.minimum(labels, 3), steps=["snv"])
    for name in STATISTICS:
        np.testing.assert_allclose(finer[f"{name}_by_k"], coarser[name], rtol=1e-6, atol=1e-9)
    snv = (cube - cube.mean("band")) / cube.std("band")
    expected = snv.values[labels == 2].mean(axis=0)[::-1]
    np.testing.assert_allclose(coarser["preprocessed_spectrum"][1], expected, atol=1e-4)


def test_noise_and_a_single_class_have_no_distinctive_band():
    cube, labels = noise((30, 30, 200))
    assert describe(cube, labels)["distinctive_bands"].isnull().all()
    assert describe(cube, labels * 0 + 1)["distinctive_bands"].isnull().all()


def test_the_varnish_layers_are_told_by_their_chemistry():
    sample = varnish(64)
    bands = describe(sample["cube"], sample["labels"])["distinctive_bands"].values
    cellulose, methylene, resin_acid, aromatic_ester = 1045, 2927, 1697, 1280
    for found, expected in zip(bands, (cellulose, methylene, resin_acid, aromatic_ester), strict=True):
        assert np.nanmin(abs(found - expected)) < 20


def test_the_result_keeps_notes_georeferencing_and_preprocessing_through_a_file(tmp_path):
    cube, labels = noise()
    cube[0, 0] = 0
    cube.attrs = {"notes": "Read.", "map_info": "UTM, 1, 1", "units": "counts"}
    write_result(describe(cube, labels, labels, ["snv"]), tmp_path / "segmentation.nc")
    with open_result(tmp_path / "segmentation.nc") as result:
        first, middle, last = result.notes.split("\n")
        assert (first, last) == ("Read.", "Selected.") and "without data" in middle
        assert (result.map_info, result["spread"].units, result["ari"], result["error"]) == (
            "UTM, 1, 1",
            "counts",
            1,
            0,
        )
        np.testing.assert_allclose(apply_preprocessing(cube, result)["spectra"][1:].std("band"), 1, rtol=1e-5)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 2, 5, 900])), max_size=30))
def test_scores_agree_with_scikit_learn_and_brute_force(pairs):
    labels, reference = np.array([(1, 2), *pairs]).T
    counted = (labels > 0) & (reference > 0)
    ours, theirs = labels[counted], reference[counted]
    assert adjusted_rand_index(labels, reference) == pytest.approx(adjusted_rand_score(theirs, ours))
    least = min(np.mean(np.array(order)[ours - 1] != theirs) for order in permutations([2, 5, 900]))
    assert error_rate(labels, reference) == pytest.approx(least)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (np.ones((10, 12)), "shape"),
        (np.zeros((12, 10)), "no pixel"),
        (np.full((12, 10), 0.5), "whole numbers"),
    ],
)
def test_an_unusable_reference_is_refused(reference, message):
    with pytest.raises(InputError, match=message):
        describe(*noise(), reference)
