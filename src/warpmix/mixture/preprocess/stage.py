"""The preprocessing stage: from a cube as it was read to spectra that a mixture can be fitted to."""

from collections.abc import Callable
from itertools import takewhile

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from warpmix.errors import InputError
from warpmix.lazy import BLOCK_VALUES, lazy_variable, row_blocks
from warpmix.mixture.describe.variables import georeferencing, map_coordinates
from warpmix.mixture.preprocess.alignment import find_shift, main_shapes, shift_note
from warpmix.mixture.preprocess.chain import STATE, Chain, learned_from, settings_from
from warpmix.mixture.preprocess.repair import blank_markers
from warpmix.mixture.preprocess.spectral_axis import band_picker, bands_in_ranges, counts_bands, resampler
from warpmix.mixture.preprocess.steps import Pipeline, Repaired
from warpmix.mixture.preprocess.survey import NO_VALID_PIXEL, survey
from warpmix.parallel import serial_blas
from warpmix.settings.preprocessing import Preprocessing

# A result of up to this many values is kept in memory; a larger one is computed as it is read.
KEPT_VALUES = 8 * BLOCK_VALUES
LEARNED = {
    "offset": "Offset, subtracted last",
    "reference": "EMSC's reference",
    "interferents": "EMSC's interferents",
    "shapes": "Leading spectral shapes, to which other cubes are aligned",
}
COUNTS = {
    "masked_pixels": "Pixels outside the mask, left unlabelled",
    "empty_pixels": "Pixels without data (NaN, infinite, all zero or a fill value), left unlabelled",
    "thresholded_pixels": "Pixels that fail the threshold, left unlabelled",
    "empty_bands": "Bands without data, dropped",
    "constant_bands": "Constant bands, dropped",
    "duplicate_bands": "Copies of other bands, dropped",
    "filled_values": "Missing values, filled from the bands beside them",
    "spikes": "Spikes, repaired",
}


@serial_blas()
def preprocess(cube: xr.DataArray, settings: Preprocessing, mask: ArrayLike | None = None) -> xr.Dataset:
    """Set aside the pixels and bands without data, fill the gaps, and run the steps of `settings`.

    `cube` is (y, x, band), and `mask` is non-zero at the pixels to use. In the result's `spectra` the
    axis rises, and a pixel is all finite or all NaN.
    """
    axis, inside = _axis(cube), _checked_mask(mask, cube)
    first_ranges = takewhile(lambda step: step.keep or step.cut or step.despike, settings.steps)
    bands = np.argsort(axis, kind="stable")
    bands = bands[bands_in_ranges(axis[bands], first_ranges)]
    found = survey(_reader(cube, band_picker(bands)), cube.shape, inside)
    dropped = {
        "empty_bands": found.is_empty,
        "constant_bands": found.is_constant,
        "duplicate_bands": found.is_duplicate,
    }
    is_used = ~np.any(list(dropped.values()), axis=0)
    if not is_used.any():
        raise InputError("all valid pixels have the same spectrum, so there is nothing to segment")
    bands = bands[is_used]
    sample = found.sample[:, is_used]
    learned = {"shapes": main_shapes(sample)} if settings.align else {}
    pipeline = Pipeline(settings.all_steps(), Chain(cube["band"], bands, learned), sample)
    counts = {name: flags.sum() for name, flags in dropped.items()}
    result = _run(cube, band_picker(bands), pipeline, inside, counts)
    if not result["valid"].any():
        raise InputError("no pixel passes the `threshold`; it tests the values after the steps before it")

    described = {"long_name": "Axis of the fitted cube", "steps": settings.model_dump_json()}
    result[f"{STATE}axis"] = (f"{STATE}source", axis, cube["band"].attrs | described)
    result[f"{STATE}bands"] = (f"{STATE}used", bands, {"long_name": "Indices of the bands that are used"})
    for name, values in pipeline.learned.items():
        dims = (f"{STATE}{name}_spectrum", f"{STATE}{name}_band")[-values.ndim :]
        result[STATE + name] = (dims, values, {"long_name": LEARNED[name.partition("_")[0]]})
    return result


def preprocessing_state(preprocessed: xr.Dataset) -> xr.Dataset:
    """The few variables that `apply_preprocessing` needs, to be saved with a model."""
    return preprocessed[[name for name in preprocessed.data_vars if str(name).startswith(STATE)]].drop_attrs(
        deep=False
    )


@serial_blas()
def apply_preprocessing(cube: xr.DataArray, state: xr.Dataset, mask: ArrayLike | None = None) -> xr.Dataset:
    """Prepare another cube as the fitted one was: the same bands, steps and references.

    `state` is any Dataset that holds the variables of `preprocessing_state`. A cube on another spectral
    axis is resampled, if that axis covers the bands that are used.
    """
    state = preprocessing_state(state)
    fitted_axis, bands = state[f"{STATE}axis"], state[f"{STATE}bands"].values
    settings = settings_from(state)
    axis, inside = _axis(cube), _checked_mask(mask, cube)
    is_same = np.array_equal(axis, fitted_axis.values)
    if not is_same and (counts_bands(axis) or counts_bands(fitted_axis.values)):
        if len(axis) != len(fitted_axis):
            raise InputError(
                f"the cube has {len(axis)} bands and the model {len(fitted_axis)}, and without both "
                "spectral axes they cannot be matched; give the axes, or use cubes with the same bands"
            )
        is_same = True
    select = band_picker(bands) if is_same else resampler(cube["band"], fitted_axis[bands])
    learned = learned_from(state)
    sample = survey(_reader(cube, select), cube.shape, inside).sample
    shift = find_shift(learned["shapes"], fitted_axis.values[bands], sample) if "shapes" in learned else 0
    if shift:
        select = resampler(fitted_axis if is_same else cube["band"], fitted_axis[bands], shift)
        sample = survey(_reader(cube, select), cube.shape, inside).sample
    pipeline = Pipeline(settings.all_steps(), Chain(fitted_axis, bands, learned), sample)
    if not is_same:
        pipeline.notes.append("The spectra were resampled to the model's spectral axis.")
    if shift:
        pipeline.notes.append(shift_note(shift, fitted_axis))
    return _run(cube, select, pipeline, inside, {}).assign(state.data_vars)


