"""Cohen and Le Pennec's comparison on a varnish cross-section, at the noise of 64, 8 and 1 scans."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.patches import Patch

from warpmix.io.results import write_result
from warpmix.mixture.describe.agreement import match_classes
from warpmix.mixture.simulation import LAYERS
from warpmix.palette import class_colours
from warpmix.plots.maps import MapFrame, plot_label_map
from warpmix.plots.spectra import plot_spectra
from warpmix.plots.style import new_figure, save_figure

SCANS = (64, 8, 1)
# Each method, and the ending of its data sets' names.
METHODS = {"Plain mixture": "_plain", "Quadtree": "_paper", "Default": ""}
CAPTIONS = {
    "maps": "A simulated varnish cross-section, segmented without being told its number of layers. A class "
    "takes the colour of the layer that it is matched with; the pixels of any further class count as wrong.",
    "spectra": "The mean spectrum of each class that the default method finds at 8 scans. Dots mark the "
    "bands that set a class apart.",
}


def run(folder: Path, segmentations: Mapping[str, xr.Dataset]) -> None:
    """Compare `varnish_64`, `varnish_64_paper`, `varnish_64_plain`, ..., each scored against its truth."""
    table = [[segmentations[f"varnish_{scans}{ending}"] for ending in METHODS.values()] for scans in SCANS]
    _draw_maps(table, folder / "maps")
    _draw_spectra(segmentations["varnish_8"], folder / "spectra")
    (folder / "captions.json").write_text(json.dumps(CAPTIONS))
    dims = ("scans", "model")
    numbers = {
        name: (dims, [[float(result[name]) for result in row] for row in table], table[0][0][name].attrs)
        for name in ("error", "ari")
    }
    numbers["n_classes"] = (
        dims,
        [[r.sizes["class"] for r in row] for row in table],
        {"long_name": "Classes"},
    )
    coords = {"scans": list(SCANS), "model": list(METHODS)}
    write_result(xr.Dataset(numbers, coords, {"title": "Errors on the varnish"}), folder / "varnish.nc")


def numbers_of_the_truth(result: xr.Dataset) -> np.ndarray:
    """For labels 0..K, the true layer that each is matched with, or else a number after the layers'."""
    matches = match_classes(result["labels"].values, result["reference"].values)
    spare = np.flatnonzero(matches == 0)[1:]
    matches[spare] = int(result["reference"].max()) + 1 + np.arange(len(spare))
    return matches


def _draw_maps(table: list[list[xr.Dataset]], stem: Path) -> None:
    width, height = MapFrame.of(table[0][0]["labels"]).inches(2.4)
    size = ((1 + len(METHODS)) * width, len(SCANS) * (height + 0.5))
    figure, axes = new_figure(len(SCANS), 1 + len(METHODS), size=size)
    for scans, row, row_axes in zip(SCANS, table, axes, strict=True):
        plot_label_map(row_axes[0], row[0]["reference"], title=f"Truth, {scans} scan{'s' * (scans > 1)}")
        for method, result, ax in zip(METHODS, row, row_axes[1:], strict=True):
            labels = result["labels"].copy(data=numbers_of_the_truth(result)[result["labels"].values])
            title = f"{method}: K = {result.sizes['class']}, {float(result['error']):.1%} wrong"
            plot_label_map(ax, labels, title=title)
    colours = class_colours(len(LAYERS))
    handles = [Patch(color=colour, label=name) for colour, name in zip(colours, LAYERS, strict=True)]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(LAYERS), fontsize="medium")
    save_figure(figure, stem)


def _draw_spectra(result: xr.Dataset, stem: Path) -> None:
    numbers = numbers_of_the_truth(result)[1:]
    matched = result[["mean_spectrum", "distinctive_bands"]].assign_coords({"class": numbers})
    matched = matched.reindex({"class": np.arange(1, len(LAYERS) + 1)})
    figure, ax = new_figure(size=(8, 3.2))
    plot_spectra(ax, matched["mean_spectrum"], marked=matched["distinctive_bands"])
    ax.legend(ax.get_legend_handles_labels()[0], list(LAYERS))
    save_figure(figure, stem)
