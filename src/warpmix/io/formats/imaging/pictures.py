"""PNG, JPEG, JPEG 2000, GIF, PGM and BMP, upright and in the units that the file stores."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from warpmix.errors import InputError
from warpmix.geometry import ALPHA, RGB
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Placement, Stored
from warpmix.io.formats.imaging.orientation import Turn

_DECODERS = ("PNG", "JPEG", "PPM", "BMP", "TIFF", "WEBP", "GIF", "JPEG2000")
"""Tried by content, whatever the name says."""
_WIDE_MODES = {"I": "u2", "I;16": "u2", "I;16B": "u2", "F": "f4"}
_DEEP_PNG = {"LA;16B": "LA", "RGB;16B": "RGB", "RGBA;16B": "RGBA"}
_CHANNELS = {"LA": ("grey", ALPHA), "RGB": RGB, "RGBA": (*RGB, ALPHA)}
_JFIF_MILLIMETRES = {1: 25.4, 2: 10.0}


def read_picture(path: Path) -> list[Stored]:
    """An array (y, x, channel) of grey or RGB, each with or without alpha."""
    with _open(path) as picture:
        guards.PIXELS.check(picture.width * picture.height)
        if picture.format in ("GIF", "PNG", "WEBP") and picture.is_animated:
            raise InputError("it is an animation; save each frame as a picture, or move it elsewhere")
        arguments = picture.tile[0].args if picture.tile else None
        # Pillow would keep 8 of 16 bits in these, and stretch a PGM's range to the full one.
        deep_png = _DEEP_PNG.get(str(arguments)) if picture.format == "PNG" else None
        greatest = arguments[-1] if picture.format == "PPM" and isinstance(arguments, tuple) else 0
        mode = deep_png or _plain_mode(picture)
        is_deep_ppm = mode == "RGB" and greatest > 255
        is_deep_jpeg = picture.format == "JPEG2000" and _jpeg_2000_bits(path) > 8
        turn = _turn(picture)
        size = picture.size[::-1]
        to_stored = turn.to_stored(size)
        placement = _placement(picture.info, to_stored)
        dots_per_inch = turn.shape(picture.info.get("dpi", (0, 0))[::-1])

    def load() -> np.ndarray:
        if deep_png:
            from imagecodecs import png_decode

            return png_decode(path.read_bytes())[..., : len(mode)]
        if is_deep_jpeg:
            from imagecodecs import jpeg2k_decode

            return jpeg2k_decode(path.read_bytes())
        with _open(path) as picture:
            if is_deep_ppm:
                return _deep_ppm(path, picture)
            values = np.asarray(picture if picture.mode == mode else picture.convert(mode))
        if greatest and mode not in ("F", "1"):
            return np.rint(values * (greatest / (65535 if mode == "I" else 255)))
        return values

    return [
        Stored.whole(
            "",
            (*turn.shape(size), Image.getmodebands(mode)),
            "u2" if deep_png or is_deep_ppm or is_deep_jpeg else _WIDE_MODES.get(mode, "u1"),
            lambda: turn.apply(load()),
            axes=[Axis("y"), Axis("x"), Axis("channel", _CHANNELS.get(mode))],
            attrs={"dots_per_inch": dots_per_inch},
            placement=placement,
        )
    ]


def palette_indices(path: Path) -> np.ndarray | None:
    """The indices of a picture whose palette starts with black or a transparent colour, as label maps do."""
    with _open(path) as picture:
        guards.PIXELS.check(picture.width * picture.height)
        if picture.mode != "P":
            return None
        starts_empty = picture.info.get("transparency") == 0 or not any((picture.getpalette() or [])[:3])
        return _turn(picture).apply(np.asarray(picture)) if starts_empty else None


def _open(path: Path) -> Any:
    return Image.open(path, formats=_DECODERS)


def _turn(picture: Any) -> Turn:
    """A PNG's EXIF data may follow its pixels. Asking for it decodes them, so first look for it."""
    data = Path(picture.filename).read_bytes() if picture.format == "PNG" else b""
    has_exif = "exif" in picture.info or b"eXIf" in data or b"Raw profile type exif" in data
    return Turn.from_exif(picture.getexif().get(ExifTags.Base.Orientation) if has_exif else None)


def _jpeg_2000_bits(path: Path) -> int:
    """Pillow does not tell. The first channel's depth, less 1, is 38 bytes after the markers SOC and SIZ."""
    return (path.read_bytes().partition(b"\xff\x4f\xff\x51")[2][38] & 0x7F) + 1


def _placement(info: dict[str, Any], to_stored: np.ndarray) -> Placement:
    """ITK takes a JPEG's density for its spacing, and knows nothing of EXIF."""
    length = _JFIF_MILLIMETRES.get(info.get("jfif_unit", 0))
    across, down = info.get("jfif_density", (0, 0))
    if not (length and across and down):
        return Placement(to_stored, to_stored, "px")
    return Placement(to_stored, np.diag([length / down, length / across, 1]) @ to_stored, "mm")


def _deep_ppm(path: Path, picture: Any) -> np.ndarray:
    tile = picture.tile[0]
    kind: dict[str, Any] = {"dtype": "u2", "sep": " "} if tile.codec_name == "ppm_plain" else {"dtype": ">u2"}
    with path.open("rb") as file:
        file.seek(tile.offset)
        values = np.fromfile(file, count=3 * picture.width * picture.height, **kind)
    return values.reshape(picture.height, picture.width, 3)


def _plain_mode(picture: Any) -> str:
    if picture.mode in _WIDE_MODES:
        return picture.mode
    is_grey = picture.mode in ("1", "L", "LA")
    if picture.mode == "P":
        is_grey = not np.ptp(np.reshape(picture.getpalette(), (-1, 3)), axis=1).any()
    return ("L" if is_grey else "RGB") + ("A" if picture.has_transparency_data else "")
