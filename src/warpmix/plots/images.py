"""Images, mosaics and deformed grids, each drawn on the Axes that it is given."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from warpmix.plots.pixels import Limits, grey_limits, shrink, tile, to_rgba
from warpmix.plots.style import ACCENT, INK, PRINT_DPI, literal

MOSAIC_PIXELS = 1600
OVER_IMAGE = "#ffb000"

Grid = list[np.ndarray]


def plot_image(ax: Axes, image: ArrayLike, *, limits: Limits | None = None, title: str = "") -> None:
    """A grey or colour image. `limits` are the values of black and white; NaN is left blank."""
    values = np.asarray(image)
    show_picture(ax, to_rgba(shrink(values, MOSAIC_PIXELS), limits), values.shape[:2])
    ax.set_title(literal(title, 60))


def plot_mosaic(
    ax: Axes,
    rows: Sequence[Sequence[ArrayLike] | np.ndarray] | np.ndarray,
    *,
    row_labels: Sequence[object] = (),
    column_labels: Sequence[object] = (),
    limits: Limits | None = None,
    grids: Mapping[tuple[int, int], Grid] | None = None,
) -> None:
    """Rows of images of one size, on one grey scale. Far quicker than an Axes for each.

    `grids` holds the `grid_lines` to draw over the images at some (row, column).
    """
    n_columns = max(map(len, rows))
    longest = max(16, MOSAIC_PIXELS // max(len(rows), n_columns))
    small = [[shrink(image, longest) for image in row] for row in rows]
    limits = limits or grey_limits([image for row in small for image in row])
    height, width = small[0][0].shape[:2]
    gap = max(1, max(height, width) // 32)
    sheet = tile([[to_rgba(image, limits) for image in row] for row in small], gap)
    show_picture(ax, sheet, sheet.shape[:2])
    for (i, j), grid in (grids or {}).items():
        _draw_grid(ax, grid, (j * (width + gap), i * (height + gap)), (width, height), OVER_IMAGE)
    # As many characters as fit above one column.
    room = int(16 * ax.bbox.width / ax.figure.dpi / n_columns)
    columns = [literal(label, max(room, 8)) for label in column_labels]
    ax.set_xticks((width + gap) * np.arange(len(columns)) + (width - 1) / 2, columns)
    names = [literal(label, 20) for label in row_labels]
    ax.set_yticks((height + gap) * np.arange(len(names)) + (height - 1) / 2, names)
    ax.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=7, labelcolor=INK)


def mosaic_size(image_shape: Sequence[int], rows: int, columns: int) -> tuple[float, float]:
    """The inches of a figure that a mosaic and its labels fill, within a printed page."""
    height, width = image_shape[0] * rows, image_shape[1] * columns
    scale = min(6.0 / width, 8 / height, 1.8 / max(image_shape[:2]))
    return max(2.4, scale * width + 1.0), max(1.0, scale * height + 0.35)


def plot_deformed_grid(
    ax: Axes, displacement: ArrayLike, image: ArrayLike | None = None, *, cells: int = 12
) -> None:
    """The grid p + d(p) of a displacement (2, y, x), in pixels, over `image` if there is one."""
    field = np.asarray(displacement)
    height, width = field.shape[1:]
    if image is not None:
        plot_image(ax, image)
    _draw_grid(ax, grid_lines(field, cells), (0, 0), (width, height), ACCENT if image is None else OVER_IMAGE)
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), aspect="equal")
    hide_axes(ax)


def grid_lines(displacement: np.ndarray, cells: int = 12) -> Grid:
    """A grid of nearly square cells moved to p + d(p): lines of points (x, y) in an image of side 1."""
    shape = displacement.shape[1:]
    counts = [max(1, round(cells * side / max(shape))) for side in shape]
    y, x = (np.linspace(0, side - 1, 4 * n + 1) for side, n in zip(shape, counts, strict=True))
    along_x = np.array([[np.interp(x, np.arange(shape[1]), row) for row in part] for part in displacement])
    dy, dx = (
        np.array([np.interp(y, np.arange(shape[0]), column) for column in part.T]).T for part in along_x
    )
    points = (np.stack([x + dx, y[:, None] + dy], axis=-1) + 0.5) / shape[::-1]
    return [*points[::4], *points.swapaxes(0, 1)[::4]]


def _draw_grid(ax: Axes, grid: Grid, corner: tuple[int, int], size: tuple[int, int], colour: str) -> None:
    """Draw a grid over the image whose first pixel is at `corner` (x, y), and within it."""
    lines = [line.clip(0, 1) * size + corner - 0.5 for line in grid]
    ax.add_collection(LineCollection(lines, colors=colour, linewidths=0.5), autolim=False)


def show_picture(ax: Axes, rgba: np.ndarray, shape: Sequence[int]) -> None:
    """Draw bytes (y, x, 4) over the pixel coordinates of an image of `shape`, with no axes."""
    has_room = (np.array(rgba.shape[1::-1]) <= PRINT_DPI / ax.figure.dpi * np.array(ax.bbox.size)).all()
    extent = (-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5)
    ax.imshow(rgba, extent=extent, interpolation="none" if has_room else "antialiased")
    hide_axes(ax)


def hide_axes(ax: Axes) -> None:
    """Remove the ticks and the frame. Titles and axis labels still show."""
    ax.set(xticks=[], yticks=[], frame_on=False)
