"""Excerpts on one spectral axis and at one brightness, as a single cube that the usual stages fit."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from warpmix.annotations import Annotations, with_common_numbers
from warpmix.errors import InputError
from warpmix.lazy import lazy_variable
from warpmix.mixture.describe.variables import variable
from warpmix.mixture.preprocess.alignment import find_shift, main_shapes
from warpmix.mixture.preprocess.corrections import normalise
from warpmix.mixture.preprocess.repair import blank_markers
from warpmix.mixture.preprocess.spectral_axis import counts_bands, covers, in_units_of, interpolator
from warpmix.mixture.samples.excerpts import Layout
from warpmix.parallel import serial_blas

N_SPECTRA = 512
# Spectra within this angle are one material, unless noise and variety part a sample's own by more.
SAME_MATERIAL = np.radians(2)
# With fewer of a sample's spectra like those of the samples before it, its brightness is left alone.
LEAST_MATCHED = 0.05


@serial_blas()
def pool_excerpts(excerpts: Mapping[str, xr.Dataset], align: bool, match_brightness: bool) -> xr.Dataset:
    """The mosaic `cube` and its `annotations`, and each sample's `shift` and `gain`.

    The axis is the coarsest sample's, where all samples have values. Each sample is matched to those before
    it on the materials that they share.
    """
    band, positions = _common_axis(excerpts)
    layout = Layout.of([excerpt["annotations"].shape for excerpt in excerpts.values()])
    dtype = np.result_type(*(excerpt["spectra"].dtype for excerpt in excerpts.values()))
    mosaic = np.full((*layout.shape, band.size), np.nan, dtype)
    annotations = np.zeros(layout.shape, np.int32)
    marks = with_common_numbers(
        [Annotations.from_variable(each["annotations"]) for each in excerpts.values()]
    )
    owners = np.zeros(layout.shape, np.int32)
    shifts = np.zeros(len(excerpts))
    gains = np.ones(len(excerpts))
    earlier = np.empty((0, band.size))
    rng = np.random.default_rng(0)
    for index, (name, excerpt) in enumerate(excerpts.items()):
        values = excerpt["spectra"].values
        some = _some_spectra(values, rng)
        own = _resampled(some, positions[name], band.values)
        shared = np.isfinite(own).all(axis=0) & np.isfinite(earlier).all(axis=0)
        if index and align and shared.sum() > 1:
            shapes = main_shapes(earlier[:, shared])
            shifts[index] = find_shift(shapes, band.values[shared], own[:, shared])
            own = _resampled(some, positions[name] - shifts[index], band.values)
            shared &= np.isfinite(own).all(axis=0)
        if index and match_brightness and shared.any():
            gains[index] = _gain(own[:, shared], earlier[:, shared])
        earlier = rng.permutation(
            np.vstack([earlier[: N_SPECTRA * index // (index + 1)], own / gains[index]])
        )
        earlier = earlier[:N_SPECTRA]
        mosaic[layout.places[index]] = _resampled(values, positions[name] - shifts[index], band.values)
        mosaic[layout.places[index]] /= gains[index]
        owners[layout.places[index]] = index
        annotations[layout.places[index]] = marks[index].labels

    units = next(iter(excerpts.values()))["spectra"].attrs.get("units")
    variables = {
        "cube": variable("y x band", mosaic, "Excerpts of all samples", units),
        "annotations": Annotations(annotations, marks[0].names).to_variable(),
        "shift": variable("sample", shifts, "Shift of the spectral axis, undone", band.attrs.get("units")),
        "gain": variable("sample", gains, "Brightness against the first sample, divided out"),
    }
    numbers = variable("y x", owners, "Index of the sample that the pixel is from")
    coords = {"band": band.variable, "sample": list(excerpts), "sample_number": numbers}
    return xr.Dataset(variables, coords, {"title": "Pooled samples"})


def harmonise(cube: xr.DataArray, pool: xr.Dataset, name: str) -> xr.DataArray:
    """The whole sample `name` on the axis and at the brightness of the `pool`, computed as it is read."""
    shift = float(pool["shift"].sel(sample=name))
    gain = float(pool["gain"].sel(sample=name))
    band = pool["band"]
    positions = in_units_of(cube["band"], band, (name, "the other samples"))
    dtype = np.result_type(cube.dtype, np.float32)

    def read(rows: slice) -> np.ndarray:
        block = cube.variable[rows].values.astype(dtype)
        blank_markers(block)
        return _resampled(block, positions - shift, band.values) / gain

    values = lazy_variable(("y", "x", "band"), (*cube.shape[:2], band.size), dtype, read)
    coords = {"y": cube["y"].variable, "x": cube["x"].variable, "band": band.variable}
    return xr.DataArray(values, coords, attrs=cube.attrs)


def _common_axis(excerpts: Mapping[str, xr.Dataset]) -> tuple[xr.DataArray, dict[str, np.ndarray]]:
    """The rising axis of the pool, and each sample's positions in its units."""
    axes = {name: excerpt["band"] for name, excerpt in excerpts.items()}
    first_name, first = next(iter(axes.items()))
    for name, axis in axes.items():
        is_numbered = [counts_bands(each.values) for each in (first, axis)]
        if any(is_numbered) and not (all(is_numbered) and np.array_equal(first.values, axis.values)):
            raise InputError(
                f"{first_name} has {first.size} bands and {name} {axis.size}, and without both spectral axes "
                "they cannot be matched; give the axes, or use samples with the same bands"
            )
    positions = {name: in_units_of(axis, first, (name, first_name)) for name, axis in axes.items()}
    rising = {name: np.unique(positions[name][_live_bands(each, name)]) for name, each in excerpts.items()}
    # Rounded, so that the first sample's axis is kept unless another is really coarser.
    common = max(
        rising.values(), key=lambda axis: float(f"{np.median(np.diff(axis)):.2g}") if axis.size > 1 else 0
    )
    least = min(2, len(common))
    for name, own in rising.items():
        is_covered = covers(own, common)
        if is_covered.sum() < least:
            raise InputError(
                f"the spectral axis of {name} ({own[0]:g} to {own[-1]:g}) does not overlap that of the "
                f"other samples ({common[0]:g} to {common[-1]:g}); check the units, or leave it out"
            )
        common = common[is_covered]
    return xr.DataArray(common, dims="band", attrs=first.attrs), positions


