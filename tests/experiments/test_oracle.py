import json

import numpy as np
import pytest
import xarray as xr
from scipy.stats import multivariate_normal

from warpmix.experiments import oracle


def test_the_divergence_is_that_of_quadrature():
    truth, rng = oracle.true_proportions(2), np.random.default_rng(0)
    other = (np.full((2, 4), 0.5), np.array([[0.5, 0], [2, 2]]), np.array([np.eye(2), 0.7 * np.eye(2)]))
    grid = np.dstack(np.meshgrid(*[np.arange(-7, 10, 0.1)] * 2)).reshape(-1, 2)
    true_density, density = (
        weights.T
        @ [multivariate_normal(*gaussian).pdf(grid) for gaussian in zip(means, covariances, strict=True)]
        for weights, means, covariances in ((truth, oracle.MEANS, oracle.COVARIANCES), other)
    )
    expected = (
        2 * 0.1**2 * (true_density * np.log(2 * true_density / (true_density + density))).sum(axis=1).mean()
    )
    draws = oracle.draw(truth, rng.integers(4, size=400_000), rng)
    assert oracle.jensen_kullback(draws, *other) == pytest.approx(expected, rel=0.03)
    assert oracle.jensen_kullback(draws, truth, oracle.MEANS, oracle.COVARIANCES) == 0


def test_the_selected_model_follows_the_best_one_as_the_map_grows(tmp_path):
    oracle.run(tmp_path, sides=(12, 24), n_seeds=1)
    risk = xr.load_dataset(tmp_path / "oracle.nc")["loss"].mean("seed")
    selected, best, overfitted = (risk.sel(choice=name).values for name in ("slope", "best", "likelihood"))
    assert selected[1] < selected[0] and (best <= selected).all() and (selected < 2 * best).all()
    assert (overfitted > 2 * best).all()
    assert all(
        (tmp_path / f"{stem}.png").exists() for stem in json.loads((tmp_path / "captions.json").read_text())
    )
