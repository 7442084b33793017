"""The unmixing stage: from preprocessed spectra to endmembers, abundances and a residual."""

import numpy as np
import xarray as xr
from scipy.linalg import orth

from warpmix.errors import InputError
from warpmix.lazy import row_blocks
from warpmix.mixture.describe.variables import georeferencing
from warpmix.mixture.preprocess.chain import STATE, preprocess_spectra
from warpmix.mixture.preprocess.corrections import normalise
from warpmix.mixture.preprocess.other_spectra import as_spectra, refuse_holes
from warpmix.mixture.preprocess.stage import preprocessing_state
from warpmix.mixture.unmix.abundances import BrightnessPrior, shares_of
from warpmix.mixture.unmix.pure_pixels import archetypes, purest_means, without_repeats
from warpmix.mixture.unmix.simplex import likeliest_simplex, overhang
from warpmix.mixture.unmix.subspace import CLEAR_GAP, NOISE_SPREAD, Cloud, sample_cube
from warpmix.parallel import serial_blas
from warpmix.settings.study import MOST_COMPONENTS, Unmixing

# More components than this are not chosen unasked: they would be variants of one another.
MOST_CHOSEN = 12
# The overhang beyond which the purest pixels cannot be the corners. Noise is Gaussian, so little over 1
# is enough; the variation of real materials has longer tails.
OVERHANG_OF_NOISE = 1.1
OVERHANG_OF_VARIATION = 3.0
# A corner that lies this much further below zero than the pixels do is no substance, but a variation.
MOST_NEGATIVE = 0.25
ORIGINS = {
    "pixels": "Each is the mean of the pixels that are richest in it.",
    "simplex": "No pixel is pure, so they were extrapolated to the corners of the simplex of mixtures.",
    "given": "They were given.",
}


@serial_blas()
def unmix_cube(preprocessed: xr.Dataset, settings: Unmixing, seed: int) -> xr.Dataset:
    """`endmembers`, found or given, and the maps of `abundances`, `brightness` and `residual`.

    The cube is read a block of rows at a time.
    """
    valid = preprocessed["valid"].values.astype(bool)
    if preprocessed[f"{STATE}offset"].any():
        raise InputError(
            "the spectra differ by too little to be unmixed; subtract the offset that they share"
        )
    pixels, means = sample_cube(preprocessed["spectra"].variable, valid, seed)
    if settings.endmembers is None:
        endmembers, origin = find_endmembers(pixels, means, settings.n_components, seed)
        names = [f"component {number}" for number in range(1, len(endmembers) + 1)]
    else:
        given = as_spectra(settings.endmembers)
        endmembers = _checked(preprocess_spectra(given, preprocessed, "an endmember"), preprocessed["band"])
        origin = "given"
        names = given["spectrum"].values.tolist()
    # One orthonormal frame holds the sample and the endmembers, however many bands there are.
    frame = orth(normalise(np.vstack([pixels.directions, endmembers])).T, rcond=1e-6)
    points = pixels.points @ (pixels.directions @ frame)
    prior = BrightnessPrior.estimate(points, pixels.weights, endmembers @ frame)
    model = xr.Dataset(
        {
            "endmembers": (("component", "band"), endmembers, {"long_name": "Pure spectrum, preprocessed"}),
            "brightness_mean": ((), prior.mean, {"long_name": "Mean of the prior on brightness"}),
            "brightness_weight": ((), prior.weight, {"long_name": "Weight of the prior on brightness"}),
        },
        {
            "component": np.arange(1, len(names) + 1),
            "component_name": ("component", np.array(names, object)),
            "band": preprocessed["band"].variable,
        },
        {"title": "Unmixing", "origin": origin, "reason": ORIGINS[origin]},
    )
    return apply_unmixing(preprocessed, model)


