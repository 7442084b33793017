"""A simulated infrared map of a varnish cross-section, after Cohen and Le Pennec's Stradivari sample."""

import numpy as np
import xarray as xr

SHAPE = (56, 72)
PIXEL_SIZE = 2.0  # µm
WAVENUMBERS = np.linspace(3900, 831, 1024)  # cm-1, falling as instruments write them
NOISE_OF_ONE_SCAN = 0.24  # absorbance

# Each band is (position in cm-1, full width at half height in cm-1, absorbance), at its usual assignment.
# fmt: off
SUBSTANCES = {
    "wood": [
        (3350, 330, 0.36), (2900, 110, 0.11), (1735, 42, 0.12), (1645, 60, 0.08), (1595, 30, 0.09),
        (1508, 20, 0.13), (1460, 28, 0.11), (1425, 28, 0.12), (1370, 30, 0.13), (1320, 30, 0.11),
        (1265, 45, 0.18), (1160, 28, 0.21), (1108, 36, 0.28), (1058, 42, 0.44), (1032, 44, 0.42),
        (897, 20, 0.06),
    ],
    "oil": [
        (3440, 260, 0.09), (2927, 48, 0.42), (2855, 30, 0.26), (1740, 36, 0.55), (1710, 30, 0.14),
        (1462, 28, 0.14), (1415, 24, 0.06), (1377, 22, 0.08), (1242, 55, 0.17), (1168, 55, 0.28),
        (1098, 36, 0.14), (975, 30, 0.06),
    ],
    "resin": [
        (3420, 280, 0.10), (2935, 65, 0.38), (2870, 36, 0.21), (2650, 150, 0.05), (1697, 38, 0.54),
        (1460, 28, 0.16), (1385, 22, 0.15), (1275, 48, 0.19), (1180, 42, 0.13), (1130, 30, 0.08),
        (955, 45, 0.06), (890, 22, 0.04),
    ],
    "pigment": [  # A red lake on alumina.
        (3400, 380, 0.30), (1640, 45, 0.22), (1570, 45, 0.30), (1465, 35, 0.20), (1410, 35, 0.18),
        (1295, 35, 0.14), (1080, 110, 0.30),
    ],
    "polyester": [
        (3500, 180, 0.04), (3060, 22, 0.04), (3028, 18, 0.06), (2945, 70, 0.17), (1728, 32, 0.62),
        (1600, 14, 0.07), (1580, 12, 0.05), (1493, 14, 0.10), (1452, 20, 0.16), (1380, 22, 0.08),
        (1280, 50, 0.44), (1160, 35, 0.17), (1122, 36, 0.32), (1068, 26, 0.23), (1040, 20, 0.09),
    ],
}
# fmt: on
# From the inside out; each layer's share of the substances above.
LAYERS = {
    "wood": (1, 0, 0, 0, 0),
    "oil layer": (0.15, 0.85, 0, 0, 0),
    "pigmented resin layer": (0, 0.55, 0.33, 0.12, 0),
    "embedding medium": (0, 0, 0, 0, 1),
}


def varnish(scans: int, seed: int = 0) -> xr.Dataset:
    """Simulate an infrared map of a varnished wood's cross-section.

    Each pixel mixes the substances of its layer by Beer and Lambert's law. Their amounts, the section's
    thickness and a sloping baseline vary from pixel to pixel, and the noise falls as 1 / sqrt(scans).

    Parameters
    ----------
    scans
        How many scans each spectrum averages.
    seed
        Fixes the sample, whatever the number of scans.

    Returns
    -------
    xarray.Dataset
        The `cube` (y, x, band), and its true `labels`.

    Examples
    --------
    >>> varnish(8)["cube"].shape
    (56, 72, 1024)
    """
    rng = np.random.default_rng(seed)
    labels = _layers(rng)
    amounts = np.array(list(LAYERS.values()))[labels - 1]
    amounts *= rng.lognormal(0, 0.05, amounts.shape) * rng.lognormal(0, 0.04, (*SHAPE, 1))
    slope = np.linspace(1, 0, len(WAVENUMBERS))
    baseline = rng.normal(0.04, 0.005, (*SHAPE, 2)) @ np.array([np.ones_like(slope), slope])
    clean = amounts @ np.array([band_spectrum(bands) for bands in SUBSTANCES.values()]) + baseline
    noise = np.random.default_rng([seed, scans]).standard_normal(clean.shape, np.float32)
    cube = (clean + NOISE_OF_ONE_SCAN / np.sqrt(scans) * noise).astype(np.float32)
    names = ", ".join(f"{label} {name}" for label, name in enumerate(LAYERS, 1))
    return xr.Dataset(
        {
            "cube": (("y", "x", "band"), cube, {"long_name": "Absorbance", "units": "absorbance"}),
            "labels": (("y", "x"), labels, {"long_name": f"Simulated layer: {names}"}),
        },
        {"band": ("band", WAVENUMBERS, {"long_name": "Wavenumber", "units": "cm-1"})}
        | {
            dim: (dim, PIXEL_SIZE * np.arange(n), {"units": "µm"}) for dim, n in zip("yx", SHAPE, strict=True)
        },
        {"title": f"Simulated varnish cross-section, at the noise of {scans} scan(s)"},
    )


def _layers(rng: np.random.Generator) -> np.ndarray:
    """Oblique, wavy layers: about 9 pixels of oil on the wood, under about 4 of resin."""
    y, x = np.indices(SHAPE)

    def wave(amplitude: float, period: float) -> np.ndarray:
        return amplitude * np.sin(2 * np.pi * (x / period + rng.random()))

    height = SHAPE[0] / 2 - y + 0.3 * (x - SHAPE[1] / 2) + wave(2, 45)
    tops = (-5 + wave(1.5, 17), 4 + wave(0.5, 29), 8 + wave(0.5, 23))
    return 1 + (height > np.array(tops)).sum(axis=0, dtype=np.int16)


def band_spectrum(bands: list[tuple[int, int, float]]) -> np.ndarray:
    """A sum of pseudo-Voigt bands, 30% Lorentzian."""
    position, width, height = np.array(bands).T[..., None]
    distance = (2 * (WAVENUMBERS - position) / width) ** 2
    return (height * (0.7 * 0.5**distance + 0.3 / (1 + distance))).sum(axis=0)
