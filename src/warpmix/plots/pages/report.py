"""What the reports of images and of cubes share: their figures, their notes and their files."""

import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from warpmix import __version__
from warpmix.plots.pages.html import write_page
from warpmix.plots.pixels import file_uri
from warpmix.plots.style import new_figure, save_figure

LIBRARIES = ("numpy", "scipy", "numba", "xarray", "matplotlib", "snakemake")


@dataclass
class Report:
    """A data set's report, which its sections fill in turn. `kind` is `images` or `cube`."""

    name: str
    kind: str
    settings: Mapping[str, Any]
    folder: Path
    facts: dict[str, str] = field(default_factory=dict)
    """Shown under the answer."""
    scores: dict[str, float] = field(default_factory=dict)
    """Shown in the index, beside those of sibling data sets."""
    figures: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def source(self) -> str:
        return str(self.settings.get(self.kind, self.name))

    @contextmanager
    def figure(self, stem: str, *grid: int, **options: Any) -> Iterator[Any]:
        """The Axes of a new figure, which is then saved in `figures/` and kept for the page."""
        figure, axes = new_figure(*grid, **options)
        yield axes
        save_figure(figure, self.folder / "figures" / stem)
        png = (self.folder / "figures" / f"{stem}.png").read_bytes()
        self.figures[stem] = {"src": file_uri(png, "png"), "inches": figure.get_figwidth()}

    def write(self, headline: str, notes: list[str], thumbnail: str, **content: Any) -> None:
        """Write `report.html`, and the `summary.json` from which the index is made."""
        summary = {
            "name": self.name,
            "kind": self.kind,
            "source": self.source,
            "method": self.settings.get("method", "default"),
            "headline": headline,
            "notes": notes,
            "scores": {label: value for label, value in self.scores.items() if np.isfinite(value)},
            "thumbnail": thumbnail,
        }
        versions = {"warpmix": __version__, "Python": platform.python_version()}
        write_page(
            f"{self.kind}.html",
            self.folder / "report.html",
            **summary,
            **content,
            facts=self.facts,
            figures=self.figures,
            settings=dict(flatten(self.settings)),
            versions=versions | {library: version(library) for library in LIBRARIES},
        )
        (self.folder / "summary.json").write_text(json.dumps(summary, indent=1))


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each setting's dotted key, and its value as a config file would spell it."""
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
