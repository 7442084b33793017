"""What the reports of images and of cubes share: their sections, figures, notes and files."""

import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from warpmix import __version__
from warpmix.plots.pages.figures import Figures
from warpmix.plots.pages.html import render, write_page
from warpmix.plots.style import new_figure

LIBRARIES = ("numpy", "scipy", "numba", "xarray", "matplotlib", "snakemake")


class Section(NamedTuple):
    template: str
    content: dict[str, Any]
    is_technical: bool


class Report:
    """A data set's report, which its sections fill in turn.

    Attributes
    ----------
    kind
        `images` or `cube`.
    alerts, findings
        Sentences of the headline: what went wrong comes before the answer, and further findings after it.
    facts
        Shown under the answer.
    scores, tags
        Shown in the index, beside those of sibling data sets.
    files
        What a reader should take away: each path in the data set's folder, and what it holds.
    """

    def __init__(self, name: str, kind: str, settings: Mapping[str, Any], folder: Path) -> None:
        self.name = name
        self.kind = kind
        self.settings = settings
        self.folder = folder
        self.alerts: list[str] = []
        self.findings: list[str] = []
        self.facts: dict[str, str] = {}
        self.scores: dict[str, float] = {}
        self.tags: list[str] = [settings.get("method", "default")]
        self.files: dict[str, str] = {}
        self.figures = Figures(folder / "figures")
        self._sections: list[Section] = []

    @property
    def source(self) -> str:
        source = self.settings.get(self.kind, self.name)
        return ", ".join(map(str, source)) if isinstance(source, list | tuple) else str(source)

    @contextmanager
    def figure(self, stem: str, *grid: int, **options: Any) -> Iterator[Any]:
        """The Axes of a new figure, which is then saved in `figures/`. The arguments are `new_figure`'s."""
        figure, axes = new_figure(*grid, **options)
        yield axes
        self.figures.save(stem, figure)

    def add(self, template: str, /, *, technical: bool = False, **content: Any) -> None:
        """Append a section: a file in `templates/`, which is given `content`, `figures` and `scores`.

        A `technical` one goes into the folded part for statisticians.
        """
        self._sections.append(Section(template, content, technical))

    def write(self, answer: str, notes: list[str], thumbnail: str, page: str, **content: Any) -> None:
        """Write `report.html` from the template `page`, and the `summary.json` that the index is made of."""
        self.figures.finish()
        summary = {
            "name": self.name,
            "kind": self.kind,
            "source": self.source,
            "method": self.settings.get("method", "default"),
            "tags": self.tags,
            "headline": " ".join([*self.alerts, answer, *self.findings]),
            "notes": notes,
            "scores": {label: value for label, value in self.scores.items() if np.isfinite(value)},
            "thumbnail": thumbnail,
        }
        shared = {"figures": self.figures, "scores": summary["scores"]}
        sections: dict[bool, list[str]] = {False: [], True: []}
        for section in self._sections:
            sections[section.is_technical].append(render(section.template, **shared | section.content))
        write_page(
            page,
            self.folder / "report.html",
            **summary | shared | content,
            alerts=self.alerts,
            answer=" ".join([answer, *self.findings]),
            facts=self.facts,
            files=self.files,
            sections=sections[False],
            technical=sections[True],
            settings=dict(flatten(self.settings)),
            versions=versions(),
        )
        (self.folder / "summary.json").write_text(json.dumps(summary, indent=1))


@cache
def versions() -> dict[str, str]:
    return {"warpmix": __version__, "Python": platform.python_version()} | {
        name: version(name) for name in LIBRARIES
    }


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """The dotted key of each setting that is set, and its value as a config file would spell it."""
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{key}.")
        elif value not in (None, [], ()):
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
