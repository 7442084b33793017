"""The page that links the reports of all data sets, and shows the experiments."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from warpmix.plots.pages.html import write_page

KINDS = {"images": "Templates", "cube": "Segmentations"}


def write_index(
    summaries: Iterable[dict[str, Any]], galleries: Iterable[str | Path], path: str | Path
) -> None:
    """Write the index beside the data sets' folders. Data sets of one source stand side by side.

    `summaries` are the contents of their `summary.json`; `galleries` are folders, two levels below
    the index, of PNG files with a `captions.json` that maps each stem to its caption.
    """
    path = Path(path)
    families: dict[str, dict[str, list]] = {kind: {} for kind in KINDS}
    for summary in summaries:
        families[summary["kind"]].setdefault(summary["source"], []).append(summary)
    write_page(
        "index.html",
        path,
        name="Results",
        sections={title: list(families[kind].values()) for kind, title in KINDS.items()},
        galleries={
            folder.name.replace("_", " ").capitalize(): _gallery(folder) for folder in map(Path, galleries)
        },
    )


def _gallery(folder: Path) -> dict[str, str]:
    """Each picture's path from the index, and its caption."""
    captions = json.loads((folder / "captions.json").read_text(encoding="utf-8"))
    relative = "/".join(folder.parts[-2:])
    return {f"{relative}/{stem}.png": caption for stem, caption in captions.items()}
