"""From the steps of a config to corrections; and the same steps for spectra that come from a file."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.mixture.preprocess import corrections
from warpmix.mixture.preprocess.corrections import Correction
from warpmix.mixture.preprocess.other_spectra import as_absorbance, as_spectra, onto_axis, refuse_holes
from warpmix.mixture.preprocess.repair import typical_spectrum
from warpmix.mixture.preprocess.spectral_axis import band_picker, bands_in_ranges
from warpmix.settings.preprocessing import Emsc, Preprocessing, Step

STATE = "preprocessing_"
"""How the names of the variables that record a preprocessing begin."""


class Chain:
    """Corrections that follow one another, on the `bands` of a cube whose spectral axis is `source`.

    `learned` holds EMSC's spectra by the number of their step. Those that it lacks are added to it.
    """

    def __init__(self, source: xr.DataArray, bands: np.ndarray, learned: dict[str, np.ndarray]) -> None:
        self.source = source
        self.bands = bands
        self.learned = learned
        self.axis = source.values[bands].astype(float)
        """The axis after the last correction."""
        self.notes: list[str] = []
        self.links: list[tuple[Step, Correction]] = []

    def add(self, step: Step, number: int, sample: np.ndarray) -> Correction:
        """The correction of one more step. `sample` holds spectra as they reach it."""
        correction = self._correction(step, number, sample)
        if step.keep or step.cut or step.bin:
            self.axis = correction(self.axis[None])[0]
        self.links.append((step, correction))
        return correction

    def follow(self, spectra: xr.DataArray, what: str) -> np.ndarray:
        """`spectra` (spectrum, band), from any axis, after the corrections; NaN where they have no values.

        `what` names them in a refusal.
        """
        values = onto_axis(spectra, self.source, what)[:, self.bands]
        is_known = np.isfinite(values)
        axis = self.source.values[self.bands]
        for spectrum, known in zip(values, is_known, strict=True):
            spectrum[:] = np.interp(axis, axis[known], spectrum[known]) if known.any() else 1
        coverage = is_known.astype(float)
        for step, correction in self.links:
            values = as_absorbance(values) if step.absorbance else correction(values)
            if step.keep or step.cut or step.bin:
                coverage = correction(coverage)
        return np.where(coverage == 1, values, np.nan)

    def _correction(self, step: Step, number: int, sample: np.ndarray) -> Correction:
        if step.absorbance:
            return self._absorbance(step.absorbance, sample)
        if step.baseline:
            return corrections.baseline(self.axis, step.baseline)
        if step.savgol:
            return corrections.savgol(self.axis, step.savgol)
        if step.emsc:
            return self._emsc(step.emsc, number, sample)
        if step.snv:
            return corrections.snv
        if step.normalise:
            return corrections.normaliser(self.axis, step.normalise)
        if step.bin:
            return corrections.binner(self.axis, step.bin)
        return band_picker(np.flatnonzero(bands_in_ranges(self.axis, [step])))

    def _absorbance(self, scale: str, sample: np.ndarray) -> Correction:
        if np.median(sample) <= 0:
            raise InputError("absorbance needs a transmittance, but most values are not positive")
        full_scale = {"auto": corrections.full_scale_of(sample), "fraction": 1, "percent": 100}[scale]
        self.notes.append(f"Values were read as transmittance out of {full_scale}.")
        return partial(corrections.absorbance, full_scale=full_scale)

    def _emsc(self, settings: Emsc, number: int, sample: np.ndarray) -> Correction:
        reference = f"reference_{number}"
        interferents = f"interferents_{number}"
        if reference not in self.learned:
            if settings.reference is None:
                self.learned[reference] = typical_spectrum(sample)
            else:
                self.learned[reference] = self._whole([settings.reference], "emsc's reference").mean(axis=0)
            if settings.interferents:
                self.learned[interferents] = self._whole(settings.interferents, "emsc's interferent")
        unwanted = self.learned.get(interferents, np.empty((0, len(self.axis))))
        return corrections.emsc(self.axis, self.learned[reference], unwanted, settings.order)

    def _whole(self, sources: Sequence[Any], what: str) -> np.ndarray:
        values = np.vstack([self.follow(as_spectra(source), what) for source in sources])
        refuse_holes(values, self.axis, what)
        return values


def learned_from(state: xr.Dataset) -> dict[str, np.ndarray]:
    """The arrays that a preprocessing has recorded in `state`."""
    names = [str(name) for name in state.data_vars if str(name).startswith(STATE)]
    return {name.removeprefix(STATE): state[name].values for name in names}


def settings_from(state: xr.Dataset) -> Preprocessing:
    """The settings of the preprocessing that `state` records."""
    return Preprocessing.parse(json.loads(state[f"{STATE}axis"].attrs["steps"]))


def preprocess_spectra(spectra: xr.DataArray, state: xr.Dataset, what: str) -> np.ndarray:
    """A library's `spectra` after the steps that `state` records, so that they compare with the cube's.

    The result is (spectrum, preprocessed band), NaN where a spectrum has no values.
    """
    learned = learned_from(state)
    chain = Chain(state[f"{STATE}axis"], learned["bands"], learned)
    for number, step in enumerate(settings_from(state).all_steps()):
        if not (step.despike or step.threshold):
            chain.add(step, number, np.ones((1, len(chain.axis))))
    return chain.follow(spectra, what)
