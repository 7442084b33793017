"""What was done to the spectra before the fit, in words: the bands that were dropped, and each step."""

from itertools import groupby, takewhile

import numpy as np
import xarray as xr

from warpmix.mixture.preprocess.chain import STATE, settings_from
from warpmix.mixture.preprocess.spectral_axis import bands_in_ranges
from warpmix.plots.pages.cubes.levels import band_decimals
from warpmix.plots.pages.html import listing
from warpmix.plots.pages.report import Report
from warpmix.plots.spectra import constant_bands, pretty_units
from warpmix.settings.preprocessing import Normalise, Step

MOST_RANGES = 200


def add_preprocessing(report: Report, model: xr.Dataset) -> None:
    """`model` is a segmentation, with the state of its preprocessing."""
    settings = settings_from(model)
    report.add(
        "cubes/preprocessing.html",
        dropped=_dropped_bands(model),
        steps=[describe_step(step) for step in settings.all_steps()],
        is_asked=bool(settings.steps),
        units=pretty_units(model["band"]),
    )


def _dropped_bands(model: xr.Dataset) -> list[dict]:
    """For each cause, how many bands it took, and their positions as ranges."""
    axis = model[f"{STATE}axis"].values
    left = np.ones(len(axis), bool)
    left[model[f"{STATE}bands"].values] = False
    ranges = takewhile(lambda step: step.keep or step.cut or step.despike, settings_from(model).steps)
    mean = model["mean_spectrum"].values
    causes = {
        "Outside the ranges asked for": ~bands_in_ranges(axis, ranges),
        "Without data": np.isnan(mean).all(axis=0),
        "Dead: the same at every pixel": constant_bands(mean, model["spread"].values),
        "Copies of other bands, or otherwise unusable": left.copy(),
    }
    dropped = []
    for cause, bands in causes.items():
        if (bands := bands & left).any():
            dropped.append({"cause": cause, "count": int(bands.sum()), "ranges": _as_ranges(axis, bands)})
            left &= ~bands
    return dropped


def _as_ranges(axis: np.ndarray, selected: np.ndarray) -> str:
    order = np.argsort(axis, kind="stable")
    decimals = band_decimals(axis)
    runs = [list(run) for is_selected, run in groupby(order, selected.__getitem__) if is_selected]
    ends = [dict.fromkeys(f"{axis[band]:.{decimals}f}" for band in (run[0], run[-1])) for run in runs]
    texts = ["–".join(pair) for pair in ends]
    return ", ".join(texts[:MOST_RANGES] + ["…"] * (len(texts) > MOST_RANGES))


def describe_step(step: Step) -> str:
    """A step of preprocessing as a paper's methods would put it."""
    if ranges := step.keep or step.cut:
        return f"{'Kept only' if step.keep else 'Cut out'} {listing([_window(each) for each in ranges])}"
    if step.baseline:
        options = "".join(f", {key} = {value}" for key, value in step.baseline.options.items())
        return f"Subtracted a baseline ({step.baseline.method}{options})"
    if savgol := step.savgol:
        what = f"Took derivative {savgol.derivative}" if savgol.derivative else "Smoothed"
        return (
            f"{what} by Savitzky-Golay, over {savgol.window} bands with a polynomial of degree {savgol.order}"
        )
    if emsc := step.emsc:
        removing = f", removing {listing(list(map(str, emsc.interferents)))}" if emsc.interferents else ""
        towards = emsc.reference or "the cube's typical spectrum"
        return f"Corrected scatter by EMSC of degree {emsc.order}, towards {towards}{removing}"
    if threshold := step.threshold:
        limits = {"above": threshold.above, "below": threshold.below}
        tests = [f"{side} {limit:g}" for side, limit in limits.items() if limit is not None]
        return f"Kept the pixels whose value at {_window(threshold.band)} is {listing(tests)}"
    if step.normalise:
        return f"Divided each spectrum by its {_norm(step.normalise)}"
    return {
        "absorbance": "Turned transmittance or reflectance into absorbance",
        "despike": "Looked for spikes, such as cosmic rays, and repaired any",
        "snv": "Gave each spectrum mean 0 and standard deviation 1 (SNV)",
        "bin": f"Averaged each {step.bin} adjacent bands",
    }.get(step.name, step.name)


def _norm(normalise: Normalise) -> str:
    for what, where in (("area", normalise.area), ("peak", normalise.peak)):
        if where:
            return what if where is True else f"{what} at {_window(where)}"
    return "length"


def _window(ends: tuple[float, float]) -> str:
    return "–".join(dict.fromkeys(f"{end:g}" for end in sorted(ends)))
