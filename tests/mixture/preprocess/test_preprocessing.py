import numpy as np
import pybaselines
import pytest
import xarray as xr
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import savgol_filter

from warpmix import InputError, lazy
from warpmix.io.results import open_result, write_result
from warpmix.mixture.preprocess import stage as preprocessing
from warpmix.mixture.preprocess.stage import apply_preprocessing, preprocess, preprocessing_state
from warpmix.settings.preprocessing import Preprocessing

AXIS = np.linspace(900, 1800, 91)


def peak(centre, width, axis=AXIS):
    return np.exp(-(((axis - centre) / width) ** 2))


def as_cube(values, axis=AXIS, units="cm-1"):
    return xr.DataArray(values, {"band": ("band", axis, {"units": units})}, ("y", "x", "band"))


def make_cube(noise=0.01, axis=AXIS, seed=0, shape=(10, 12)):
    """Two materials, left and right."""
    is_left = (np.arange(shape[1]) < shape[1] // 2)[:, None]
    clean = 0.5 + peak(1200, 60, axis) + np.where(is_left, peak(1500, 50, axis), peak(1650, 70, axis) / 2)
    return as_cube(clean + np.random.default_rng(seed).normal(0, noise, (*shape, len(axis))), axis)


def run(cube, steps="[]", mask=None):
    return preprocess(cube, Preprocessing.parse(yaml.safe_load(steps)), mask)


def spectra(cube, steps="[]"):
    return run(cube, steps)["spectra"].values


def test_the_default_leaves_a_sound_cube_as_it_is():
    cube = make_cube().astype(np.float32)
    result = run(cube)
    np.testing.assert_array_equal(result["spectra"], cube)
    assert result["valid"].all() and result.notes == ""


def test_empty_pixels_and_bands_are_set_aside_and_counted():
    cube, mask = make_cube(), np.ones((10, 12))
    cube[..., 3], cube[..., 4], cube[:7, :, 5], cube[..., 6] = np.nan, 7, np.inf, cube[..., 2].values
    cube[0, 0], cube[0, 1], cube[0, 2], cube[0, 3, 20:], mask[9] = np.nan, np.inf, 0, np.nan, 0
    before = cube.copy()
    result = run(cube, mask=mask)
    expected = {
        "empty_bands": 2,
        "constant_bands": 1,
        "duplicate_bands": 1,
        "empty_pixels": 4,
        "masked_pixels": 12,
    }
    assert {name: result[name] for name in expected} == expected
    assert len(result.notes.split("\n")) == 5 and "value), left unlabelled: 4." in result.notes
    assert not result["valid"][0, :4].any() and result["valid"].sum() == 104
    np.testing.assert_array_equal(result["band"], np.delete(AXIS, [3, 4, 5, 6]))
    xr.testing.assert_identical(cube, before)


def test_scattered_gaps_are_filled_even_on_a_sharp_peak():
    cube = make_cube() + 5 * (AXIS == 1000)
    holes = np.random.default_rng(1).random(cube.shape) < 0.03
    result = run(cube.where(~holes))
    assert holes[..., 10].any() and result["filled_values"] == holes.sum() and result["valid"].all()
    np.testing.assert_allclose(result["spectra"], cube, atol=0.15)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e4), (np.float64, 1e10)])
def test_a_large_offset_costs_no_precision(dtype, offset):
    cube = (make_cube() + offset).astype(dtype)
    result = run(cube)
    restored = result["spectra"].values + result["preprocessing_offset"].values
    assert abs(result["spectra"]).max() < 2 and result["spikes"] == 0
    np.testing.assert_allclose(restored, cube, rtol=0, atol=1e-5)


@pytest.mark.parametrize("scale", [1, 1e6, 1e-4])
def test_spikes_are_repaired_and_nothing_else_changes(scale):
    clean = make_cube() * scale
    spikes = np.zeros(clean.shape)
    spikes[1, 1, 30], spikes[2, 8, 50:52], spikes[5, 5, 60:63], spikes[7, 2, 12] = 50, (9, 4), 3, -1
    spikes[0, 0, 0], spikes[9, 11, 90], spikes[4, 9, 1], spikes[8, 6:9:2, 20] = 5, 5, 5, 2
    spikes[6, 10, 2:5] = 5, 10, 5
    result = run(clean + scale * spikes)
    assert result["spikes"] == 10
    np.testing.assert_allclose(result["spectra"], clean, atol=0.08 * scale)
    untouched = ~spikes.any(axis=2)
    np.testing.assert_array_equal(result["spectra"].values[untouched], clean.values[untouched].astype("f4"))
    assert run(clean + scale * spikes, "despike: false")["spikes"] == 0


