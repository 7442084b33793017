"""A simulated study: four sections of one varnish, measured on different days, and a library."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from warpmix.mixture.preprocess.spectral_axis import interpolator
from warpmix.mixture.simulation import (
    LAYERS,
    NOISE_OF_ONE_SCAN,
    SUBSTANCES,
    WAVENUMBERS,
    band_spectrum,
    varnish,
)

SCANS = 256
# Lead carboxylate, which forms in old oil: (position, width, absorbance) as in `SUBSTANCES`.
LEAD_SOAP = [
    (2918, 26, 0.55),
    (2849, 20, 0.42),
    (1540, 22, 0.30),
    (1513, 30, 0.62),
    (1463, 18, 0.2),
    (1418, 26, 0.3),
]


class Measurement(NamedTuple):
    shape: tuple[int, int]
    axis: np.ndarray
    shift: float
    gain: float
    n_specks: int


SECTIONS = (
    Measurement((56, 72), np.arange(3600, 899, -6.0), 0.0, 1.0, 0),
    Measurement((44, 60), np.arange(3800, 879, -6.0), 2.0, 0.8, 0),
    Measurement((50, 48), np.arange(860, 3700, 4.0), -1.5, 1.2, 0),
    Measurement((40, 72), np.arange(3600, 899, -6.0), 0.0, 0.9, 6),
)


def section(number: int) -> xr.Dataset:
    """The `cube` and true `labels` of section 1 to 4. The last alone has specks of lead soap, label 5."""
    measurement = SECTIONS[number - 1]
    rng = np.random.default_rng(number)
    height, width = measurement.shape
    scene = varnish(2**20, seed=number).isel(y=slice(0, height), x=slice(0, width))
    labels = scene["labels"].values.copy()
    spectra = scene["cube"].values.copy()
    y, x = np.indices(labels.shape)
    for column in np.linspace(6, width - 6, measurement.n_specks).astype(int):
        rows = np.flatnonzero(labels[:, column] == 2)
        is_speck = np.hypot(y - (rows.mean() if rows.size else height - 4), x - column) < rng.uniform(1.5, 3)
        labels[is_speck] = len(LAYERS) + 1
        spectra[is_speck] = 0.04 + band_spectrum(LEAD_SOAP) * rng.lognormal(0, 0.04, (is_speck.sum(), 1))
    spectra = interpolator(WAVENUMBERS + measurement.shift, measurement.axis)(spectra)
    noise = rng.standard_normal(spectra.shape, np.float32) * NOISE_OF_ONE_SCAN / SCANS**0.5
    return xr.Dataset(
        {
            "cube": (("y", "x", "band"), measurement.gain * spectra + noise, scene["cube"].attrs),
            "labels": (("y", "x"), labels),
        },
        {"y": scene["y"], "x": scene["x"], "band": ("band", measurement.axis, scene["band"].attrs)},
    )


def substances() -> xr.DataArray:
    """The pure spectra (spectrum, band) of all that the sections hold."""
    bands = SUBSTANCES | {"lead soap": LEAD_SOAP}
    axis = ("band", WAVENUMBERS, {"long_name": "Wavenumber", "units": "cm-1"})
    spectra = [band_spectrum(each) for each in bands.values()]
    return xr.DataArray(
        spectra, {"spectrum": list(bands), "band": axis}, ("spectrum", "band"), name="spectra"
    )
