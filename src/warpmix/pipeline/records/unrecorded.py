"""Recognising our files without a record: logs, and the results of 0.1.0, which kept none."""

import csv
import json
import re
from pathlib import Path
from typing import Any

from warpmix.errors import PREFIX

CONFIG_HEADER = "# Written by the warpmix command.\n"

_FIGURES = (
    "templates|distances|clusters|alignment|modes|errors|confusion"
    "|spectra|segmentation|uncertainty|partition|gain|criterion|calibration|reference"
)
_MAP_EXPORTS = (
    r"exports/((labels|by_k/labels_K\d+)\.(tif|png|hdr|img)|posterior\.tif|class_(areas|spectra)\.csv)"
)
_RESULTS = (
    "images|simulated|direct_mean|template|aligned|clusters|classification|predictions"
    "|cube|preprocessed|features|selection|segmentation|applied/[^/]+/segmentation"
    r"|parts/\w+-\d+|sweep/K\d+-\d+|cells/K\d+_\w+_[\d.]+"
)
_WRITTEN_WITH = {
    "ingest_images": r"parts/classes\.json",
    "export_images": r"exports/(images\.csv|aligned\.tif|(inverse_)?displacements\.mha)",
    "export_clusters": r"clusters\.csv",
    "summarise_splits": r"classification\.csv",
    "label_images": r"predictions\.csv",
    "export_segmentation": _MAP_EXPORTS,
    "apply_model": f"applied/[^/]+/{_MAP_EXPORTS}",
    "map_cell": r"cells/K\d+_\w+_[\d.]+\.png",
    "report_images": rf"figures/({_FIGURES})\.(png|pdf)",
    "report_cube": rf"figures/({_FIGURES})\.(png|pdf)",
}
"""The files that carry no mark of ours, by the job whose log shows that they were written."""
_FOLDERS = ("parts", "sweep", "cells", "applied", "exports", "figures", "logs")


def unrecorded_results(folder: Path) -> list[Path]:
    """The files in `folder` that 0.1.0 wrote: those with our mark, and those that its jobs leave."""
    logs = {log.stem.partition("-")[0] for log in folder.glob("logs/*.log") if is_our_log(log)}
    names = [pattern for job, pattern in _WRITTEN_WITH.items() if job in logs]
    if logs:
        names += [
            r".*/\.snakemake_timestamp",
            r"logs/\..*\.lock",
            *_exported_images(folder),
            *_galleries(folder),
        ]
    is_named = re.compile("|".join(f"(?:{name})" for name in names) or "(?!)").fullmatch
    subfolders = [*_FOLDERS, *(gallery.parent.name for gallery in folder.glob("*/captions.json"))]
    files = [*folder.glob("*"), *(file for name in subfolders for file in (folder / name).rglob("*"))]
    named = ((file, file.relative_to(folder).as_posix()) for file in files if file.is_file())
    return [file for file, name in named if is_named(name) or _is_marked(file, name)]


def unrecorded_source(folder: Path) -> str | None:
    """The source of the results that 0.1.0 left in `folder`, as its config gave it."""
    for result in ("images", "cube", "template", "segmentation"):
        settings = json.loads(_attributes(folder / f"{result}.nc").get("settings", "{}"))
        if source := settings.get("images") or settings.get("cube"):
            return source
    return None


def is_our_log(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.readline(80)
    return not start or start.startswith((b"cpu_seconds: ", PREFIX.encode()))


def _is_marked(file: Path, name: str) -> bool:
    if re.fullmatch(r"logs/[^/]+\.log", name):
        return is_our_log(file)
    if re.fullmatch(rf"({_RESULTS})\.nc", name):
        return "warpmix_version" in _attributes(file)
    marks = {
        "report.html": b"<footer>Made by warpmix ",
        "summary.json": b'\n "thumbnail": "data:',
        "config.yaml": CONFIG_HEADER.encode(),
    }
    return name in marks and marks[name] in file.read_bytes()


def _exported_images(folder: Path) -> list[str]:
    """The exports that are named after images and classes, as `images.csv` lists them."""
    if not (table := folder / "exports" / "images.csv").is_file():
        return []
    from warpmix.io.export.files import safe_stems

    with table.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        rows = list(csv.DictReader(stream))
    labels = dict.fromkeys(f"template_{row.get('label', '')}" for row in rows)
    templates = "|".join(map(re.escape, safe_stems(labels)))
    images = "|".join(re.escape(row.get("exported_as") or "/") for row in rows)
    return [
        rf"exports/({templates})\.(tif|png)",
        rf"exports/aligned/({images})\.(tif|png)",
        rf"exports/(inverse_)?displacements/({images})\.mha",
    ]


def _galleries(folder: Path) -> list[str]:
    """The figures of the experiments, as their captions list them."""
    patterns = []
    for log in folder.glob("logs/*.log"):
        name = re.escape(log.stem)
        if (captions := folder / log.stem / "captions.json").is_file():
            stems = "|".join(map(re.escape, json.loads(captions.read_bytes())))
            patterns.append(rf"{name}/(({stems})\.(png|pdf)|captions\.json|(numbers|{name})\.nc)")
    return patterns


def _attributes(file: Path) -> dict[str, Any]:
    if not file.is_file():
        return {}
    import netCDF4

    try:
        with netCDF4.Dataset(file) as result:
            return {name: result.getncattr(name) for name in result.ncattrs()}
    except OSError:
        return {}
