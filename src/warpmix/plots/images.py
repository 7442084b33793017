"""Images, mosaics and deformed grids, each drawn on the Axes that it is given."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from warpmix.plots.picture import hide_axes, show_picture
from warpmix.plots.pixels import Limits, grey_limits, shrink, tile, to_rgba
from warpmix.plots.style import ACCENT, INK, LETTER_INCHES, literal

MOSAIC_PIXELS = 1600
LONGEST_ROW_LABEL = 20
OVER_IMAGE = "#ffb000"
POINTS_PER_CELL = 4

Grid = list[np.ndarray]
"""Lines of points (x, y) in an image of side 1."""


def plot_image(ax: Axes, image: ArrayLike, *, limits: Limits | None = None, title: str = "") -> None:
    """A grey or colour image. NaN is left blank.

    Parameters
    ----------
    ax
        Where to draw.
    image
        (y, x), or (y, x, 3) for red, green and blue.
    limits
        The values of black and white; by default all but a thousandth at each end lie between them.
    title
        Drawn as it is typed, never as a formula.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> plot_image(Figure().subplots(), np.eye(8), limits=(0, 2), title="A diagonal")
    """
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

    Parameters
    ----------
    ax
        Where to draw.
    rows
        Each a sequence of images; they need not be equally long.
    row_labels, column_labels
        Written to the left and above.
    limits
        The values of black and white.
    grids
        The `grid_lines` to draw over the images at some (row, column).

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> images = np.random.default_rng(0).random((2, 3, 8, 8))
    >>> plot_mosaic(Figure().subplots(), images, row_labels=["Before", "After"])
    """
    n_columns = max(map(len, rows))
    longest = max(16, MOSAIC_PIXELS // max(len(rows), n_columns))
    small = [[shrink(image, longest) for image in row] for row in rows]
    limits = limits or grey_limits([image for row in small for image in row])
    height, width = small[0][0].shape[:2]
    gap = max(1, max(height, width) // 32)
    sheet = tile([[to_rgba(image, limits) for image in row] for row in small], gap)
    show_picture(ax, sheet, sheet.shape[:2])
    lines = [
        line
        for (i, j), grid in (grids or {}).items()
        for line in _placed(grid, (j * (width + gap), i * (height + gap)), (width, height))
    ]
    if lines:
        ax.add_collection(LineCollection(lines, colors=OVER_IMAGE, linewidths=0.5), autolim=False)
    room = int(ax.bbox.width / ax.figure.dpi / n_columns / LETTER_INCHES)
    columns = [literal(label, max(room, 8)) for label in column_labels]
    names = [literal(label, LONGEST_ROW_LABEL) for label in row_labels]
    ax.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=7, labelcolor=INK)
    ax.set_xticks((width + gap) * np.arange(len(columns)) + (width - 1) / 2, columns)
    ax.set_yticks((height + gap) * np.arange(len(names)) + (height - 1) / 2, names)


def mosaic_size(image_shape: Sequence[int], rows: int, columns: int) -> tuple[float, float]:
    """The inches of a figure that a mosaic and its labels fill, within a printed page."""
    height = image_shape[0] * rows
    width = image_shape[1] * columns
    scale = min(6.0 / width, 8 / height, 1.8 / max(image_shape[:2]))
    return max(2.4, scale * width + 1.0), max(1.0, scale * height + 0.35)


def plot_deformed_grid(
    ax: Axes, displacement: ArrayLike, image: ArrayLike | None = None, *, cells: int = 12
) -> None:
    """The grid p + d(p) of a displacement d.

    Parameters
    ----------
    ax
        Where to draw.
    displacement
        (2, y, x), in pixels, row first.
    image
        The moving image, to draw beneath the grid.
    cells
        The number of cells along the longer side.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> rows, columns = np.indices((32, 32))
    >>> plot_deformed_grid(Figure().subplots(), [np.sin(columns / 5), 0 * rows], cells=8)
    """
    field = np.asarray(displacement)
    height, width = field.shape[1:] if image is None else np.shape(image)[:2]
    if image is not None:
        plot_image(ax, image)
    lines = [line * field.shape[:0:-1] - 0.5 for line in grid_lines(field, cells)]
    colour = ACCENT if image is None else OVER_IMAGE
    ax.add_collection(LineCollection(lines, colors=colour, linewidths=0.5), autolim=False)
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), aspect="equal")
    hide_axes(ax)


def grid_lines(displacement: np.ndarray, cells: int = 12) -> Grid:
    """A grid of nearly square cells moved to p + d(p), for a displacement d (2, y, x)."""
    from scipy.ndimage import map_coordinates

    def moved(points: np.ndarray) -> np.ndarray:
        indices = np.moveaxis(points, -1, 0)
        return points + np.stack([map_coordinates(part, indices, float, 1) for part in displacement], -1)

    return mapped_grid(moved, displacement.shape[1:], displacement.shape[1:], cells)


def mapped_grid(
    mapping: Callable[[np.ndarray], np.ndarray], shape: Sequence[int], onto: Sequence[int], cells: int = 12
) -> Grid:
    """A grid over `shape`, whose points (..., row and column) `mapping` takes to an image of shape `onto`."""
    counts = [max(1, round(cells * side / max(shape))) for side in shape]
    axes = [np.linspace(0, side - 1, POINTS_PER_CELL * n + 1) for side, n in zip(shape, counts, strict=True)]
    points = mapping(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1))
    points = ((points + 0.5) / onto)[..., ::-1]
    return [*points[::POINTS_PER_CELL], *points.swapaxes(0, 1)[::POINTS_PER_CELL]]


def _placed(grid: Grid, corner: tuple[int, int], size: tuple[int, int]) -> Grid:
    """In the pixels of a mosaic, over the image whose first pixel is at `corner` (x, y), and within it."""
    within = [np.where(np.abs(line - 0.5) <= 0.5, line, np.nan) for line in grid]
    return [line * size + corner - 0.5 for line in within]
