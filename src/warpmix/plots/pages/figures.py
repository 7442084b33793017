"""A report's figures. While one is rendered in a forked process, the next is prepared."""

import multiprocessing
from collections import deque
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from warpmix.parallel import thread_count
from warpmix.plots.pixels import data_uri, file_uri
from warpmix.plots.style import save_figure

MOST_PNG_BYTES = 300_000
"""A larger figure holds photographs, and goes into the page as WebP, so that the page can be mailed."""


@dataclass(frozen=True)
class SavedFigure:
    path: Path
    inches: float

    @property
    def src(self) -> str:
        if self.path.stat().st_size <= MOST_PNG_BYTES:
            return file_uri(self.path.read_bytes(), "png")
        with Image.open(self.path) as picture:
            return data_uri(np.asarray(picture))


class Figures(dict[str, SavedFigure]):
    """The figures in `folder`, by stem. Their files are there once `finish` has returned.

    matplotlib holds the GIL, so only processes draw at the same time. With this one, they number at most
    `thread_count()`.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: deque[tuple[BaseProcess, Figure, Path]] = deque()

    def save(self, stem: str, figure: Figure) -> None:
        self[stem] = SavedFigure(self._folder / f"{stem}.png", figure.get_figwidth())
        if 1 + sum(process.is_alive() for process, _, _ in self._running) >= thread_count():
            save_figure(figure, self._folder / stem)
            return
        fork = multiprocessing.get_context("fork")
        process = fork.Process(target=save_figure, args=(figure, self._folder / stem), daemon=True)
        process.start()
        self._running.append((process, figure, self._folder / stem))

    def finish(self) -> None:
        while self._running:
            process, figure, stem = self._running.popleft()
            process.join()
            if process.exitcode:  # Meet the fault again here, where it can be reported.
                save_figure(figure, stem)
