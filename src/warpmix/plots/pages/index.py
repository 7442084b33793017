"""The page that links the reports of all data sets, and shows the experiments."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from PIL import Image

from warpmix.plots.pages.html import write_page
from warpmix.plots.pixels import data_uri

KINDS = {"images": "Templates", "cube": "Segmentations"}
GALLERY_PIXELS = 1000
_VARNISH = "A simulated infrared map of a violin's varnish in cross-section, with {} at each pixel."
EXAMPLES = {
    "example:digits": "Handwritten digits from MNIST, of ten classes.",
    "example:faces": "Photographs of faces from the ORL database; each person is a class.",
    "example:phantom": "Noisy, randomly warped copies of a drawn head, so that the true template is known.",
    "example:head": "Noisy, randomly warped copies of a drawn head in three dimensions, with thick slices.",
    "example:indian_pines": "An airborne scene of farmland and woods, with a survey of what grew where.",
    "example:sections": "Simulated infrared maps of several cross-sections, which share materials.",
    "example:varnish_64": _VARNISH.format("the low noise of 64 scans"),
    "example:varnish_8": _VARNISH.format("the noise of 8 scans"),
    "example:varnish_1": _VARNISH.format("the high noise of a single scan"),
}
TAGS = {
    "default": "warpmix's own method, which needs no settings.",
    "paper": "The method as its authors published it, for comparison: that of Bigot, Gadat and Loubes for "
    "templates, and of Cohen and Le Pennec for segmentations.",
    "plain": "An ordinary mixture, for comparison: it disregards the neighbours of a pixel.",
}
SCORES = {
    "ARI": "The adjusted Rand index: how well the map agrees with a reference map, from 0 for chance to 1 "
    "for the same regions.",
    "Misclassified": "The share of the reference's pixels in the wrong class, once classes are paired.",
    "RMSE": "The root mean square difference from the true image, in grey levels. Lower is better.",
    "Variance removed": "How much of the difference between the images and their mean goes away on warping.",
    "Error of": "The share of images that a classifier got wrong, among those that it was not trained on.",
    "p of": "How often chance alone would give so large a difference. Below 0.05 is usually taken as real.",
}
"""What the scores mean, by how their labels begin."""


def write_index(
    summaries: Iterable[dict[str, Any]], galleries: Iterable[str | Path], path: str | Path
) -> None:
    """Write the index beside the data sets' folders. Data sets of one source stand side by side.

    `summaries` are the contents of their `summary.json`; `galleries` are folders, two levels below
    the index, of PNG files with a `captions.json` that maps each stem to its caption.
    """
    path = Path(path)
    summaries = list(map(_with_tags, summaries))
    families: dict[str, dict[str, list]] = {kind: {} for kind in KINDS}
    for summary in summaries:
        families[summary["kind"]].setdefault(summary["source"], []).append(summary)
    write_page(
        "index.html",
        path,
        name="Results",
        sections={title: list(families[kind].values()) for kind, title in KINDS.items()},
        examples=EXAMPLES,
        glossary=_glossary(summaries),
        galleries={
            folder.name.replace("_", " ").capitalize(): _gallery(folder) for folder in map(Path, galleries)
        },
    )
    _write_listing([family for kind in families.values() for family in kind.values()], path)


def _with_tags(summary: dict[str, Any]) -> dict[str, Any]:
    """A summary of format 1 has only its method."""
    return {"tags": [summary["method"]]} | summary


def _glossary(summaries: list[dict[str, Any]]) -> dict[str, str]:
    """The words that the cards use."""
    tags = {tag for summary in summaries for tag in summary["tags"]}
    labels = {label for summary in summaries for label in summary["scores"]}
    words = {tag: meaning for tag, meaning in TAGS.items() if tag in tags}
    for start, meaning in SCORES.items():
        if any(label.startswith(start) for label in labels):
            words[start.removesuffix(" of")] = meaning
    return words


def _gallery(folder: Path) -> list[dict[str, str]]:
    captions = json.loads((folder / "captions.json").read_text(encoding="utf-8"))
    relative = "/".join(folder.parts[-2:])
    return [
        {"path": f"{relative}/{stem}.png", "src": _small_copy(folder / f"{stem}.png"), "caption": caption}
        for stem, caption in captions.items()
    ]


def _small_copy(file: Path) -> str:
    with Image.open(file) as picture:
        small = picture.convert("RGB")
    small.thumbnail((GALLERY_PIXELS, GALLERY_PIXELS))
    return data_uri(np.asarray(small))


def _write_listing(families: list[list[dict[str, Any]]], index: Path) -> None:
    """What `templates/page.js` reads to link a report to the index and to its siblings of today."""
    reports = [
        {"name": summary["name"], "family": number}
        for number, family in enumerate(families)
        for summary in family
    ]
    index.with_name("reports.css").write_text(f':root {{ --reports: "{quote(json.dumps(reports))}"; }}\n')
