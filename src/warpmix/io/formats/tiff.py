"""TIFF of one page or many, with the metadata of ImageJ, OME and GeoTIFF."""

import math
import re
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Stored
from warpmix.io.georeference import Georeference

_UPRIGHT = {  # By the Orientation tag: whether to transpose, then the direction of rows and of columns.
    2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip


def read_tiff(path: Path) -> list[Stored]:
    """An array (page, y, x, channel) for each run of pages of one size. Thumbnails are passed over."""
    file: Any
    with tifffile.TiffFile(path, _multifile=False) as file:
        pages = [_Page(path, page) for page in file.pages if not (page.is_reduced or page.is_mask)]
        _refuse_cut_chain(file)
        runs = groupby(pages, lambda page: (page.shape, page.stored.dtype))
        return [_stored(file, list(run)) for _, run in runs]


@dataclass
class _Page:
    path: Path
    stored: Any

    def __post_init__(self) -> None:
        page = self.stored
        guards.PIXELS.check(page.imagelength * page.imagewidth)
        self.turn = _UPRIGHT.get(page.tags.valueof("Orientation"))
        self.is_cmyk = page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel == 4
        self.is_plain = page.is_final and not self.turn and not self.is_cmyk
        size = (page.imagelength, page.imagewidth)[:: -1 if self.turn and self.turn[0] else 1]
        self.shape = (*size, 3 if self.is_cmyk else page.samplesperpixel)

    def take(self, axis: int, part: slice) -> np.ndarray:
        """A slice of the page (y, x, channel); only that is read if the page is not compressed."""
        page = self.stored
        if not self.is_plain:
            return self._decoded()[(slice(None),) * axis + (part,)]
        dtype, has_planes = page.parent.byteorder + page.dtype.char, page.shaped[0] > 1
        shape = (self.shape[2], *self.shape[:2]) if has_planes else self.shape
        raw = Stored.raw("", self.path, page.dataoffsets[0], shape, dtype)
        return np.moveaxis(raw.take((axis + 1) % 3, part), 0, 2) if has_planes else raw.take(axis, part)

    def _decoded(self) -> np.ndarray:
        guards.VALUES_AT_ONCE.check(math.prod(self.shape))
        with closing(self.stored.parent.filehandle) as handle:
            handle.open()
            planes = self.stored.asarray(squeeze=False, maxworkers=1)[:, 0]
        values = np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1)
        if self.is_cmyk:
            values = np.rint(~values[..., :3] / np.iinfo(values.dtype).max * ~values[..., 3:])
        transposes, down, across = self.turn or (False, 1, 1)
        return (values.swapaxes(0, 1) if transposes else values)[::down, ::across]


def _refuse_cut_chain(file: Any) -> None:
    """tifffile only logs that the next page lies beyond the file's end."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise InputError(f"the file is cut short after {len(file.pages)} pages; copy it again")


def _stored(file: Any, pages: list[_Page]) -> Stored:
    first, series = pages[0].stored, file.series[0]
    if sum(n > 1 for n in series.shape) > sum(n > 1 for n in series.keyframe.shape) + 1:
        raise InputError(f"it is a stack of volumes, {series.axes} {series.shape}; save one channel or slice")
    count = series.size // first.size if series.is_truncated else len(pages)  # As ImageJ writes past 4 GB.
    name, shape = f"page {first.index + 1}", (count, *pages[0].shape)
    spatial, attrs = _spatial_axes(file, first, *shape[1:3])
    attrs["missing_value"] = [float(value) for value in first.tags.valueof("GDAL_NODATA", "").split()]
    if first.photometric == PHOTOMETRIC.PALETTE and not file.is_imagej:
        attrs["palette"] = (first.colormap.T >> (8 if first.colormap.max() > 255 else 0)).astype("u1")
    if first.photometric == PHOTOMETRIC.MINISWHITE and first.bitspersample == 1:  # A scan: 1 is ink.
        attrs |= {"scale_factor": -1, "add_offset": 1}
    axes = [_page_axis(file, count), *spatial, Axis()]
    if count > 1 and series.axes.startswith("YX"):
        axes = [Axis("y"), Axis("x"), Axis(), Axis()]
    is_one_block = series.dataoffset == first.dataoffsets[0] and series.size == math.prod(shape)
    if is_one_block and pages[0].is_plain and first.shaped[0] == 1:
        dtype = file.byteorder + first.dtype.char
        return Stored.raw(name, pages[0].path, first.dataoffsets[0], shape, dtype, axes=axes, attrs=attrs)

    def take(axis: int, part: slice) -> np.ndarray:
        chosen, within = (pages[part], (0, slice(0, shape[1]))) if axis == 0 else (pages, (axis - 1, part))
        result = np.empty((*shape[:axis], part.stop - part.start, *shape[axis + 1 :]), first.dtype)
        for index, page in enumerate(chosen):
            result[index] = page.take(*within)
        return result

    return Stored(
        name, shape, first.dtype, take, axes, attrs, (1, 1 if pages[0].is_plain else shape[1], *shape[2:])
    )


def _page_axis(file: Any, count: int) -> Axis:
    """ImageJ's slice labels, if each is a number and perhaps a unit."""
    labels = (file.imagej_metadata or {}).get("Labels", [])
    matches = [re.fullmatch(r"(\d+\.?\d*) ?(\S*)", label.strip()) for label in labels]
    numbers = [float(match[1]) for match in matches if match]
    return Axis("", numbers, matches[0][2]) if len(numbers) == count and matches[0] else Axis()


def _spatial_axes(file: Any, page: Any, height: int, width: int) -> tuple[tuple[Axis, Axis], dict[str, Any]]:
    if page.is_geotiff and (place := Georeference.from_geotiff(page.geotiff_tags)):
        return place.axes(height, width), place.attrs()
    per_unit, units = page.resolution, (file.imagej_metadata or {}).get("unit", "")
    ome = dict(re.findall(r'PhysicalSize(\w+)="([^"]*)"', file.ome_metadata or ""))
    if "X" in ome and "Y" in ome:
        per_unit, units = (1 / float(ome["X"]), 1 / float(ome["Y"])), ome.get("XUnit", "µm")
    elif not units and page.resolutionunit == tifffile.RESUNIT.CENTIMETER:  # Inches only say how to print.
        per_unit, units = np.divide(per_unit, 1e4), "µm"
    if units in ("", "pixel") or not min(per_unit) > 0:
        return (Axis("y"), Axis("x")), {}
    units = units.replace("\\u00B5", "µ")
    y, x = np.arange(height) / per_unit[1], np.arange(width) / per_unit[0]
    return (Axis("y", y, units), Axis("x", x, units)), {}
