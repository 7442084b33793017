import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, linear_sum_assignment, nnls

from warpmix import InputError, lazy, unmix
from warpmix.mixture.unmix.least_squares import non_negative_amounts
from warpmix.mixture.unmix.simplex import _cost

AXIS = np.linspace(900, 1800, 64)


def pure_spectra(axis=AXIS):
    centres = np.array([[1000, 1400], [1150, 1650], [1300, 1550]])
    return 0.1 + np.exp(-(((axis - centres[..., None]) / 45) ** 2)).sum(axis=1)


def mixed(shares, noise=0.005, spread=0.2):
    rng = np.random.default_rng(1)
    brightness = rng.lognormal(0, spread, (*shares.shape[:2], 1))
    values = brightness * shares @ pure_spectra() + rng.normal(0, noise, (*shares.shape[:2], len(AXIS)))
    return xr.DataArray(values, {"band": ("band", AXIS, {"units": "cm-1"})}, ("y", "x", "band"))


def errors(result, shares):
    """The RMSE of the abundances, and the largest angle of an endmember in degrees."""
    found, true = (
        e / np.linalg.norm(e, axis=1)[:, None] for e in (result["endmembers"].values, pure_spectra())
    )
    angles = np.degrees(np.arccos((true @ found.T).clip(-1, 1)))
    order = linear_sum_assignment(angles)[1]
    return np.sqrt(np.mean((result["abundances"].values[..., order] - shares) ** 2)), angles[
        range(3), order
    ].max()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 9), st.integers(1, 14), st.sampled_from([0, 30]), st.integers(0, 99))
def test_least_squares_fit_as_well_as_scipy(n_components, n_bands, common, seed):
    rng = np.random.default_rng(seed)
    endmembers = (common + rng.normal(size=(n_components, n_bands))) * rng.lognormal(0, 2, (n_components, 1))
    spectra = common + rng.normal(size=(12, n_bands))
    amounts = non_negative_amounts(spectra, endmembers)
    expected = [nnls(endmembers.T, spectrum)[1] for spectrum in spectra]
    assert amounts.min() >= 0
    np.testing.assert_allclose(np.linalg.norm(spectra - amounts @ endmembers, axis=1), expected, atol=0.02)


def test_the_gradient_of_the_simplex_is_that_of_finite_differences():
    rng = np.random.default_rng(0)
    arguments = rng.dirichlet([1, 1, 1], 50), np.full(50, 0.02), rng.uniform(0.01, 0.03, (50, 3))
    point = np.append(np.eye(3) + rng.normal(0, 0.05, (3, 3)), 1.4)
    expected = approx_fprime(point, lambda each: _cost(each, *arguments)[0], 1e-7)
    np.testing.assert_allclose(_cost(point, *arguments)[1], expected, atol=1e-3)


def test_spectra_are_found_although_no_pixel_is_pure():
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 4000)
    shares = shares[shares.max(axis=1) < 0.75][:1600].reshape(40, 40, 3)
    result = unmix(mixed(shares))
    assert result.attrs["origin"] == "simplex" and result.sizes["component"] == 3
    assert np.less(errors(result, shares), (0.02, 1.5)).all()
    np.testing.assert_allclose(result["residual"].mean(), 0.005, rtol=0.1)


def test_a_rare_material_is_found_among_many_pixels_and_a_wavering_baseline_is_no_component():
    labels = np.zeros((90, 90), int)
    labels[:40] = 1
    labels[np.arange(5, 85, 10), np.arange(5, 85, 10)] = 2
    shares = np.eye(3)[labels]
    cube = mixed(shares, noise=0.02, spread=0.05) + np.random.default_rng(2).normal(0, 0.012, (90, 90, 1))
    result = unmix(cube)
    assert result.attrs["origin"] == "pixels" and result.sizes["component"] == 3
    assert np.less(errors(result, shares), (0.02, 1.5)).all()


def test_given_spectra_come_from_another_axis_through_the_same_steps_and_blocks_change_nothing(monkeypatch):
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], (12, 10))
    cube = mixed(shares, noise=1e-4) + 0.001 * AXIS
    cube[0, 0] = np.nan
    fine = np.arange(1850, 850, -5.0)
    library = xr.DataArray(pure_spectra(fine), {"name": ["a", "b", "c"], "band": fine}, ("name", "band"))
    options = {"endmembers": library, "preprocessing": [{"savgol": {"derivative": 2}}]}
    result = unmix(cube, **options)
    assert result["component_name"].values.tolist() == ["a", "b", "c"]
    assert result["abundances"][0, 0].isnull().all()
    np.testing.assert_allclose(result["abundances"][1:], shares[1:], atol=0.01)
    monkeypatch.setattr(lazy, "BLOCK_VALUES", 1500)
    np.testing.assert_allclose(unmix(cube, **options)["abundances"], result["abundances"], atol=1e-5)


def test_a_missing_component_shows_in_the_residual():
    shares = np.eye(3)[np.arange(60).reshape(6, 10) % 2]
    shares[2, 3] = (0.5, 0, 0.5)
    residual = unmix(mixed(shares), endmembers=pure_spectra()[:2])["residual"].values
    assert residual[2, 3] > 10 * np.median(residual)


@pytest.mark.parametrize("shape", [(1, 3, 64), (1, 40, 2), (9, 9, 1), (12, 12, 30)])
def test_odd_cubes_give_shares_that_sum_to_one(shape):
    result = unmix(np.random.default_rng(0).normal(size=shape))
    np.testing.assert_allclose(result["abundances"].sum("component"), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 2, "endmembers": pure_spectra()}, "remove n_components"),
        ({"n_components": 13}, "12 at most"),
        ({"endmembers": pure_spectra()[:, :20]}, "20 bands and the cube 64"),
        ({"endmembers": pure_spectra()[[0, 1, 0]]}, "combination of the others"),
        ({"endmembers": xr.DataArray(pure_spectra()[0], {"band": AXIS + 5000})}, "does not overlap"),
        ({"endmembers": xr.DataArray(pure_spectra()[0], {"band": AXIS + 300})}, "no values for 21 of"),
    ],
)
def test_what_cannot_be_unmixed_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        unmix(mixed(np.full((3, 4, 3), 1 / 3)), **options)