def test_real_features_are_not_taken_for_spikes():
    cube = make_cube(shape=(30, 30))
    cube[:, 7, 40] += 5  # A line one pixel wide, with a peak one band wide.
    cube[3, 20] += 20 * peak(1400, 20)  # A single grain, with a peak three bands wide.
    cube[20, 20] += np.random.default_rng(1).normal(0, 1, 91)  # A noisy pixel.
    assert run(cube)["spikes"] == 0
    photons = np.random.default_rng(2).poisson(0.05 + 30 * peak(1300, 15), (30, 30, 91))
    assert run(as_cube(photons))["spikes"] == 0


@pytest.mark.parametrize(
    ("values", "mask", "message"),
    [
        (np.nan, None, "no valid pixel"),
        (0.0, None, "no valid pixel"),
        (3.0, None, "same spectrum"),
        (make_cube().values, np.zeros((10, 12)), "no valid pixel"),
        (make_cube().values, np.ones((12, 10)), "mask has shape"),
    ],
)
def test_a_cube_with_nothing_to_segment_is_refused(values, mask, message):
    with pytest.raises(InputError, match=message):
        run(as_cube(np.broadcast_to(values, (10, 12, 91))), mask=mask)


def test_ranges_go_in_either_order_on_an_axis_in_any_order():
    axis = 900 + 900 * np.linspace(0, 1, 91) ** 1.5
    cube = make_cube(axis=axis)
    rising = run(cube, "[keep: [[1000, 1300], [1400, 1700]], savgol, cut: [1100, 1150]]")
    falling = run(cube[..., ::-1], "[keep: [[1700, 1400], [1300, 1000]], savgol, cut: [1150, 1100]]")
    xr.testing.assert_identical(rising["spectra"], falling["spectra"])
    kept = [a for a in axis if 1000 <= a < 1100 or 1150 < a <= 1300 or 1400 <= a <= 1700]
    np.testing.assert_array_equal(rising["band"], kept)


@pytest.mark.parametrize(
    ("scale", "step"),
    [(1, "absorbance"), (100, "absorbance"), (1, "absorbance: fraction"), (100, "absorbance: percent")],
)
def test_transmittance_becomes_absorbance(scale, step):
    cube = make_cube()
    transmittance = scale * 10**-cube
    transmittance[0, 0], cube[0, 0] = -0.01, 4
    np.testing.assert_allclose(spectra(transmittance, f"[{step}]"), cube, rtol=1e-6)


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_savgol_is_scipys_filter_on_each_side_of_a_cut(derivative):
    cube = make_cube()
    found = spectra(cube, f"[cut: [1300, 1400], savgol: {{window: 7, order: 3, derivative: {derivative}}}]")
    sides = (cube.values[..., AXIS < 1300], cube.values[..., AXIS > 1400])
    expected = np.concatenate([savgol_filter(side, 7, 3, derivative, delta=10) for side in sides], axis=2)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-10)


def test_savgol_differentiates_exactly_on_an_uneven_axis():
    axis = 1e4 / np.linspace(12, 3, 91)
    gain = np.random.default_rng(0).uniform(1, 2, (4, 4, 1))
    found = spectra(as_cube(gain * axis**2, axis), "[savgol: {derivative: 1}]")
    np.testing.assert_allclose(found, 2 * gain * axis, rtol=1e-5)


def test_normalisations():
    values = make_cube().values
    centred = values - values.mean(axis=2, keepdims=True)
    np.testing.assert_allclose(
        spectra(make_cube(), "[snv]"), centred / values.std(axis=2, keepdims=True), 1e-6
    )
    np.testing.assert_allclose(
        spectra(make_cube(), "[normalise]"), values / np.linalg.norm(values, axis=2, keepdims=True), 1e-6
    )


def test_emsc_is_the_least_squares_correction():
    rng = np.random.default_rng(0)
    powers = np.vander(np.linspace(-1, 1, 91), 3)
    cube = make_cube() * rng.uniform(0.5, 2, (10, 12, 1)) + rng.normal(size=(10, 12, 3)) @ powers.T
    result = run(cube, "[emsc]")
    flat = cube.values.reshape(-1, 91)
    fit = np.linalg.lstsq(np.column_stack([result["preprocessing_reference_1"], powers]), flat.T)[0]
    expected = (flat - (powers @ fit[1:]).T) / fit[0][:, None]
    np.testing.assert_allclose(result["spectra"].values.reshape(-1, 91), expected, atol=1e-5)
    assert result["spectra"][:, :6].std(("y", "x")).max() < 0.02


def test_the_baseline_is_pybaselines():
    cube = make_cube(shape=(2, 4)) + AXIS / 500
    found = spectra(cube, "[baseline: {method: asls, options: {lam: 1e3}}]")
    expected = cube[1, 2] - pybaselines.Baseline(AXIS).asls(cube[1, 2].values, lam=1000)[0]
    np.testing.assert_allclose(found[1, 2], expected, atol=1e-6)
    assert abs(spectra(cube, "[baseline]")[..., :10]).max() < 0.1


