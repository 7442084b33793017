"""What every figure shares: the style, users' text, and the files."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

PRINT_DPI = 200
INK, ACCENT, WARM, GREY = "#1c2530", "#0072b2", "#d55e00", "#8b95a1"


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (4.6, 3.2), **subplots: Any
) -> tuple[Figure, Any]:
    """A figure of `size` inches and its Axes, as from `Figure.subplots`. Switches to our matplotlibrc."""
    style = matplotlib.rc_params_from_file(
        Path(__file__).with_name("matplotlibrc"), use_default_template=False
    )
    matplotlib.rcParams.update(style)
    figure = Figure(size, layout="constrained")
    return figure, figure.subplots(rows, columns, **subplots)


def save_figure(figure: Figure, stem: str | Path) -> None:
    """Write `stem`.png and `stem`.pdf. The layout is computed once for both, and then stays fixed."""
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(f"{stem}.png", dpi=PRINT_DPI, pil_kwargs={"compress_level": 3})
    figure.savefig(f"{stem}.pdf", dpi=PRINT_DPI, metadata={"CreationDate": None})


def literal(text: object, longest: int = 40) -> str:
    """A user's text as matplotlib must be given it: on one line, of bounded length, never a formula."""
    line = " ".join(str(text).split())
    if len(line) > longest:
        line = f"{line[: longest // 2]}…{line[-((longest - 1) // 2) :]}"
    return line.replace("$", r"\$")
