"""TIFF of one page or many. tifffile says which pages make a series, and what their axes are."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.companions import mask_file
from warpmix.io.formats.file_array import Stored
from warpmix.io.formats.imaging import tiff_metadata
from warpmix.io.formats.imaging.orientation import Turn

_COLOUR_SPACES = {PHOTOMETRIC.YCBCR: "YCbCr", PHOTOMETRIC.CIELAB: "LAB"}
"""Pillow's names for those that tifffile leaves as stored. Within JPEG it turns them into RGB itself."""
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_ALONE: dict[str, Any] = {"is_mmstack": False, "is_ndtiff": False}
"""As Micro-Manager's, a file would be joined to its neighbours."""


def read_tiff(path: Path) -> list[Stored]:
    """An array (page axes…, y, x, sample) for each series. Thumbnails are passed over."""
    file: Any
    with tifffile.TiffFile(path, **_ALONE) as file:
        _refuse_cut_chain(file)
        if not tiff_metadata.lies_in_several_files(file.pages.first.description):
            return [_stored(path, series) for series in _all_series(path, file)]
    with tifffile.TiffFile(path, is_ome=False, **_ALONE) as file:
        arrays = [_stored(path, series) for series in _all_series(path, file)]
    arrays[0].attrs["notes"] = f"{path.name} is one of several files of an OME-TIFF; it alone was read."
    return arrays


@dataclass
class Series:
    file: Any
    pages: Sequence[Any]
    shape: tuple[int, ...]
    """Of the array of pages."""
    letters: str
    """tifffile's codes for the axes of `shape`, then for a page's rows, columns and samples."""
    index: int = 0
    name: str = ""
    offset: int | None = None
    """Where the values start, if they lie in one block."""
    mask: Callable[[], np.ndarray] | None = None
    """What reads the pixels that hold data."""

    @cached_property
    def key(self) -> Any:
        """The page whose tags hold for all."""
        return self.pages[0].keyframe

    @cached_property
    def densities(self) -> tuple[float, float]:
        """Stored rows and columns for each unit of length."""
        return self.key.resolution[::-1]

    @cached_property
    def turn(self) -> Turn:
        return Turn.from_exif(self.key.tags.valueof("Orientation"))


def _all_series(path: Path, file: Any) -> list[Series]:
    """Without metadata on several pages, each run of pages of one kind is a series."""
    declared = [s for s in file.series if not (s.keyframe.is_reduced or s.keyframe.is_mask)]
    is_plain = all(s.kind in ("generic", "uniform") for s in declared)
    is_page_by_page = len(declared) > 1 and all(s.kind == "shaped" and len(s) == 1 for s in declared)
    if not (is_plain or is_page_by_page):
        return [_declared(file, series, index) for index, series in enumerate(declared)]
    every_page = [page.aspage() for page in file.pages]
    pages = [page for page in every_page if not (page.is_reduced or page.is_mask)]
    masks = {page.shape: partial(_mask, path, page.index) for page in every_page if page.is_mask}
    if (beside := mask_file(path)) and pages:
        masks[pages[0].imagelength, pages[0].imagewidth] = partial(_mask, beside, 0)
    found = []
    for _, group in groupby(pages, lambda page: (page.shape, page.dtype, page.photometric)):
        run = list(group)
        mask = masks.get((run[0].imagelength, run[0].imagewidth))
        found.append(Series(file, run, (len(run),), "IYXS", name=f"page {run[0].index + 1}", mask=mask))
    return found


def _mask(path: Path, page: int) -> np.ndarray:
    return tifffile.imread(path, key=page, maxworkers=1) > 0


def _declared(file: Any, series: Any, index: int) -> Series:
    key = series.keyframe
    long = [(letter, n) for letter, n in zip(series.axes, series.shape, strict=True) if n > 1]
    in_page = [letter for letter, n in zip(key.axes, key.shape, strict=True) if n > 1]
    split = len(long) - len(in_page)
    renamed = {own: letter for own, (letter, _) in zip(in_page, long[split:], strict=True)}
    outer = long[:split] or [("I", 1)]
    letters = "".join(letter for letter, _ in outer) + "".join(renamed.get(own, own) for own in "YXS")
    name = series.name if series.kind == "ome" else f"page {key.index + 1}"
    return Series(file, series, tuple(n for _, n in outer), letters, index, name, series.dataoffset)


