"""The paper's model of deformations: flows, bases and random warps (Figures 2.1 to 2.3 and 4.5)."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from warpmix.experiments.gallery import Gallery, paper
from warpmix.io.read.images import read_images
from warpmix.plots.images import grid_lines, mosaic_size, plot_mosaic
from warpmix.plots.style import GREY, new_figure
from warpmix.settings.images import Simulation
from warpmix.warp.deformation.basis import SPLINE_SCALES, Basis, beam_modes, splines
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.simulation import simulate

POSITIONS = (np.arange(200) + 0.5) / 200
FLOW_AMPLITUDES = (0.1, 0.4)
WARP_AMPLITUDES = (0.1, 0.5)


def run(folder: Path) -> None:
    gallery = Gallery(folder)
    flows = np.array([flow_along_a_line(amplitude) for amplitude in FLOW_AMPLITUDES])
    gallery.add(
        "flows",
        _draw_flows(flows),
        "Figure 2.1. Two velocities with the same support, and their flows at time 1. The stronger moves "
        "points further, but its flow still rises, so it can be inverted.",
    )
    gallery.add(
        "products",
        _draw_products(),
        "Figure 2.2. Two quadratic B-splines, and the four basis functions that are their products.",
    )
    _add_random_warps(gallery)
    gallery.add(
        "bases",
        _draw_bases(),
        "Figure 4.5. The paper's multiscale splines (s = 3, J = 3), which vanish at the border, and the "
        "first beam modes of the default basis, which are free there.",
    )
    gallery.add_numbers(
        "Flows along a line",
        {
            "velocity": (("amplitude", "x"), flows[:, 0], "velocity, in image sides"),
            "flow": (("amplitude", "x"), flows[:, 1], "position at time 1"),
        },
        amplitude=list(FLOW_AMPLITUDES),
        x=POSITIONS,
    )


def flow_along_a_line(amplitude: float) -> tuple[np.ndarray, np.ndarray]:
    """v and Φ at `POSITIONS`. Under a horizontal field, the middle row of an image flows in 1-D."""
    basis = Basis.for_images((101, len(POSITIONS)), paper().matching)
    coefficients = np.zeros((2, *basis.size))
    coefficients[1, 4:6, 4] = amplitude  # Two splines of y that sum to 1 on the middle row, times one of x.
    velocity = splines(np.array([0.5]))[0] @ coefficients[1] @ splines(POSITIONS).T
    return velocity, POSITIONS + Warp(basis, coefficients).displacement[1, 50] / len(POSITIONS)


def _draw_flows(flows: np.ndarray) -> Figure:
    figure, (left, right) = new_figure(1, 2, size=(6.4, 2.8))
    right.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="identity")
    for amplitude, (velocity, flow) in zip(FLOW_AMPLITUDES, flows, strict=True):
        left.plot(POSITIONS, velocity, label=f"a = {amplitude}")
        right.plot(POSITIONS, flow)
    left.set(xlabel="x (image sides)", ylabel="v(x) (image sides)", title="Velocity")
    right.set(xlabel="x (image sides)", ylabel="Φ(x) (image sides)", title="Flow at time 1")
    left.legend()
    right.legend()
    return figure


def _draw_products() -> Figure:
    pair = splines(POSITIONS)[:, SPLINE_SCALES == 1].T
    figure, (left, right) = new_figure(1, 2, size=(6.4, 2.8))
    left.plot(POSITIONS, pair.T, label=["φ₁", "φ₂"])
    left.set(xlabel="x (image sides)", ylabel="Value")
    left.legend()
    products = [[np.outer(of_y, of_x) for of_x in pair] for of_y in pair]
    plot_mosaic(right, products, row_labels=["φ₁(y)", "φ₂(y)"], column_labels=["φ₁(x)", "φ₂(x)"])
    return figure


def _draw_bases() -> Figure:
    figure, axes = new_figure(1, 4, size=(7.6, 2.1))
    for scale, ax in enumerate(axes[:3]):
        ax.plot(POSITIONS, splines(POSITIONS).T[scale == SPLINE_SCALES].T)
        ax.set(title=f"Paper, scale j = {scale}", ylim=(0, 0.8))
    axes[3].plot(POSITIONS, beam_modes(POSITIONS, 5))
    axes[3].set(title="Default")
    axes[0].set(ylabel="Value")
    figure.supxlabel("x (image sides)", fontsize="medium")
    return figure


def _add_random_warps(gallery: Gallery) -> None:
    photograph = read_images("example:camera")
    warped = [
        simulate(photograph, Simulation(n_images=1, field="basis", amplitude=amplitude, noise=0), seed=0)
        for amplitude in WARP_AMPLITUDES
    ]
    images = [photograph.values[0], *(result["images"].values[0] for result in warped)]
    fields = [np.zeros((2, *images[0].shape)), *(result["displacement"].values[0] for result in warped)]
    figure, ax = new_figure(size=mosaic_size(images[0].shape, 2, 3))
    plot_mosaic(
        ax,
        [images, [images[0]] * 3],
        row_labels=["Image", "Where it is read"],
        column_labels=["Original", *(f"A = {amplitude}" for amplitude in WARP_AMPLITUDES)],
        grids={(1, column): grid_lines(field) for column, field in enumerate(fields)},
    )
    gallery.add(
        "random_warps",
        figure,
        "Figure 2.3. Random warps of a photograph, with coefficients uniform on [−A, A]. Below, the points "
        "of the original that each warp brings to a square grid.",
    )
