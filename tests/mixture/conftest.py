import numpy as np
import pytest
import xarray as xr
from scipy import ndimage


@pytest.fixture(scope="session")
def make_scene():
    def make(k=3, noise=0.3, shape=(30, 36), bands=40, seed=0, blur=0.0, labels=None):
        """A cube of wavy stripes, or of `labels`, and its labels from 1. Class means lie about 4 apart."""
        rng = np.random.default_rng(seed)
        if labels is None:
            y, x = np.indices(shape)
            labels = 1 + np.clip(k * (x + 2 * np.sin(y / 4)) / shape[1], 0, k - 1).astype(int)
        spectra = ndimage.gaussian_filter1d(rng.normal(size=(labels.max(), bands)), bands / 40, axis=1)
        spectra *= 3 / np.linalg.norm(spectra, axis=1, keepdims=True)
        cube = ndimage.gaussian_filter(5 + spectra[labels - 1], (blur, blur, 0))
        return (cube + rng.normal(0, noise, cube.shape)).astype(np.float32), labels

    return make


@pytest.fixture(scope="session")
def as_features():
    return lambda values: xr.Dataset(
        {
            "features": (("y", "x", "component"), values),
            "loadings": (("input_band", "component"), np.eye(values.shape[2])),
            "centre": ("input_band", np.zeros(values.shape[2])),
            "replace_outliers": 0,
        },
        attrs={"notes": ""},
    )
