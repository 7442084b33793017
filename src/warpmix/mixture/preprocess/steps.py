"""The preprocessing steps of one cube, set up on a sample and then run on blocks of rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from warpmix.errors import InputError
from warpmix.mixture.preprocess import corrections
from warpmix.mixture.preprocess.chain import Chain
from warpmix.mixture.preprocess.corrections import Correction
from warpmix.mixture.preprocess.repair import Despiker, fill_gaps, typical_spectrum
from warpmix.mixture.preprocess.survey import NO_VALID_PIXEL
from warpmix.settings.preprocessing import Step


class Repaired(NamedTuple):
    """A block (y, x, band) and, for each pixel, whether it has data and what was mended."""

    block: np.ndarray
    valid: np.ndarray
    n_filled: np.ndarray
    n_spikes: np.ndarray


class Pipeline:
    """`steps` on spectra whose rising axis, that of a new `chain`, is given, after gaps are filled.

    The chain's `learned` holds what another cube must share: EMSC's spectra and the offset. What it
    lacks is taken from `sample` and added to it. Noise levels and the scale of transmittance are each
    cube's own.
    """

    def __init__(self, steps: Sequence[Step], chain: Chain, sample: np.ndarray) -> None:
        self.input_axis = axis = chain.axis
        learned = chain.learned
        self.learned = learned
        sample = sample[_has_data(sample, np.isfinite(sample))]
        if not len(sample):
            raise InputError(f"{NO_VALID_PIXEL} in the bands that are used; cut the ranges without data")
        typical = typical_spectrum(sample)
        self.typical = np.interp(axis, axis[~np.isnan(typical)], typical[~np.isnan(typical)])
        fill_gaps(sample, axis, self.typical)
        self.before: list[Correction] = []
        self.despiker: Despiker | None = None
        self.after: list[Correction] = []
        self.thresholds: list[tuple[int, Callable[[np.ndarray], np.ndarray]]] = []
        """Each test of pixels, behind the number of corrections in `after` that come before it."""
        for number, step in enumerate(steps):
            if step.despike:
                self.despiker = Despiker.learn(sample, step.despike.threshold)
                self.before, self.after = self.after, []
            elif step.threshold:
                keeps = corrections.threshold(chain.axis, step.threshold)
                self.thresholds.append((len(self.after), keeps))
                sample = sample[keeps(sample)] if keeps(sample).any() else sample
            else:
                self.after.append(chain.add(step, number, sample))
                sample = self.after[-1](sample)
        self.axis = chain.axis
        self.notes = chain.notes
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
        """The other steps; thresholds clear `valid` in place. Gives float32, NaN where not valid."""
        for done in range(len(self.after) + 1):
            for place, keeps in self.thresholds:
                if place == done:
                    valid &= keeps(block)
            if done < len(self.after):
                block = _correct(self.after[done], block, valid)
        block = (block - self.offset if self.offset.any() else block).astype(np.float32, copy=False)
        block[~valid] = np.nan
        return block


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
