"""TIFF of one page or many, with the metadata of ImageJ, OME and GeoTIFF."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.georeference import Georeference
from warpmix.io.stored import Axis, Stored

_UPRIGHT = {  # By the Orientation tag: whether to transpose, then the direction of rows and of columns.
    2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip


def read_tiff(path: Path) -> list[Stored]:
    """An array (page, y, x, channel) for each run of pages of one size. Thumbnails are passed over."""
    with tifffile.TiffFile(path, _multifile=False) as file:
        pages = [page for page in file.pages if not page.subfiletype & 0b101]  # type: ignore[union-attr]
        _refuse_cut_chain(file)
        runs: list[list[Any]] = []
        for page in pages:
            if not runs or (page.shape, page.dtype) != (runs[-1][0].shape, runs[-1][0].dtype):
                runs.append([])
            runs[-1].append(page)
        return [_stored(path, file, run) for run in runs]


def _refuse_cut_chain(file: Any) -> None:
    """tifffile only logs that the next page lies beyond the file's end."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise InputError(f"the file is cut short after {len(file.pages)} pages; copy it again")


def _stored(path: Path, file: Any, pages: list[Any]) -> Stored:
    first, name = pages[0], f"page {pages[0].index + 1}"
    guards.PIXELS.check(first.imagelength * first.imagewidth)
    transposes, down, across = _UPRIGHT.get(first.tags.valueof("Orientation"), (False, 1, 1))
    size = (first.imagewidth, first.imagelength) if transposes else (first.imagelength, first.imagewidth)
    is_palette = first.photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej
    spatial, attrs = _spatial_axes(file, first, *size)
    if is_palette:
        attrs["palette"] = (first.colormap.T >> (8 if first.colormap.max() > 255 else 0)).astype("u1")
    attrs["missing_value"] = [float(value) for value in first.tags.valueof("GDAL_NODATA", "").split()]
    count = len(pages)
    if len(file.pages) == 1 and file.is_imagej:  # Past 4 GB, ImageJ describes only the first page.
        count = file.imagej_metadata.get("images", 1)
    shape = (count, *size, first.samplesperpixel)
    is_plain = not transposes and down == across == 1 and first.is_final
    if count > len(pages):
        array = Stored.raw(name, path, first.dataoffsets[0], shape, file.byteorder + first.dtype.char)
        array.axes, array.attrs = [_page_axis(file, count), *spatial, Axis()], attrs
        return array

    def read_page(page: Any, axis: int, part: slice) -> np.ndarray:
        if is_plain and page.is_final:
            planes = page.shaped[0] > 1
            stored = (page.shaped[0], *size) if planes else (*size, page.shaped[4])
            raw = Stored.raw(name, path, page.dataoffsets[0], stored, file.byteorder + page.dtype.char)
            return np.moveaxis(raw.take((axis + 1) % 3, part), 0, 2) if planes else raw.take(axis, part)
        values = _decode(path, page)
        values = (values.swapaxes(0, 1) if transposes else values)[::down, ::across]
        return values[(slice(None),) * axis + (part,)]

    def take(axis: int, part: slice) -> np.ndarray:
        chosen, within = (pages[part], (0, slice(0, size[0]))) if axis == 0 else (pages, (axis - 1, part))
        result = np.empty((*shape[:axis], part.stop - part.start, *shape[axis + 1 :]), first.dtype)
        for index, page in enumerate(chosen):
            result[index] = read_page(page, *within)
        return result

    chunks = (1, 1, 1, 1) if is_plain else (1, *shape[1:])
    return Stored(name, shape, first.dtype, take, [_page_axis(file, count), *spatial, Axis()], attrs, chunks)


def _decode(path: Path, page: Any) -> np.ndarray:
    """One page as (y, x, channel). Pillow has the codecs, such as LZW, that tifffile lacks by itself."""
    guards.VALUES_AT_ONCE.check(math.prod(page.shape))
    if page.compression in tifffile.TIFF.DECOMPRESSORS and page.predictor != 3:
        values = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        return np.moveaxis(values, 0, 2).reshape(*values.shape[1:3], -1)
    from PIL import Image

    with Image.open(path, formats=["TIFF"]) as picture:
        picture.seek(page.index)
        return np.asarray(picture).reshape(page.imagelength, page.imagewidth, page.samplesperpixel)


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