@pytest.mark.parametrize("method", ["arpls", "asls", "modpoly", "snip", "rubberband"])
def test_baselines_bear_flat_spectra_and_short_stretches(method):
    cube = make_cube(shape=(2, 4))
    cube[0, 0] = 1
    result = run(cube, f"[keep: [[900, 910], [1000, 1050], [1200, 1800]], baseline: {method}]")
    assert np.isfinite(result["spectra"]).all() and abs(result["spectra"][0, 0]).max() < 1e-3


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("[svn]", "did you mean 'snv'"),
        ("[despike, despike]", "twice"),
        ("[keep]", "needs a range"),
        ("[{snv: true, emsc: true}]", "one name"),
        ("[savgol: {window: 8}]", "odd window"),
        ("[keep: [5, 10]]", "runs from 900 to 1800"),
        ("[baseline: nothing]", "no method 'nothing'"),
        ("[baseline: {options: {lamda: 1}}]", "lamda"),
        ("[keep: [900, 920], emsc]", "more than 4 bands"),
        ("[snv, absorbance]", "needs a transmittance"),
    ],
)
def test_bad_steps_are_refused_with_the_cause(steps, message):
    with pytest.raises(InputError, match=message):
        run(make_cube(), steps)


STEPS = [
    "despike",
    "snv",
    "normalise",
    "emsc",
    "savgol",
    {"cut": [1300, 1350]},
    {"savgol": {"derivative": 1}},
]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.lists(st.sampled_from(STEPS), max_size=4, unique_by=str),
    st.integers(0, 99),
    st.integers(1, 7),
    st.integers(2, 7),
)
def test_any_steps_give_whole_pixels_that_the_saved_state_reproduces(steps, seed, height, width):
    rng = np.random.default_rng(seed)
    cube = make_cube(seed=seed, shape=(height, width))
    cube.values[rng.random(cube.shape) < 0.02] = rng.choice([np.nan, np.inf, -np.inf, 30, -1e300])
    cube[1:, 0] = rng.choice([np.nan, 0])
    chosen = Preprocessing.parse(steps)
    assert Preprocessing.parse(chosen.model_dump(mode="json")) == chosen
    result = preprocess(cube, chosen)
    assert (np.isfinite(result["spectra"]) == result["valid"]).all()
    again = apply_preprocessing(cube, preprocessing_state(result))
    xr.testing.assert_identical(again["spectra"], result["spectra"])


def test_a_large_cube_is_read_in_blocks_and_gives_the_same_spectra(monkeypatch, tmp_path):
    cube = make_cube()
    cube[3, 3, 30], cube[:, 2, 50], cube[4, 4], cube[5, 5, 5] = 9, 4, 0, np.nan
    whole, heights = run(cube, "[savgol, snv]"), []

    def read(rows):
        heights.append(rows.stop - rows.start)
        return cube.values[rows]

    monkeypatch.setattr(lazy, "BLOCK_VALUES", 12 * 91)
    monkeypatch.setattr(preprocessing, "KEPT_VALUES", 0)
    result = run(
        xr.DataArray(lazy.lazy_variable(cube.dims, cube.shape, float, read), cube.coords), "[savgol, snv]"
    )
    write_result(result, tmp_path / "preprocessed.nc")
    with open_result(tmp_path / "preprocessed.nc") as saved:
        xr.testing.assert_equal(saved, whole)
    assert max(heights) <= 3 and whole["spikes"] == 1


def test_another_cube_gets_the_fitted_bands_and_reference():
    fitted = make_cube()
    fitted[..., 7] = np.nan
    first = run(fitted, "[emsc]")
    other = 3 * make_cube(seed=1)[:, :6] + 1  # One material alone, whose own mean would be another reference.
    other[..., 20] = np.nan
    second = apply_preprocessing(other, first)
    np.testing.assert_allclose(second["spectra"], first["spectra"][:, :6], atol=0.08)
    assert second["filled_values"] == 60


def test_another_axis_is_resampled():
    first = run(make_cube(noise=1e-4), "[keep: [1000, 1700], snv]")
    other = make_cube(noise=1e-4, axis=np.linspace(1750, 950, 333))
    other["band"].attrs["units"] = "1/cm"
    second = apply_preprocessing(other, first)
    np.testing.assert_allclose(second["spectra"], first["spectra"], atol=0.01)
    assert "resampled" in second.notes


@pytest.mark.parametrize(
    ("axis", "units", "message"),
    [
        (np.linspace(1000, 1800, 91), "cm-1", "misses 10 of the model's bands"),
        (np.delete(AXIS, range(30, 50)), "cm-1", "misses 20"),
        (AXIS + 1, "nm", "in nm and the model's in cm-1"),
        (np.arange(2000), "", "2000 bands and the model 91"),
    ],
)
def test_an_axis_that_does_not_match_is_refused(axis, units, message):
    with pytest.raises(InputError, match=message):
        apply_preprocessing(as_cube(make_cube(axis=axis).values, axis, units), run(make_cube()))
