"""PNG, JPEG, PGM and BMP, upright and in the units that the file stores."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from warpmix.io import guards
from warpmix.io.stored import Axis, Stored

_DECODERS = ("PNG", "JPEG", "PPM", "BMP", "TIFF", "WEBP", "GIF")  # Tried by content, whatever the name says.
_WIDE_MODES = {"I": "u2", "I;16": "u2", "I;16B": "u2", "F": "f4"}


def read_picture(path: Path) -> list[Stored]:
    """An array (y, x, channel) of grey or RGB, each with or without alpha."""
    with _open(path) as picture:
        guards.PIXELS.check(picture.width * picture.height)
        mode, is_deep = _plain_mode(picture), _is_deep_colour(picture)
        # Asking a PNG for EXIF data that it has not yet met would decode it.
        turn = picture.getexif().get(ExifTags.Base.Orientation) if "exif" in picture.info else None
        size = picture.size if turn in (5, 6, 7, 8) else picture.size[::-1]

    def load() -> np.ndarray:
        with _open(path) as picture:
            codec, arguments = picture.tile[0].codec_name, picture.tile[0].args
            values = _pixels(picture, mode, turn)
        if is_deep:
            return values.astype("u2") << 8 | _low_bytes(path, mode, turn)
        if codec in ("ppm", "ppm_plain") and isinstance(
            arguments, tuple
        ):  # Pillow stretched to the full range.
            return np.rint(values * (arguments[-1] / (65535 if mode == "I" else 255)))
        return values

    dtype = "u2" if is_deep else _WIDE_MODES.get(mode, "u1")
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
    Image.preinit()
    return Image.open(path, formats=_DECODERS)


def _plain_mode(picture: Any) -> str:
    if picture.mode in _WIDE_MODES:
        return picture.mode
    is_grey = picture.mode in ("1", "L", "LA")
    if picture.mode == "P":
        is_grey = not np.ptp(np.reshape(picture.getpalette(), (-1, 3)), axis=1).any()
    return ("L" if is_grey else "RGB") + ("A" if picture.has_transparency_data else "")


def _pixels(picture: Image.Image, mode: str, turn: int | None) -> np.ndarray:
    picture = ImageOps.exif_transpose(picture) if turn else picture
    return np.asarray(picture if picture.mode == mode else picture.convert(mode))


def _is_deep_colour(picture: Any) -> bool:
    return picture.format == "PNG" and picture.tile[0].args in ("RGB;16B", "RGBA;16B")


def _low_bytes(path: Path, mode: str, turn: int | None) -> np.ndarray:
    """Of 16-bit colour Pillow keeps the high bytes; told the other byte order, it keeps the low ones."""
    with _open(path) as picture:
        picture.tile = [tile._replace(args=tile.args.replace("16B", "16L")) for tile in picture.tile]
        return _pixels(picture, mode, turn)
