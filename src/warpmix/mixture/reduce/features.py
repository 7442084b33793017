"""The reduction stage: from spectra to a few features, reading a block of rows at a time.

A spectrum S has the coordinates (S - `centre`) @ `loadings` on the axes that stand above the noise. The
features are (v - `view_centre`) @ `view_axes`, where v is the coordinates, or their shape and brightness.
"""

import numpy as np
import xarray as xr

from warpmix.lazy import row_blocks
from warpmix.mixture.describe.variables import map_coordinates
from warpmix.mixture.preprocess.outliers import replace_outliers
from warpmix.mixture.reduce.noise import measure_noise
from warpmix.mixture.reduce.novelty import Projection, describe_known, find_unknown
from warpmix.mixture.reduce.principal_axes import CANDIDATES, Spread, principal_axes
from warpmix.mixture.reduce.views import covariances, leading_axes, shape_and_brightness, two_views
from warpmix.mixture.smoothing import usual_step
from warpmix.parallel import serial_blas
from warpmix.settings.cubes import Reduction
from warpmix.settings.tuning import TUNED

PIXELS_FOR_A_FEATURE = 8
# While the axes are sought, no spectrum is longer than this many times the upper quartile.
LONGEST = 2
STATE = {
    "centre": (("input_band",), "Spectrum that is subtracted first"),
    "loadings": (("input_band", "coordinate"), "Weights of bands"),
    "band_noise": (("input_band",), "Noise of each band"),
    "replace_outliers": ((), "Outliers are replaced"),
    "metric": (("coordinate", "coordinate_2"), "Takes coordinates to the spectra's own units"),
    "dark": ((), "Length below which a spectrum has no shape"),
    "view_centre": (("view",), "Mean of what the features are made of"),
    "view_axes": (("view", "component"), "Weights of the features"),
}


