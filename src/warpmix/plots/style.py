"""What every figure shares: the style, users' text, and the files."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

PRINT_DPI = 200
PAGE_INCHES = 7.2
"""The width of a journal's page within its margins."""
INK, ACCENT, WARM, GREY = "#1c2530", "#0072b2", "#d55e00", "#8b95a1"
LETTER_INCHES = 0.062
"""The mean width of a letter of DejaVu Sans at 7 points, with a little to spare."""


class Margins(NamedTuple):
    """The room around a figure's Axes, and between them, in inches."""

    left: float = 0.65
    right: float = 0.1
    top: float = 0.1
    bottom: float = 0.45
    between: float = 0.6


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    size: tuple[float, float] = (4.6, 3.2),
    margins: Margins | None = None,
    **subplots: Any,
) -> tuple[Figure, Any]:
    """A figure of `size` inches and its Axes, as from `Figure.subplots`. Switches to our matplotlibrc.

    Without `margins`, matplotlib finds them, which costs about half as much again as drawing.
    """
    matplotlib.rcParams.update(figure_style())
    figure = Figure(size)
    figure.set_layout_engine("none" if margins else "constrained")
    if margins:
        width, height = size
        across = (width - margins.left - margins.right - (columns - 1) * margins.between) / columns
        down = (height - margins.top - margins.bottom - (rows - 1) * margins.between) / rows
        figure.subplots_adjust(
            left=margins.left / width,
            right=1 - margins.right / width,
            bottom=margins.bottom / height,
            top=1 - margins.top / height,
            wspace=margins.between / across,
            hspace=margins.between / down,
        )
    return figure, figure.subplots(rows, columns, **subplots)


def save_figure(figure: Figure, stem: str | Path) -> None:
    """Write `stem`.png and `stem`.pdf. The layout is computed once for both, and then stays fixed."""
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    figure.set_dpi(PRINT_DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    figure.set_layout_engine(None)
    picture = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
    picture.convert("RGB").save(f"{stem}.png", compress_level=1, dpi=(PRINT_DPI, PRINT_DPI))
    figure.savefig(f"{stem}.pdf", dpi=PRINT_DPI, metadata={"CreationDate": None})


def literal(text: object, longest: int = 40) -> str:
    """A user's text as matplotlib must be given it: on one line, of bounded length, never a formula."""
    line = " ".join(str(text).split())
    if len(line) > longest:
        line = f"{line[: longest // 2]}…{line[-((longest - 1) // 2) :]}"
    return line.replace("$", r"\$")


def legend_text(text: object, longest: int = 24) -> str:
    """As `literal`. A legend would leave out a label that begins with an underscore."""
    return f" {literal(text, longest)}"


@cache
def figure_style() -> matplotlib.RcParams:
    """The settings in our matplotlibrc."""
    file = Path(__file__).with_name("matplotlibrc")
    return matplotlib.rc_params_from_file(file, use_default_template=False)
