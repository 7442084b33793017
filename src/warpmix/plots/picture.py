"""Bytes (y, x, 4) on an Axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.image import AxesImage
from matplotlib.transforms import Bbox, IdentityTransform
from PIL import Image

from warpmix.plots.style import PRINT_DPI


def show_picture(ax: Axes, rgba: np.ndarray, shape: Sequence[int]) -> None:
    """Draw bytes (y, x, 4) over the pixel coordinates of an image of `shape`, with no ticks or frame."""
    has_room = (np.array(rgba.shape[1::-1]) <= PRINT_DPI / ax.figure.dpi * np.array(ax.bbox.size)).all()
    picture = _Picture(ax, origin="upper", interpolation="none" if has_room else "antialiased")
    picture.set_data(rgba)
    ax.add_image(picture)
    picture.set_extent((-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5))
    ax.set_aspect("equal")
    hide_axes(ax)


def hide_axes(ax: Axes) -> None:
    """Remove the ticks and the frame. Titles and axis labels still show."""
    ax.set(xticks=[], yticks=[], frame_on=False)


class _Picture(AxesImage):
    """Pillow resizes bytes ten times faster than matplotlib, which goes through floats and masks."""

    def make_image(self, renderer: RendererBase, magnification: float = 1.0, unsampled: bool = False) -> Any:
        left, right, bottom, top = self.get_extent()
        box = Bbox.from_extents(left, bottom, right, top).transformed(self.get_transform())
        pixels = np.rint(box.get_points() * magnification).astype(int)
        width, height = (pixels[1] - pixels[0]).tolist()
        rgba = np.asarray(self.get_array())
        is_whole = self.axes.bbox.padded(1).count_contains(box.get_points()) == 2
        if unsampled or not is_whole or min(width, height) < 1 or rgba.dtype != np.uint8:
            return super().make_image(renderer, magnification, unsampled)
        is_enlarged = width >= rgba.shape[1] and height >= rgba.shape[0]
        method = Image.Resampling.NEAREST if is_enlarged else Image.Resampling.BILINEAR
        resized = np.array(Image.fromarray(rgba[::-1]).resize((width, height), method))
        return resized, *(pixels[0] / magnification), IdentityTransform()
