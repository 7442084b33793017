import json

import numpy as np
import pytest
import xarray as xr
from scipy.integrate import solve_ivp

from warpmix.experiments import (
    consistency,
    deformations,
    digit_clusters,
    digit_means,
    face_means,
    phantom_means,
)


@pytest.fixture
def numbers_of(tmp_path):
    def run(experiment, **options):
        experiment.run(tmp_path, **options)
        captions = json.loads((tmp_path / "captions.json").read_text())
        for suffix in ("png", "pdf"):
            assert {path.stem for path in tmp_path.glob(f"*.{suffix}")} == set(captions)
        return xr.load_dataset(tmp_path / "numbers.nc")

    return run


def sharpness(means):
    return (means.diff("y") ** 2).sum(["y", "x"]) + (means.diff("x") ** 2).sum(["y", "x"])


def test_flows_along_a_line_solve_the_differential_equation(numbers_of):
    numbers = numbers_of(deformations)
    x = numbers["x"].values
    for velocity, flow in zip(numbers["velocity"].values, numbers["flow"].values, strict=True):
        exact = solve_ivp(lambda _, at, v=velocity: np.interp(at, x, v), (0, 1), x, rtol=1e-6).y[:, -1]
        assert np.abs(flow - exact).max() < 0.15 * np.abs(exact - x).max()
        assert np.all(np.diff(flow) > 0)


def test_every_mean_of_every_digit_is_sharper_than_the_naive_one(numbers_of):
    numbers = numbers_of(digit_means)
    edges = sharpness(numbers["mean"])
    assert (edges[1:] > 1.3 * edges[0]).all()
    assert (numbers["criterion"][:, -1] < numbers["criterion"][:, 0]).all()


def test_a_smaller_lambda_moves_a_face_further_and_fits_better(numbers_of):
    series = numbers_of(face_means).isel(match=slice(4))
    assert (series["displacement"].diff("match") > 0).all()
    assert (series["distance"].diff("match") < 0).all()


def test_the_default_recovers_the_phantom_best(numbers_of):
    rmse = numbers_of(phantom_means)["rmse"].to_series()
    assert rmse.idxmin() == "Default"
    assert rmse["Default"] < rmse["Naive mean"] / 3


def test_each_digit_has_two_real_clusters(numbers_of):
    membership = numbers_of(digit_clusters)["membership"]
    assert ((membership == 2).sum("image") >= 2).all()
    assert ((membership == 1).sum("image") >= 10).all()


def test_more_images_help_the_template_and_hardly_the_naive_mean(numbers_of):
    rmse = numbers_of(consistency, sizes=(5, 40), n_seeds=1)["rmse"].sel(seed=0, target="truth")
    ratio = (rmse.sel(n=40) / rmse.sel(n=5)).to_series()
    assert ratio["Default"] < 0.8 < ratio["Naive mean"]
