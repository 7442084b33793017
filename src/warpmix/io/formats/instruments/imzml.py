"""Mass-spectrometry images in imzML. pyimzML says where each spectrum lies in the `.ibd` file."""

import math
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.companions import imzml_binary
from warpmix.io.formats.file_array import Axis, Stored
from warpmix.io.read.spectral_maps.stage_positions import MIN_COVERAGE

MOST_BINS = 2**13
"""Spectra with masses of their own are summed into at most so many bands."""
_LEAST_GAP = 20
"""In ppm. A peak wanders less than this between the pixels of a calibrated image."""
_GAPS_IN_A_BIN = 5
_MASSES = (1e-1, 1e7)
_TYPES = {"f": "<f4", "d": "<f8", "i": "<i4", "l": "<i8"}


class _Arrays(NamedTuple):
    """The masses, or the intensities, of every spectrum."""

    offsets: Sequence[int]
    lengths: Sequence[int]
    dtype: np.dtype
    is_compressed: bool

    def read(self, file: IO[bytes], index: int) -> np.ndarray:
        guards.PIXELS.check(self.lengths[index])
        size = self.lengths[index] * self.dtype.itemsize
        file.seek(self.offsets[index])
        # zlib's output is never much longer than its input.
        data = (
            zlib.decompressobj().decompress(file.read(2 * size + 64), size)
            if self.is_compressed
            else file.read(size)
        )
        if len(data) < size:
            raise InputError(f"the .ibd file ends within spectrum {index + 1}; copy it again")
        return np.frombuffer(data, self.dtype, self.lengths[index])


def read_imzml(path: Path) -> list[Stored]:
    guards.require("pyimzml", "vendors")
    from pyimzml.ImzMLParser import ImzMLParser

    binary = imzml_binary(path).absolute()
    with warnings.catch_warnings(
        action="ignore"
    ):  # It warns of each term that its ontology spells otherwise.
        parser = ImzMLParser(str(path), ibd_file=None)
    masses = _arrays(parser, parser.mzGroupId, parser.mzOffsets, parser.mzLengths, parser.mzPrecision)
    intensities = _arrays(
        parser, parser.intGroupId, parser.intensityOffsets, parser.intensityLengths, parser.intensityPrecision
    )
    spectrum_at = _spectrum_at(np.array(parser.coordinates))
    is_continuous = len(set(masses.offsets)) == 1
    with binary.open("rb") as file:
        intensities.read(file, int(np.argmax(intensities.offsets)))
        if is_continuous:
            bands = masses.read(file, 0)
            note = ""
        else:
            bands, band_of, note = _common_bands(masses.read(file, i) for i in range(len(masses.offsets)))
    dtype = np.result_type(intensities.dtype, np.float32)

    def spectrum(file: IO[bytes], index: int) -> np.ndarray:
        values = intensities.read(file, index)
        return values if is_continuous else np.bincount(band_of(masses.read(file, index)), values, len(bands))

    def take(axis: int, part: slice) -> np.ndarray:
        down, across, within = (part if index == axis else slice(None) for index in range(3))
        indices = spectrum_at[down, across]
        result = np.full((*indices.shape, len(bands[within])), np.nan, dtype)
        with binary.open("rb") as file:
            for row, column in np.argwhere(indices >= 0):
                result[row, column] = spectrum(file, indices[row, column])[within]
        return result

    axes = []
    for name, length in zip("yx", spectrum_at.shape, strict=True):
        step = parser.imzmldict.get(f"pixel size {name}") or parser.imzmldict.get("pixel size x")
        axes.append(Axis(name, step * np.arange(length), "µm") if step else Axis(name))
    axes.append(Axis("m/z", bands, "Th", spectral=True))
    return [Stored("", (*spectrum_at.shape, len(bands)), dtype, take, axes, {"notes": note})]


def _arrays(parser: Any, group: str, offsets: list[int], lengths: list[int], precision: str) -> _Arrays:
    """pyimzML would take compressed bytes for numbers."""
    names = parser.metadata.referenceable_param_groups[group].param_by_name
    methods = {name for name in names if "compression" in name} - {"no compression"}
    if methods - {"zlib compression"}:
        raise InputError(f"its spectra use {guards.listed(sorted(methods))}; export them without")
    return _Arrays(offsets, lengths, np.dtype(_TYPES[precision]), bool(methods))


def _spectrum_at(coordinates: np.ndarray) -> np.ndarray:
    """The number of the spectrum at each pixel, or -1. A small region of a slide is cut out."""
    if np.ptp(coordinates[:, 2]):
        raise InputError("it holds several sections (z); export each by itself")
    places = coordinates[:, 1::-1] - 1
    if places.min() < 0 or len(places) < MIN_COVERAGE * math.prod((places.max(axis=0) + 1).tolist()):
        places -= places.min(axis=0)
    shape = (places.max(axis=0) + 1).tolist()
    guards.PIXELS.check(math.prod(shape))
    spectrum_at = np.full(shape, -1)
    spectrum_at[tuple(places.T)] = range(len(places))
    if np.count_nonzero(spectrum_at >= 0) < len(places):
        raise InputError("positions repeat; export one spectrum for each pixel")
    return spectrum_at


def _common_bands(
    spectra: Iterator[np.ndarray],
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray], str]:
    """The mean mass of each band, what gives the bands of masses, and a note.

    A band ends at a gap among all the image's masses, so that a peak stays whole, or at its greatest width.
    """
    counts = np.zeros(_cells(np.array(_MASSES[1])) + 1)
    totals = np.zeros(len(counts))
    for masses in spectra:
        cells = _cells(masses)
        np.add.at(counts, cells, 1.0)
        np.add.at(totals, cells, masses.astype(float))
    (used,) = counts.nonzero()
    if not len(used):
        raise InputError("its spectra are all empty; export it again")
    gap = _LEAST_GAP
    while len(firsts := _first_cells(used, gap)) > MOST_BINS:
        gap *= 2
    bands = np.add.reduceat(totals[used], firsts) / np.add.reduceat(counts[used], firsts)
    note = (
        f"The spectra have masses of their own, and were summed into {len(bands)} bands "
        f"of at most {_GAPS_IN_A_BIN * gap} ppm."
    )
    starts = used[firsts]
    return bands, lambda masses: np.searchsorted(starts, _cells(masses), "right") - 1, note


def _cells(masses: np.ndarray) -> np.ndarray:
    """Masses in steps of one part in a million."""
    return (1e6 * np.log(masses.astype(float).clip(*_MASSES) / _MASSES[0])).astype(int)


def _first_cells(used: np.ndarray, gap: int) -> np.ndarray:
    """Which of the `used` cells begin a band."""
    follows_gap = np.diff(used, prepend=-np.inf) > gap
    from_gap = used - np.maximum.accumulate(np.where(follows_gap, used, 0))
    return np.flatnonzero(follows_gap | (np.diff(from_gap // (_GAPS_IN_A_BIN * gap), prepend=0) > 0))
