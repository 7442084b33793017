"""The manual's pictures, made from the examples on default settings."""

import io
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from warpmix.api.cubes import segment
from warpmix.api.images import TemplateEstimator
from warpmix.api.measurements import compare_groups
from warpmix.io.read.cubes import read_cube
from warpmix.io.read.images import read_images
from warpmix.plots.images import plot_image, plot_mosaic
from warpmix.plots.maps import plot_label_map, plot_overview
from warpmix.plots.measurements import plot_effect, plot_p
from warpmix.plots.spectra import plot_spectra
from warpmix.plots.style import new_figure
from warpmix.settings.images import Simulation
from warpmix.warp.deformation.interpolation import cubic
from warpmix.warp.simulation import simulate


def run(folder: Path) -> None:
    """Write each picture as a PNG; the manual's are in `docs/pictures`."""
    folder.mkdir(parents=True, exist_ok=True)
    _save_small(_template(), folder / "template.png", "L")
    _save_small(_segmentation(), folder / "segmentation.png", "RGB")
    _save_small(_differences(), folder / "differences.png", "RGB")
    captions = {
        "differences": "Where two groups differ",
        "template": "A template",
        "segmentation": "A segmentation",
    }
    (folder / "captions.json").write_text(json.dumps(captions))


def _template() -> Figure:
    images = simulate(read_images("example:phantom"), Simulation(), seed=0)["images"].values
    limits = (0, 255)
    figure, (inputs, naive, template) = new_figure(1, 3, size=(6.6, 2.55))
    plot_mosaic(inputs, [images[:2], images[2:4]], limits=limits)
    inputs.set_title(f"4 of {len(images)} warped, noisy images")
    plot_image(naive, images.mean(axis=0), limits=limits, title="Their naive mean")
    plot_image(template, TemplateEstimator().fit(images).template_, limits=limits, title="Their template")
    return figure


def _differences() -> Figure:
    """Simulated phantoms; in the mutants, a patch has 1.5 times the area."""
    phantom = read_images("example:phantom")
    offsets = np.indices(phantom.shape[1:]) - np.reshape([0.33, 0.5], (2, 1, 1)) * phantom.sizes["x"]
    bump = np.exp(-np.square(offsets / (0.16 * phantom.sizes["x"])).sum(axis=0))
    positions = np.indices(phantom.shape[1:]) - offsets * (1 - 1.5**-0.5) * bump
    mutant = phantom.copy(data=cubic(phantom.values, positions))
    settings = Simulation(n_images=15, amplitude=0.015, noise=10)
    images = np.concatenate(
        [simulate(kind, settings, seed)["images"] for seed, kind in enumerate((phantom, mutant))]
    )
    fit = TemplateEstimator().fit(images)
    found = compare_groups(fit, np.repeat(["control", "mutant"], settings.n_images))
    figure, (effect, p) = new_figure(1, 2, size=(6.2, 2.6))
    figure.colorbar(
        plot_effect(effect, fit.template_, found["effect"], found["p"]), ax=effect, label="mutant − control"
    )
    figure.colorbar(
        plot_p(p, fit.template_, found["p"], 1 / found.attrs["n_permutations"]), ax=p, format="%g"
    )
    effect.set_title("Local size (log Jacobian)")
    p.set_title("Family-wise p")
    return figure


def _segmentation() -> Figure:
    result = segment(read_cube("example:varnish_8"))
    figure, (overview, labels, spectra) = new_figure(1, 3, size=(7.6, 2.2), width_ratios=(1, 1, 1.15))
    plot_overview(overview, result["overview"], title=f"A simulated cube of {result.sizes['band']:,} bands")
    plot_label_map(labels, result["labels"], title=f"The {result.sizes['class']} classes found")
    plot_spectra(spectra, result["mean_spectrum"])
    spectra.set_title("Their spectra")
    return figure


def _save_small(figure: Figure, path: Path, mode: str) -> None:
    """A PNG in grey (`L`) or `RGB`, light enough for a repository."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=150)
    Image.open(file).convert(mode).save(path, optimize=True)
