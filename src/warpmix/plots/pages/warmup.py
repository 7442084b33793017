"""What the first report of a process would load, for a process from which reports fork."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from warpmix.plots.maps import plot_label_map
from warpmix.plots.pages.html import compile_templates
from warpmix.plots.pages.report import versions
from warpmix.plots.pixels import image_uri
from warpmix.plots.style import Margins, new_figure, save_figure


def warm_up() -> None:
    """Load the fonts, matplotlib's backends, Pillow's encoders and the templates."""
    figure, (left, right) = new_figure(1, 2, size=(2, 1), margins=Margins(0.3, 0.1, 0.1, 0.3))
    plot_label_map(left, np.eye(2, dtype=int), legend=True)
    right.plot([0, 1], marker="o")
    with TemporaryDirectory() as folder:
        save_figure(figure, Path(folder, "first"))
    image_uri(np.eye(100))
    compile_templates()
    versions()
