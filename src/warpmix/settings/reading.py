"""What a file may leave unsaid about how to read it."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveInt

from warpmix.settings.base import Section
from warpmix.settings.paths import Source

_LENGTH = r"(?=[\d.]*[1-9])(\d+\.?\d*|\.\d+)(e-?\d{1,2})?"


def _check_pixel_size(text: str) -> str:
    if not re.fullmatch(
        rf"{_LENGTH}( *[x×] *{_LENGTH}){{0,2}} *(pm|nm|[uµμ]m|mm|cm|m|km|ft|inch)", text.strip()
    ):
        raise ValueError(f"{text!r} is not a size with units, such as '3 um' or '2 x 0.5 x 0.5 mm'")
    return text


PixelSize = Annotated[str, AfterValidator(_check_pixel_size)]


class ImageReading(Section):
    classes: Source | None = None
    """A table of file names and their classes, which labels the images in place of sub-folders."""
    variable: str | None = None
    """The array that holds the images, in a file with several."""
    volumes: bool | None = None
    """Whether a file's pages, or an array's axis, are the slices of a volume. By default the file says."""
    pixel_size: PixelSize | None = None
    """In place of what the files say: `3 um`, or `2 x 0.5 x 0.5 mm` for z, y and x."""
    max_side: Annotated[int, Field(ge=16)] | None = None
    """Shrink the images until no side is longer than this, in pixels."""


class CubeReading(Section):
    variable: str | None = None
    """The array, series or column that holds the cube, in a file with several."""
    spectral_axis: Literal["first", "last", 0, 1, 2, -1] | None = None
    """Which axis of the stored array is spectral. By default the file's metadata says, or else the last."""
    shape: tuple[PositiveInt, PositiveInt] | None = None
    """The rows and columns of the map, for a matrix of spectra without positions."""
    band_values: Annotated[tuple[float, ...], Field(min_length=2)] | str | None = None
    """The spectral axis: `[first, last]` if it is even, every value, or the name of a vector in the file."""
    band_units: str | None = None
    """The units of the spectral axis, such as `cm-1` or `nm`, in place of the file's."""
    value_units: str | None = None
    """The units of the values, such as `absorbance` or `"%T"`, in place of the file's."""
    pixel_size: PixelSize | None = None
    """In place of the file's, and of any georeferencing: `5.5 um`, or `4 x 2 mm` for y and x."""
    bin_pixels: PositiveInt = 1
    """Average blocks of this many pixels a side. Masks and other maps then have the binned size."""
