import numpy as np
import pytest
import xarray as xr
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from warpmix.mixture.describe.agreement import error_rate
from warpmix.mixture.simulation import varnish


def test_the_seed_fixes_the_sample_and_the_scans_its_noise():
    many, few = varnish(64, 3), varnish(1, 3)
    xr.testing.assert_identical(many, varnish(64, 3))
    assert many["labels"].equals(few["labels"]) and not many["labels"].equals(varnish(64, 4)["labels"])
    quiet, noisy = (sample["cube"].sel(band=slice(2400, 2000)).diff("band").std() for sample in (many, few))
    assert noisy / quiet == pytest.approx(8, rel=0.02)


def test_every_column_crosses_the_four_layers_in_order():
    labels = varnish(64)["labels"].values
    assert set(np.diff(labels, axis=0).ravel()) == {0, -1}
    assert (labels[0] == 4).all() and (labels[-1] == 1).all()
    assert 3 <= (labels == 3).sum(axis=0).mean() <= 5


def test_a_plain_mixture_degrades_with_the_noise():
    errors = []
    for sample in (varnish(64), varnish(1)):
        features = PCA(5, random_state=0).fit_transform(sample["cube"].values.reshape(-1, 1024))
        labels = GaussianMixture(4, n_init=3, random_state=0).fit_predict(features) + 1
        errors.append(error_rate(labels, sample["labels"].values.ravel()))
    assert errors[0] < 0.005 < errors[1]