def _run(
    cube: xr.DataArray, select: Callable, pipeline: Pipeline, mask: np.ndarray, counts: dict[str, int]
) -> xr.Dataset:
    """Pass over the cube for the valid pixels and the counts, and gather the result."""
    read = _reader(cube, select)

    def repaired(rows: slice, suspects: np.ndarray) -> Repaired:
        """`suspects` are the pixels of these rows that may have spikes; they need the rows around."""
        halo = int(suspects.any())
        above, below = min(halo, rows.start), min(halo, len(mask) - rows.stop)
        wide = slice(rows.start - above, rows.stop + below)
        parts = pipeline.repair(read(wide), mask[wide], np.pad(suspects, ((above, below), (0, 0))))
        return Repaired(*(part[above : above + len(suspects)] for part in parts))

    dims, shape = ("y", "x", "band"), (*mask.shape, len(pipeline.axis))
    is_kept = np.prod(shape) <= KEPT_VALUES
    kept = np.empty(shape if is_kept else 0, np.float32)
    valid, (n_filled, n_spikes) = np.empty_like(mask), np.empty((2, *mask.shape), int)
    has_data = np.empty_like(mask)
    for rows in row_blocks(cube.shape):
        block, valid[rows], n_filled[rows], n_spikes[rows] = repaired(
            rows, mask[rows] & bool(pipeline.despiker)
        )
        has_data[rows] = valid[rows]
        if is_kept:
            kept[rows] = pipeline.finish(block, valid[rows])
        elif pipeline.thresholds:
            pipeline.finish(block, valid[rows])
    if not has_data.any():
        raise InputError(f"{NO_VALID_PIXEL}; check the file and the mask")

    def finished(rows: slice) -> np.ndarray:
        blocks = row_blocks((rows.stop - rows.start, *cube.shape[1:]))  # The input may have many more bands.
        pieces = [slice(rows.start + block.start, rows.start + block.stop) for block in blocks]
        return np.concatenate([pipeline.finish(*repaired(p, n_spikes[p] > 0)[:2]) for p in pieces])

    spectra = xr.Variable(dims, kept) if is_kept else lazy_variable(dims, shape, np.float32, finished)
    spectra.attrs["long_name"] = "Preprocessed spectra"
    counts = counts | {"masked_pixels": (~mask).sum(), "empty_pixels": (mask & ~has_data).sum()}
    if pipeline.thresholds:
        counts["thresholded_pixels"] = (has_data & ~valid).sum()
    counts["filled_values"], counts["spikes"] = n_filled.sum(), n_spikes.sum()
    notes = [f"{text}: {counts[name]:,}." for name, text in COUNTS.items() if counts.get(name)]
    return xr.Dataset(
        {"spectra": spectra, "valid": (dims[:2], valid, {"long_name": "Pixel is used"})}
        | {name: ((), count, {"long_name": COUNTS[name]}) for name, count in counts.items()},
        map_coordinates(cube) | {"band": ("band", pipeline.axis, cube["band"].attrs)},
        {"title": "Preprocessed spectra", "notes": "\n".join(notes + pipeline.notes)} | georeferencing(cube),
    )


def _reader(cube: xr.DataArray, select: Callable[[np.ndarray], np.ndarray]) -> Callable[[slice], np.ndarray]:
    """Reads rows as floats; `select` copies the bands, so that the cube itself is never written to."""
    dtype = np.result_type(cube.dtype, np.float32)

    def read(rows: slice) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # Resampling may meet infinite values.
            block = np.ascontiguousarray(select(cube.variable[rows].values), dtype)
        blank_markers(block)
        return block

    return read


def _axis(cube: xr.DataArray) -> np.ndarray:
    if cube.dims != ("y", "x", "band") or not cube.size:
        raise InputError(f"a cube needs the dimensions (y, x, band), none empty, not {dict(cube.sizes)}")
    axis = cube["band"].values
    if axis.dtype.kind not in "iuf" or not np.isfinite(axis).all():
        raise InputError("the spectral axis must hold a finite number for each band")
    return axis.astype(float)


def _checked_mask(mask: ArrayLike | None, cube: xr.DataArray) -> np.ndarray:
    inside = np.ones(cube.shape[:2], bool) if mask is None else np.nan_to_num(np.asarray(mask)) != 0
    if inside.shape != cube.shape[:2]:
        raise InputError(f"the mask has shape {inside.shape}, but the cube has {cube.shape[:2]} pixels")
    return inside
