import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from warpmix import InputError, lazy
from warpmix.mixture.preprocess import stage
from warpmix.mixture.preprocess.spectral_axis import interpolator
from warpmix.mixture.preprocess.stage import apply_preprocessing, preprocess
from warpmix.settings.preprocessing import Preprocessing

AXIS = np.arange(900, 1800, 6.0)


def peaks(*centres, axis=AXIS):
    return sum(np.exp(-(((axis - centre) / 14) ** 2)) for centre in centres)


def as_cube(values, axis=AXIS):
    return xr.DataArray(values, {"band": ("band", axis, {"units": "cm-1"})}, ("y", "x", "band"))


def two_materials(shift=0.0, share=0.5, seed=0, second=(1100, 1450, 1740)):
    rng = np.random.default_rng(seed)
    is_first = np.arange(120).reshape(10, 12, 1) < 120 * share
    spectra = np.where(
        is_first, peaks(1000, 1540, 1650, axis=AXIS - shift), peaks(*second, axis=AXIS - shift)
    )
    return as_cube(0.2 + spectra + rng.normal(0, 0.01, spectra.shape))


def run(cube, *steps, **options):
    return preprocess(cube, Preprocessing.parse({"steps": steps, "despike": False} | options))


@pytest.mark.parametrize("is_transmittance", [False, True])
def test_emsc_removes_interferents_that_come_on_another_axis(is_transmittance):
    rng = np.random.default_rng(0)
    thickness, wax, slope = rng.uniform(0.3, 1, (3, 6, 7, 1))
    cube = as_cube(thickness * peaks(1540, 1650) + wax * peaks(1380, 1465) + slope * AXIS / 2000)
    other = np.arange(1900, 800, -2.5)
    tissue, paraffin = (
        xr.DataArray(peaks(*at, axis=other), {"band": other}) for at in ((1540, 1650), (1380, 1465))
    )
    steps = [{"emsc": {"reference": tissue, "interferents": paraffin}}]
    if is_transmittance:
        cube = 100 * 10**-cube
        steps = ["absorbance", {"emsc": {"reference": 10**-tissue, "interferents": paraffin}}]
    result = run(cube, *steps)
    corrected = result["spectra"] + result["preprocessing_offset"].values
    np.testing.assert_allclose(corrected - peaks(1540, 1650), 0, atol=0.002)
    np.testing.assert_allclose(apply_preprocessing(cube, result)["spectra"], result["spectra"], atol=1e-6)


def test_bins_are_means_that_span_no_gap():
    cube = two_materials()
    result = run(cube, {"cut": [930, 1790]}, {"bin": 2})
    np.testing.assert_array_equal(result["band"], [903, 915, 924, 1794])
    np.testing.assert_allclose(result["spectra"][..., 1], cube[..., 2:4].mean("band"), rtol=1e-6)


def test_spectra_are_normalised_to_an_area_or_a_peak():
    cube = two_materials()
    whole = run(cube, {"normalise": "area"})["spectra"]
    np.testing.assert_allclose(whole.integrate("band"), 1, rtol=1e-5)
    part = run(cube, {"normalise": {"area": [1700, 1600]}})["spectra"].sel(band=slice(1600, 1700))
    np.testing.assert_allclose(part.integrate("band"), 1, rtol=1e-5)
    np.testing.assert_allclose(run(cube, {"normalise": "peak"})["spectra"].max("band"), 1)
    np.testing.assert_allclose(run(cube, {"normalise": {"peak": 1651}})["spectra"].sel(band=1650), 1)


@pytest.mark.parametrize("kept_values", [0, 10**6])
def test_a_threshold_masks_pixels_before_the_next_step_learns(monkeypatch, kept_values):
    monkeypatch.setattr(stage, "KEPT_VALUES", kept_values)
    monkeypatch.setattr(lazy, "BLOCK_VALUES", 4000)
    result = run(two_materials(), {"threshold": {"band": 1650, "above": 0.6}}, "emsc")
    np.testing.assert_array_equal(result["valid"].values.ravel(), np.arange(120) < 60)
    np.testing.assert_array_equal(result["spectra"].notnull().all("band"), result["valid"])
    np.testing.assert_allclose(result["preprocessing_reference_1"], 0.2 + peaks(1000, 1540, 1650), atol=0.01)
    assert "threshold, left unlabelled: 60" in result.attrs["notes"]


@pytest.mark.parametrize("shift", [1.0, -4.0, 15.0])
def test_a_shifted_axis_is_aligned_in_any_proportions_of_the_materials(shift):
    model = run(two_materials())
    result = apply_preprocessing(two_materials(shift, share=0.1, seed=1), model)
    np.testing.assert_allclose(
        result["spectra"][1:].mean(("y", "x")), 0.2 + peaks(1100, 1450, 1740), atol=0.02
    )
    assert "aligned" in result.attrs["notes"]
    kept = apply_preprocessing(two_materials(shift), run(two_materials(), align=False))
    np.testing.assert_allclose(kept["spectra"], two_materials(shift), rtol=1e-6)


@pytest.mark.parametrize("other", [{"share": 0.9}, {"share": 0, "second": (1108, 1300, 1580)}])
def test_other_proportions_or_materials_are_no_shift(other):
    cube = two_materials(seed=1, **other)
    np.testing.assert_allclose(apply_preprocessing(cube, run(two_materials()))["spectra"], cube, rtol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 999))
def test_interpolation_is_exact_for_cubics_and_keeps_a_hole_small(seed):
    rng = np.random.default_rng(seed)
    axis = rng.permutation(rng.uniform(0.7, 1.3, 20).cumsum())
    wanted = rng.uniform(*np.sort(axis)[[1, -2]], 30)
    cubic = np.polynomial.Polynomial(rng.normal(size=4))
    spectra = np.array([cubic(axis), np.where(axis == np.sort(axis)[9], np.nan, 1)])
    whole, holed = interpolator(axis, wanted)(spectra)
    np.testing.assert_allclose(whole, cubic(wanted), atol=1e-8)
    np.testing.assert_array_equal(np.isnan(holed), (np.sort(axis)[8] < wanted) & (wanted < np.sort(axis)[10]))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["bin"], "needs a number"),
        ([{"normalise": {"peak": 3000}}], "needs a band at 3000"),
        ([{"normalise": {"area": 1650}}], "needs a range"),
        ([{"threshold": {"band": 1650}}], "which pixels to keep"),
        ([{"threshold": {"band": 1650, "above": 9}}], "no pixel passes"),
        ([{"threshold": {"band": 1650, "above": 0}}, "despike"], "after `despike`"),
        ([{"emsc": {"reference": xr.DataArray(peaks(1650), {"band": AXIS / 9})}}], "does not overlap"),
        ([{"emsc": {"reference": peaks(1650), "interferents": peaks(1650)}}], "more than a polynomial"),
    ],
)
def test_an_unusable_step_is_refused(steps, message):
    with pytest.raises(InputError, match=message):
        run(two_materials(), *steps)
