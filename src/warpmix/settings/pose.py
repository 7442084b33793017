"""The limits of the search for poses."""

from typing import Annotated

from pydantic import Field

from warpmix.settings.base import Section


class PoseLimits(Section):
    """Where a specimen may lie: the position, angle, size and handedness that are found before its shape."""

    search: bool = True
    """Look for each image's pose. If false, the images are taken as they lie."""
    max_angle: Annotated[float, Field(ge=0, le=180)] = 180.0
    """The largest turn, in degrees."""
    max_scale: Annotated[float, Field(ge=1, le=10)] = 4.0
    """The largest ratio of sizes between an image and the template or fixed image. 1 keeps every size."""
    mirror: bool = True
    """Allow reflections. One is taken only if it fits significantly better."""
