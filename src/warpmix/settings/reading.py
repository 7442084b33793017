"""What a file may leave unsaid about how to read it."""

from typing import Annotated, Literal

from pydantic import Field

from warpmix.settings.base import Section


class ImageReading(Section):
    classes: str | None = None
    """A table of file names and their classes, which labels the images in place of sub-folders."""
    variable: str | None = None
    """The array that holds the images, in a file with several."""
    max_side: Annotated[int, Field(ge=16)] | None = None
    """Shrink the images until neither side is longer than this, in pixels."""


class CubeReading(Section):
    variable: str | None = None
    """The array that holds the cube, in a file with several."""
    spectral_axis: Literal["first", "last", 0, 1, 2, -1] | None = None
    """Which axis of the stored array is spectral. By default the file's metadata says, or else the last."""