def _refuse_cut_chain(file: Any) -> None:
    """tifffile only logs that the next page lies beyond the file's end."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise InputError(f"the file is cut short after {len(file.pages)} pages; copy it again")


def _stored(path: Path, series: Series) -> Stored:
    key = series.key
    guards.PIXELS.check(key.imagelength * key.imagewidth)
    if key.imagedepth > 1:
        raise InputError("one page holds a whole volume; save it with a page for each slice")
    first = _Page(path, series.pages[0], series)
    shape = (*series.shape, *first.shape)
    details = tiff_metadata.describe(series, shape)
    if series.offset is not None and first.is_plain and key.shaped[0] == 1:
        return Stored.raw(series.name, path, series.offset, shape, first.dtype, **details)
    if any(page is None for page in series.pages):
        raise InputError("some planes that its metadata lists are missing; export it again")
    pages = [_Page(path, page, series) for page in series.pages]
    numbers = np.arange(len(pages)).reshape(series.shape)
    outer = numbers.ndim

    def take(axis: int, part: slice) -> np.ndarray:
        chosen = numbers[(slice(None),) * axis + (part,)] if axis < outer else numbers
        within = (0, slice(0, shape[outer])) if axis < outer else (axis - outer, part)
        dtype = key.dtype if series.mask is None else np.result_type(key.dtype, np.float32)
        result = np.empty((*shape[:axis], part.stop - part.start, *shape[axis + 1 :]), dtype)
        for place, number in np.ndenumerate(chosen):
            result[place] = pages[number].take(*within)
        return result

    chunks = (*[1] * outer, 1 if first.is_plain else shape[outer], *shape[outer + 1 :])
    return Stored(series.name, shape, key.dtype, take, chunks=chunks, **details)


class _Page:
    def __init__(self, path: Path, stored: Any, series: Series) -> None:
        self.path = path
        self.stored = stored
        self.mask = series.mask
        key = stored.keyframe
        self.dtype = key.parent.byteorder + key.dtype.char
        self.turn = series.turn if key is series.key else Turn.from_exif(key.tags.valueof("Orientation"))
        self.is_cmyk = key.photometric == PHOTOMETRIC.SEPARATED and key.samplesperpixel == 4
        self.colour_space = None if key.compression in _JPEG else _COLOUR_SPACES.get(key.photometric)
        is_converted = self.is_cmyk or self.colour_space or self.mask
        self.is_plain = key.is_final and self.turn.is_identity and not is_converted
        size = self.turn.shape((key.imagelength, key.imagewidth))
        self.shape = (*size, 3 if self.is_cmyk else key.samplesperpixel)

    def take(self, axis: int, part: slice) -> np.ndarray:
        """A slice of the page (y, x, sample); only that is read if the page is not compressed."""
        if not self.is_plain:
            return self._decoded()[(slice(None),) * axis + (part,)]
        has_planes = self.stored.keyframe.shaped[0] > 1
        shape = (self.shape[2], *self.shape[:2]) if has_planes else self.shape
        raw = Stored.raw("", self.path, self.stored.dataoffsets[0], shape, self.dtype)
        return np.moveaxis(raw.take((axis + 1) % 3, part), 0, 2) if has_planes else raw.take(axis, part)

    def _decoded(self) -> np.ndarray:
        guards.VALUES_AT_ONCE.check(math.prod(self.shape))
        with closing(self.stored.parent.filehandle) as handle:
            handle.open()
            planes = self.stored.asarray(squeeze=False, maxworkers=1)[:, 0]
        values = np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1)
        if self.is_cmyk:
            values = np.rint(~values[..., :3] / np.iinfo(values.dtype).max * ~values[..., 3:])
        elif self.colour_space:
            from PIL import Image

            if values.itemsize * values.shape[2] != 3:
                raise InputError(f"its colours are {self.colour_space} of over 24 bits; save it as RGB")
            picture = Image.frombytes(self.colour_space, values.shape[1::-1], values.tobytes())
            values = np.asarray(picture.convert("RGB"))
        if self.mask:
            values = np.where(self.mask()[..., None], values, np.float32("nan"))
        return self.turn.apply(values)
