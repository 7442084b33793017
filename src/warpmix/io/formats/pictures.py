"""PNG, JPEG, PGM and BMP, upright and in the units that the file stores."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Stored

_DECODERS = ("PNG", "JPEG", "PPM", "BMP", "TIFF", "WEBP")  # Tried by content, whatever the name says.
_WIDE_MODES = {"I": "u2", "I;16": "u2", "I;16B": "u2", "F": "f4"}


def read_picture(path: Path) -> list[Stored]:
    """An array (y, x, channel) of grey or RGB, each with or without alpha."""
    with _open(path) as picture:
        guards.PIXELS.check(picture.width * picture.height)
        is_deep = picture.format == "PNG" and picture.tile[0].args in ("RGB;16B", "RGBA;16B")
        mode = _plain_mode(picture)
        # Asking a PNG for EXIF data that it has not yet met would decode it.
        turn = picture.getexif().get(ExifTags.Base.Orientation) if "exif" in picture.info else None
        turn = turn if turn in range(2, 9) else None
        size = picture.size if turn in (5, 6, 7, 8) else picture.size[::-1]

    def load() -> np.ndarray:
        if is_deep and not turn:  # Pillow would keep 8 of the 16 bits.
            from imagecodecs import png_decode

            return png_decode(path.read_bytes())
        with _open(path) as picture:
            arguments = picture.tile[0].args if picture.format == "PPM" else None
            upright = ImageOps.exif_transpose(picture) if turn else picture
            values = np.asarray(upright if upright.mode == mode else upright.convert(mode))
        if isinstance(arguments, tuple) and mode != "F":  # Pillow stretched the PGM's range to the full one.
            return np.rint(values * (arguments[-1] / (65535 if mode == "I" else 255)))
        return values

    dtype = "u2" if is_deep and not turn else _WIDE_MODES.get(mode, "u1")
    axes = [Axis("y"), Axis("x"), Axis("channel")]
    return [Stored.whole("", (*size, Image.getmodebands(mode)), dtype, load, axes=axes)]


def palette_indices(path: Path) -> np.ndarray | None:
    """The indices of a picture whose palette starts with black or a transparent colour, as label maps do."""
    with _open(path) as picture:
        guards.PIXELS.check(picture.width * picture.height)
        if picture.mode != "P":
            return None
        starts_empty = picture.info.get("transparency") == 0 or not any((picture.getpalette() or [])[:3])
        return np.asarray(picture) if starts_empty else None


def _open(path: Path) -> Any:
    return Image.open(path, formats=_DECODERS)


def _plain_mode(picture: Any) -> str:
    if picture.mode in _WIDE_MODES:
        return picture.mode
    is_grey = picture.mode in ("1", "L", "LA")
    if picture.mode == "P":
        is_grey = not np.ptp(np.reshape(picture.getpalette(), (-1, 3)), axis=1).any()
    return ("L" if is_grey else "RGB") + ("A" if picture.has_transparency_data else "")
