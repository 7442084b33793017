"""The preprocessing steps of one cube, set up on a sample and then run on blocks of rows."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from warpmix.errors import InputError
from warpmix.mixture.preprocess import corrections
from warpmix.mixture.preprocess.corrections import Correction
from warpmix.mixture.preprocess.repair import Despiker, fill_gaps, typical_spectrum
from warpmix.mixture.preprocess.spectral_axis import band_picker, bands_in_ranges
from warpmix.mixture.preprocess.survey import NO_VALID_PIXEL
from warpmix.settings.preprocessing import Step


class Repaired(NamedTuple):
    """A block (y, x, band) and, for each pixel, whether it has data and what was mended."""

    block: np.ndarray
    valid: np.ndarray
    n_filled: np.ndarray
    n_spikes: np.ndarray


class Pipeline:
    """`steps` on spectra whose rising `axis` is given, after gaps are filled.

    `learned` holds what another cube must share: EMSC's references and the offset. What it lacks is
    taken from `sample` and added to it. Noise levels and the scale of transmittance are each cube's own.
    """

    def __init__(
        self, steps: Sequence[Step], axis: np.ndarray, sample: np.ndarray, learned: dict[str, np.ndarray]
    ) -> None:
        self.input_axis = self.axis = axis
        self.learned = learned
        self.notes: list[str] = []
        sample = sample[_has_data(sample, np.isfinite(sample))]
        if not len(sample):
            raise InputError(f"{NO_VALID_PIXEL} in the bands that are used; cut the ranges without data")
        typical = typical_spectrum(sample)
        self.typical = np.interp(axis, axis[~np.isnan(typical)], typical[~np.isnan(typical)])
        fill_gaps(sample, axis, self.typical)
        self.before: list[Correction] = []
        self.despiker: Despiker | None = None
        self.after: list[Correction] = []
        for number, step in enumerate(steps):
            if step.despike:
                self.despiker = Despiker.learn(sample, step.despike.threshold)
                self.before, self.after = self.after, []
            else:
                self.after.append(self._set_up(step, number, sample))
                sample = self.after[-1](sample)
        self.offset = learned.setdefault("offset", _offset(sample))
        if self.offset.any():
            self.notes.append("The typical spectrum dwarfs the variation about it, and was subtracted.")

    def repair(self, block: np.ndarray, mask: np.ndarray, suspects: np.ndarray) -> Repaired:
        """Fill the gaps of `block` (y, x, band), which is overwritten, and run the steps up to despiking.

        Spikes are sought in the pixels `suspects`, whose neighbours must be in the block too.
        """
        known = np.isfinite(block)
        valid = mask & _has_data(block, known)
        block[~valid] = self.typical
        n_filled = np.zeros(valid.shape, int) if known.all() else valid * (~known).sum(axis=2)
        if n_filled.any():
            fill_gaps(block.reshape(valid.size, -1), self.input_axis, self.typical)
        for correction in self.before:
            block = _correct(correction, block, valid)
        n_spikes = self.despiker.repair(block, valid, suspects) if self.despiker else np.zeros_like(n_filled)
        return Repaired(block, valid, n_filled, n_spikes)

    def finish(self, block: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """The other steps. The result is float32, and NaN at the pixels that are not valid."""
        for correction in self.after:
            block = _correct(correction, block, valid)
        block = (block - self.offset if self.offset.any() else block).astype(np.float32, copy=False)
        block[~valid] = np.nan
        return block

    def _set_up(self, step: Step, number: int, sample: np.ndarray) -> Correction:
        if step.absorbance:
            is_percent = np.median(sample) > 2 if step.absorbance == "auto" else step.absorbance == "percent"
            if np.median(sample) <= 0:
                raise InputError("absorbance needs a transmittance, but most values are not positive")
            self.notes.append(f"Values were read as transmittance out of {100 if is_percent else 1}.")
            return partial(corrections.absorbance, full_scale=100 if is_percent else 1)
        if step.baseline:
            return corrections.baseline(self.axis, step.baseline)
        if step.savgol:
            return corrections.savgol(self.axis, step.savgol)
        if step.emsc:
            reference = self.learned.setdefault(f"reference_{number}", typical_spectrum(sample))
            return corrections.emsc(self.axis, reference, step.emsc.order)
        if step.snv or step.normalise:
            return corrections.snv if step.snv else corrections.normalise
        bands = np.flatnonzero(bands_in_ranges(self.axis, [step]))
        self.axis = self.axis[bands]
        return band_picker(bands)


def _has_data(spectra: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A spectrum has data if at least half of its values are finite, and not all of those are zero."""
    if known.all():
        return (spectra != 0).any(axis=-1)
    return (2 * known.sum(axis=-1) >= known.shape[-1]) & (known & (spectra != 0)).any(axis=-1)


def _correct(correction: Correction, block: np.ndarray, valid: np.ndarray) -> np.ndarray:
    if valid.all():
        return correction(block.reshape(valid.size, -1)).reshape(*valid.shape, -1)
    corrected = correction(block[valid])
    block = np.zeros((*valid.shape, corrected.shape[1]), corrected.dtype)
    block[valid] = corrected
    return block


def _offset(sample: np.ndarray) -> np.ndarray:
    """The typical spectrum if it dwarfs the variation about it, which float32 would lose; or else zeros."""
    typical = typical_spectrum(sample)
    is_large = abs(typical).max() > 1e4 * np.median(abs(sample - typical)) > 0
    return typical if is_large else np.zeros_like(typical)