def _live_bands(excerpt: xr.Dataset, name: str) -> np.ndarray:
    values = excerpt["spectra"].values
    is_known = np.isfinite(values)
    if not (is_known & (values != 0)).any():
        raise InputError(f"{name} has no valid pixel: each is masked, all zero or NaN; leave it out")
    counts = is_known.sum(axis=(0, 1))
    return counts > counts.max() / 2


def _resampled(spectra: np.ndarray, positions: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return spectra if np.array_equal(positions, wanted) else interpolator(positions, wanted)(spectra)


def _some_spectra(excerpt: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pixels with data, their gaps filled with the band's median."""
    spectra = excerpt.reshape(-1, excerpt.shape[2])
    has_data = np.flatnonzero((np.isfinite(spectra) & (spectra != 0)).any(axis=1))
    some = spectra[rng.permutation(has_data)[:N_SPECTRA]].astype(float)
    known = np.ma.masked_invalid(some)
    return np.where(np.isfinite(some), some, np.ma.median(known, axis=0).filled(np.nan))


def _gain(spectra: np.ndarray, earlier: np.ndarray) -> float:
    """The median ratio of lengths between `spectra` and the `earlier` ones that have their shape."""
    shapes = np.linalg.qr(main_shapes(np.vstack([spectra, earlier])).T).Q  # They leave out most of the noise.
    ours = spectra @ shapes
    theirs = earlier @ shapes
    cosines = normalise(ours) @ normalise(theirs).T
    among_ours = normalise(ours) @ normalise(ours).T - 2 * np.eye(len(ours))
    usual = np.arccos(np.median(among_ours.max(axis=1)).clip(-1, 1)) if len(ours) > 1 else 0
    is_matched = cosines.max(axis=1) > np.cos(np.clip(2 * usual, SAME_MATERIAL, 10 * SAME_MATERIAL))
    if is_matched.mean() < LEAST_MATCHED:
        return 1.0
    partners = theirs[cosines.argmax(axis=1)]
    return float(
        np.median(np.linalg.norm(ours[is_matched], axis=1) / np.linalg.norm(partners[is_matched], axis=1))
    )
