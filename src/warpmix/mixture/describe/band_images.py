"""Images of a band's integral, or of the ratio of two."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.lazy import row_blocks
from warpmix.mixture.describe.variables import georeferencing, variable
from warpmix.mixture.preprocess.chain import STATE
from warpmix.mixture.preprocess.spectral_axis import band_widths, bands_in_window
from warpmix.parallel import serial_blas
from warpmix.settings.study import BandImage

# A ratio is left out where its denominator is below this share of its usual high values: it would be noise.
LEAST_DENOMINATOR = 0.02


@serial_blas()
def integrate_bands(preprocessed: xr.Dataset, images: Mapping[str, BandImage]) -> xr.Dataset:
    """`band_images` (band_image, y, x), in one pass over the preprocessed spectra."""
    if not images:
        raise InputError("name at least one band image, as in {'amide': [1600, 1700]}")
    axis = preprocessed["band"].values
    weights = np.zeros((len(axis), 2, len(images)))
    for index, (name, image) in enumerate(images.items()):
        for side, window in enumerate(filter(None, (image.band, image.over))):
            weights[:, side, index] = _weights(axis, window, image.baseline, f"the band image {name!r}")
    used = np.flatnonzero(weights.any(axis=(1, 2)))
    spectra = preprocessed["spectra"].variable
    offset = preprocessed[f"{STATE}offset"].values[used]
    sums = np.empty((2, len(images), *spectra.shape[:2]), np.float32)
    for rows in row_blocks(spectra.shape):
        sums[:, :, rows] = np.tensordot(weights[used], spectra[rows].values[..., used] + offset, (0, 2))
    for values, below, image in zip(*sums, images.values(), strict=True):
        if image.over and np.isfinite(below).any():
            is_sound = abs(below) > LEAST_DENOMINATOR * np.nanquantile(abs(below), 0.99)
            values /= np.where(is_sound, below, np.nan)
    units = preprocessed["band"].attrs.get("units", "")
    coords = {
        "band_image": np.array(list(images), object),
        "definition": (
            "band_image",
            np.array([_definition(image, units) for image in images.values()], object),
        ),
        "y": preprocessed["y"].variable,
        "x": preprocessed["x"].variable,
    }
    stack = variable("band_image y x", sums[0], "Integral of a band, or ratio of two")
    return xr.Dataset({"band_images": stack}, coords, {"title": "Band images"} | georeferencing(preprocessed))


def _weights(axis: np.ndarray, window: tuple[float, float], baseline: str, what: str) -> np.ndarray:
    """spectrum @ weights is the integral over `window`, or the value at a single position."""
    bands = bands_in_window(axis, window, what)
    weights = np.zeros(len(axis))
    if window[0] == window[1]:
        weights[bands] = 1
        return weights
    if len(bands) < 3:
        raise InputError(
            f"{what} has {len(bands)} of the cube's bands in its range; widen it, or give one position"
        )
    widths = band_widths(axis[bands])
    weights[bands] = widths
    if baseline == "line":
        rise = widths @ np.interp(axis[bands], axis[bands[[0, -1]]], (0, 1))
        weights[bands[[0, -1]]] -= (widths.sum() - rise, rise)
    return weights


def _definition(image: BandImage, units: str) -> str:
    def words(window: tuple[float, float]) -> str:
        if window[0] == window[1]:
            return f"value at {window[0]:g} {units}".strip()
        floor = "above the line between its ends" if image.baseline == "line" else "above zero"
        return f"integral from {min(window):g} to {max(window):g} {units}".strip() + f" {floor}"

    return ", over the ".join(words(window) for window in (image.band, image.over) if window)