@serial_blas()
def reduce_cube(preprocessed: xr.Dataset, settings: Reduction, seed: int) -> xr.Dataset:
    """`features` (y, x, component), NaN where there is no data, and the model that gives them."""
    spectra = preprocessed["spectra"].variable
    valid = preprocessed["valid"].values.astype(bool)
    affordable = min(settings.max_components, max(1, valid.sum() // PIXELS_FOR_A_FEATURE))
    most = min(settings.n_components or affordable, spectra.shape[2])
    model = _find_axes(spectra, valid, settings, most, seed)
    projection, n_replaced = _project(spectra, model)
    known = describe_known(projection)
    coordinates = projection.coordinates
    if settings.kind == "shape":
        noise = np.sqrt(usual_step(coordinates @ model["metric"].astype(np.float32), valid) / 2)
        model["dark"] = max(TUNED.dark_level * noise, 1e-6)  # A spectrum at the origin keeps a length.
    view = _view(coordinates, model)
    del coordinates, projection
    if settings.kind == "shape":
        centre, axes = two_views(view, valid, most)
    elif settings.kind == "projection":
        centre = np.zeros(most)
        axes = np.eye(most)
    else:
        centre, total, noise = covariances(view, valid)
        axes = leading_axes(total, noise if settings.kind == "mnf" else None, most)
    model["view_centre"] = centre
    model["view_axes"] = _with_fixed_signs(axes)
    state = {name: (STATE[name][0], value, {"long_name": STATE[name][1]}) for name, value in model.items()}
    return _result(view, model, n_replaced, preprocessed).assign(state).merge(known, combine_attrs="override")


@serial_blas()
def apply_reduction(preprocessed: xr.Dataset, saved: xr.Dataset) -> xr.Dataset:
    """The `features` of other spectra under a saved reduction, and which are `unknown` to it."""
    model = {name: saved[name].values for name in STATE if name in saved}
    projection, n_replaced = _project(preprocessed["spectra"].variable, model)
    unknown = np.zeros(projection.remainder.shape, bool)
    if "known_shapes" in saved:  # Format 1 does not say what it has seen.
        unknown = find_unknown(projection, saved)
    result = _result(_view(projection.coordinates, model), model, n_replaced, preprocessed)
    return result.assign(unknown=(("y", "x"), unknown))


def reduction_state(reduced: xr.Dataset) -> xr.Dataset:
    """The variables that `apply_reduction` needs."""
    return xr.Dataset({name: array.variable for name, array in reduced.items() if name != "features"})


def _find_axes(spectra: xr.Variable, valid: np.ndarray, settings: Reduction, most: int, seed: int) -> dict:
    gains = _gains(spectra, valid)
    noise = measure_noise(spectra, gains)
    n_bands = len(noise.mean)
    level = noise.level
    if settings.kind in ("pca", "projection"):
        level = np.full(n_bands, np.sqrt(np.mean(level**2)))
    model = {"centre": noise.mean, "band_noise": level, "replace_outliers": int(settings.replace_outliers)}
    if settings.kind == "projection":
        loadings = np.linalg.qr(np.random.default_rng(seed).normal(size=(n_bands, most)))[0]
        return model | {"loadings": loadings, "band_noise": np.ones(n_bands)}
    axes, n_signals = principal_axes(Spread(spectra, gains, noise.mean, level, settings.kind != "pca"), most)
    if n_bands > (CANDIDATES if settings.kind == "shape" else most):
        axes = axes[:, : max(n_signals, most if settings.n_components else 1)]
    if settings.kind == "shape":  # A shape is seen from the origin, so the mean spectrum is an axis too.
        axes = np.linalg.qr(np.column_stack([noise.mean / level, axes]))[0]
        units = np.ones(n_bands) if noise.is_counts else level / level.mean()
        model["centre"] = np.zeros(n_bands)
        model["metric"] = np.linalg.qr(units[:, None] * axes).R.T
    return model | {"loadings": axes / level[:, None]}


def _gains(spectra: xr.Variable, valid: np.ndarray) -> np.ndarray:
    """Factors (y, x) that keep a few very bright pixels from swaying the axes; 0 in holes."""
    lengths = np.empty(valid.shape)
    for rows in row_blocks(spectra.shape):
        block = spectra[rows].values
        lengths[rows] = np.sqrt(np.einsum("yxb,yxb->yx", block, block, dtype=float))
    longest = LONGEST * np.quantile(lengths[valid], 0.75) or 1.0
    return np.where(valid, longest / np.fmax(lengths, longest), 0).astype(np.float32)


def _project(spectra: xr.Variable, model: dict) -> tuple[Projection, int]:
    """The spectra on the model's axes, and the number of hot or dead pixels that were replaced."""
    noise = model.get("band_noise", np.ones(spectra.shape[2]))
    axes = (model["loadings"] * noise[:, None]).astype(np.float32)
    coordinates = np.empty((*spectra.shape[:2], axes.shape[1]), np.float32)
    left_out = np.empty(spectra.shape[:2], np.float32)
    noise_left_out = []
    for rows in row_blocks(spectra.shape):
        block = spectra[rows].values.reshape(-1, len(axes)) - model["centre"].astype(np.float32)
        block /= noise.astype(np.float32)
        inside = block @ axes
        block -= inside @ axes.T
        coordinates[rows] = inside.reshape(coordinates[rows].shape)
        left_out[rows] = np.vecdot(block, block).reshape(left_out[rows].shape)
        step = block[1::4] - block[:-1:4]  # Every fourth pair of neighbours is plenty for a median.
        noise_left_out.append(np.vecdot(step, step) / 2)
    squares = np.concatenate(noise_left_out)
    usual = np.nanmedian(squares) if np.isfinite(squares).any() else 0
    projection = Projection(coordinates, np.sqrt(np.maximum(left_out - usual, 0)))
    return projection, replace_outliers(*projection, spectra) if model["replace_outliers"] else 0


def _view(coordinates: np.ndarray, model: dict) -> np.ndarray:
    if "metric" not in model:
        return coordinates
    view = np.empty((*coordinates.shape[:2], coordinates.shape[2] + 1), np.float32)
    for rows in row_blocks(view.shape):
        view[rows] = shape_and_brightness(coordinates[rows] @ model["metric"].astype("f4"), model["dark"])
    return view


def _result(view: np.ndarray, model: dict, n_replaced: int, source: xr.Dataset) -> xr.Dataset:
    if "view_axes" in model:  # In format 1 the coordinates are the features.
        view -= model["view_centre"].astype(np.float32)
        view = view @ model["view_axes"].astype(np.float32)
    notes = f"Hot or dead pixels, given a neighbour's class: {n_replaced:,}." if n_replaced else ""
    return xr.Dataset(
        {"features": (("y", "x", "component"), view, {"long_name": "Features"})},
        map_coordinates(source),
        {"title": "Features of the spectra", "notes": notes},
    )


def _with_fixed_signs(axes: np.ndarray) -> np.ndarray:
    """Makes each column's largest weight positive, whatever sign the eigensolver chose."""
    return axes * np.where(axes.max(0) >= -axes.min(0), 1.0, -1.0)