@serial_blas()
def apply_unmixing(preprocessed: xr.Dataset, model: xr.Dataset) -> xr.Dataset:
    """The maps of a cube, with the endmembers of `model`, which must have been preprocessed alike."""
    valid = preprocessed["valid"].values.astype(bool)
    endmembers = model["endmembers"].values
    prior = BrightnessPrior(float(model["brightness_mean"]), float(model["brightness_weight"]))
    frame = np.linalg.qr(endmembers.T).Q
    corners = endmembers @ frame
    abundances = np.full((*valid.shape, len(endmembers)), np.nan, np.float32)
    brightness = np.full(valid.shape, np.nan, np.float32)
    residual = np.full(valid.shape, np.nan, np.float32)
    power = 0.0
    for rows in row_blocks(preprocessed["spectra"].shape):
        spectra = preprocessed["spectra"].variable[rows].values[valid[rows]].astype(float)
        points = spectra @ frame
        amounts = prior.amounts(points, corners)
        squares = np.vecdot(spectra, spectra)
        misfit = squares - np.vecdot(points, points) + np.square(points - amounts @ corners).sum(axis=1)
        abundances[rows][valid[rows]] = shares_of(amounts)
        brightness[rows][valid[rows]] = amounts.sum(axis=1)
        residual[rows][valid[rows]] = np.sqrt(np.maximum(misfit, 0) / len(frame))
        power += squares.sum()
    unexplained = (
        np.square(residual[valid], dtype=float).sum() * len(frame) / max(power, np.finfo(float).tiny)
    )
    mean_abundance = np.nansum(abundances, axis=(0, 1), dtype=float) / max(valid.sum(), 1)
    maps = {
        "abundances": (("y", "x", "component"), abundances, {"long_name": "Share of the component"}),
        "brightness": (("y", "x"), brightness, {"long_name": "Factor on the mixed spectrum"}),
        "residual": (("y", "x"), residual, {"long_name": "Root mean square of what the fit leaves"}),
        "mean_abundance": (
            "component",
            mean_abundance,
            {"long_name": "Mean share"},
        ),
        "lack_of_fit": (
            (),
            np.sqrt(unexplained),
            {"long_name": "Norm of the residual over that of the spectra"},
        ),
    }
    kept = model[["endmembers", "brightness_mean", "brightness_weight"]]
    result = kept.assign(maps | dict(preprocessing_state(preprocessed).variables))
    result = result.assign_coords(y=preprocessed["y"].variable, x=preprocessed["x"].variable)
    return result.assign_attrs(georeferencing(preprocessed), notes=preprocessed.attrs.get("notes", ""))


def find_endmembers(
    pixels: Cloud, means: Cloud, n_components: int | None, seed: int
) -> tuple[np.ndarray, str]:
    """The pure spectra (component, band), most abundant first, and the key of `ORIGINS` that gave them."""
    most = len(pixels.powers)
    if n_components and n_components > most:
        raise InputError(f"{n_components} components need as many bands and pixels; ask for {most} at most")
    n = n_components or min(max(pixels.count_components(), means.count_components()), MOST_CHOSEN)
    # Local means blur small things, so they are used only if they lift the weakest component out of noise.
    is_noisy = pixels.gap(n) < min(CLEAR_GAP**2, means.gap(n) / 2)
    cloud = means if is_noisy else pixels
    corners = purest_means(cloud, archetypes(cloud, n, np.random.default_rng(seed)))
    is_noise_left = cloud.leftover(n) < NOISE_SPREAD * cloud.noise and n < most - 1
    limit = OVERHANG_OF_NOISE if is_noise_left else OVERHANG_OF_VARIATION
    is_solid = 1 < n < most and np.linalg.matrix_rank(corners[:, :n], rtol=1e-6) == n
    origin = "pixels"
    if is_solid and overhang(cloud, corners) > limit:
        extrapolated = likeliest_simplex(cloud, corners)
        if (
            _negativity(extrapolated @ cloud.directions)
            < _negativity(corners @ cloud.directions) + MOST_NEGATIVE
        ):
            corners = extrapolated
            origin = "simplex"
    if origin == "pixels" and not n_components:
        corners = without_repeats(cloud, corners)
    prior = BrightnessPrior.estimate(cloud.points, cloud.weights, corners)
    abundance = cloud.weights @ shares_of(prior.amounts(cloud.points, corners))
    return corners[np.argsort(-abundance, kind="stable")] @ cloud.directions, origin


def _negativity(spectra: np.ndarray) -> float:
    """The largest share of a spectrum's length that lies below zero."""
    return float(np.linalg.norm(normalise(spectra).clip(max=0), axis=1).max())


def _checked(endmembers: np.ndarray, band: xr.DataArray) -> np.ndarray:
    refuse_holes(endmembers, band.values, "an endmember")
    most = min(MOST_COMPONENTS, band.size)
    if len(endmembers) > most:
        raise InputError(f"{len(endmembers)} endmembers are given, and {most} can be unmixed; give fewer")
    if np.linalg.matrix_rank(endmembers, rtol=1e-7) < len(endmembers):
        raise InputError("one endmember is zero or a combination of the others, once preprocessed; remove it")
    return endmembers
