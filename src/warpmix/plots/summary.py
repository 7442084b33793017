"""One figure that sums up a result, for a notebook."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from warpmix.errors import InputError
from warpmix.geometry import spatial_dims
from warpmix.plots.analyses import plot_fractions, plot_quantity, plot_stack
from warpmix.plots.images import plot_image
from warpmix.plots.maps import MapFrame, marked_labels, plot_label_map
from warpmix.plots.measurements import LEVEL, peak_of, plot_effect
from warpmix.plots.pixels import grey_limits, to_unit_range
from warpmix.plots.spectra import plot_spectra
from warpmix.plots.style import INK, figure_style, literal
from warpmix.plots.tables import plot_distances
from warpmix.plots.views import View, shown_channel

INCHES = 9.0
SCREEN_DPI = 110
PICTURE_PIXELS = 500
MOST_PANELS = 12


class Summary(Figure):
    """A figure that a notebook displays, though pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        with matplotlib.rc_context(figure_style()):
            self.savefig(file, format="png", dpi=SCREEN_DPI)
        return file.getvalue()


def show(result: Any) -> Figure:
    """The summary figure of a result. A notebook displays it when this call ends a cell.

    Parameters
    ----------
    result
        What `segment`, `apply_model`, `segment_samples`, `compare_samples`, `unmix`, `register`,
        `register_to_atlas` or `compare_groups` returned; a fitted `TemplateEstimator`; or the path of such
        a result, as in `results/NAME/template.nc`.

    Returns
    -------
    matplotlib.figure.Figure
        Change its `axes`, or keep it with `savefig`. matplotlib's own settings stay as they were.

    Examples
    --------
    >>> import warpmix
    >>> figure = warpmix.show(warpmix.segment("example:section_1", 4))
    >>> [ax.get_title() for ax in figure.axes]
    ['4 classes', 'Mean spectra']
    """
    if isinstance(result, str | Path):
        with xr.open_dataset(result) as stored:
            return show(stored)
    result = getattr(result, "result_", result)
    with matplotlib.rc_context(figure_style()):
        figure = Summary(layout="constrained")
        if hasattr(result, "warped"):
            _registration(figure, result)
        elif isinstance(result, list) and result and all(_holds(each, "labels") for each in result):
            _maps(figure, result[:MOST_PANELS])
        else:
            draw = next((draw for name, draw in _BY_VARIABLE.items() if _holds(result, name)), None)
            if draw is None:
                raise InputError(
                    f"cannot show this {type(result).__name__}; give a segmentation, an unmixing, a fitted "
                    "TemplateEstimator, a registration or a comparison"
                )
            draw(figure, result)
    return figure


def _holds(result: Any, name: str) -> bool:
    return isinstance(result, xr.Dataset) and name in result


def _panels(figure: Figure, count: int, ratio: float, columns: int = 4) -> Sequence[Any]:
    """`count` Axes in rows, each with room for a picture that is `ratio` times as wide as it is high."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    width = min(INCHES / columns, 4.5)
    figure.set_size_inches(width * columns, rows * (np.clip(0.85 * width / ratio, 1.6, 4) + 0.5))
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _segmentation(figure: Figure, result: xr.Dataset) -> None:
    labels = marked_labels(result)
    has_spectra = "mean_spectrum" in result
    axes = _panels(figure, 1 + has_spectra, 1.2 * MapFrame.of(labels).ratio)
    names = result["class_name"].values.tolist() if "class_name" in result.coords else []
    k = int((np.unique(labels) > 0).sum())
    plot_label_map(axes[0], labels, title=f"{k} class{'es' * (k > 1)}", legend=True, names=names)
    if has_spectra:
        plot_spectra(axes[1], result["mean_spectrum"], result["spread"])
        axes[1].set_title("Mean spectra")


def _maps(figure: Figure, results: list[xr.Dataset]) -> None:
    axes = _panels(figure, len(results), MapFrame.of(results[0]["labels"]).ratio)
    for ax, result in zip(axes, results, strict=True):
        names = result["class_name"].values.tolist() if "class_name" in result.coords else []
        title = result.attrs.get("sample", "")
        plot_label_map(ax, marked_labels(result), title=title, legend=ax is axes[-1], names=names)


def _samples(figure: Figure, study: xr.Dataset) -> None:
    names = [name or f"class {number}" for number, name in enumerate(study["class_name"].values, 1)]
    figure.set_size_inches(0.7 * INCHES, 1 + 0.22 * max(study["fraction"].shape))
    plot_fractions(figure.subplots(), study["fraction"], names)


def _unmixing(figure: Figure, result: xr.Dataset) -> None:
    names = result["component_name"].values.tolist()[: MOST_PANELS - 1]
    halves = figure.add_gridspec(1, 2, width_ratios=(3, 2))
    maps, spectra = (figure.add_subfigure(halves[index]) for index in range(2))
    columns = 2 if len(names) < 4 else 3
    rows = math.ceil((len(names) + 1) / columns)
    height = np.clip((0.6 * INCHES / columns - 0.6) / MapFrame.of(result["residual"]).ratio, 0.5, 2.5)
    figure.set_size_inches(INCHES, max(3, rows * (height + 0.6)))
    for index, name in enumerate(names):
        plot_quantity(
            maps.add_subplot(rows, columns, index + 1), result["abundances"][..., index], name, (0, 1)
        )
    plot_quantity(maps.add_subplot(rows, columns, len(names) + 1), result["residual"], "Residual")
    plot_stack(spectra.subplots(), result["endmembers"][: len(names)], names, colours=[INK] * len(names))


def _template(figure: Figure, result: xr.Dataset) -> None:
    """Of several classes, their templates; of one, its naive mean too."""
    view = View.of(result, PICTURE_PIXELS)
    if result.sizes.get("group", 1) > 1:
        means = {str(each["group"].item()): each for each in result["template"][: MOST_PANELS - 1]}
    else:
        titles = {"naive_mean": "Naive mean", "template": "Template" if "naive_mean" in result else "Atlas"}
        one = result.isel(group=0, missing_dims="ignore")
        means = {title: one[name] for name, title in titles.items() if name in one}
    pictures = [view.picture(shown_channel(mean, result).values) for mean in means.values()]
    *axes, last = _panels(figure, len(means) + 1, pictures[0].shape[1] / pictures[0].shape[0])
    limits = grey_limits(pictures)
    for ax, title, picture in zip(axes, means, pictures, strict=True):
        plot_image(ax, picture, limits=limits, title=title)
    plot_distances(last, result)


def _registration(figure: Figure, match: Any) -> None:
    """The overlay has the fixed image in magenta and the warped one in green."""
    basis = match.warp.basis
    view = View(basis.shape, np.array(basis.spacing), PICTURE_PIXELS)
    own_view = View(match.warp.source_shape, view.spacing, PICTURE_PIXELS)
    pictures = {
        "Fixed": view.picture(match.fixed),
        "Moving": own_view.picture(match.moving),
        "Warped": view.picture(match.moving, match.warp.positions),
    }
    fixed, warped = (
        to_unit_range(np.atleast_3d(pictures[name]).mean(axis=2)) for name in ("Fixed", "Warped")
    )
    *axes, last = _panels(figure, len(pictures) + 1, fixed.shape[1] / fixed.shape[0])
    for ax, (title, picture) in zip(axes, pictures.items(), strict=True):
        plot_image(ax, picture, title=title)
    plot_image(last, np.dstack([fixed, warped, fixed]), limits=(0, 1), title="Overlay: grey where alike")


def _comparison(figure: Figure, result: xr.Dataset) -> None:
    """Of a volume, the slice with the strongest effect; of several channels, that with the least p."""
    maps = {"Local size (log Jacobian)": (result["effect"], result["p"])}
    if "intensity_p" in result:
        effect, p = (result[name] for name in ("intensity_effect", "intensity_p"))
        if "channel" in p.dims:
            channel = int(p.min(spatial_dims(p)).fillna(1).values.argmin())
            effect, p = (each[..., channel] for each in (effect, p))
        maps["Intensity"] = (effect, p)
    groups = result["group"].values.tolist() if "group" in result.coords else []
    direction = f"{literal(groups[1], 14)} − {literal(groups[0], 14)}" if len(groups) == 2 else "Effect"
    axes = _panels(figure, len(maps), 1.2 * result.sizes["x"] / result.sizes["y"])
    for ax, (title, (effect, p)) in zip(axes, maps.items(), strict=True):
        plane = peak_of(effect.values, p.values)[:-2]
        colours = plot_effect(ax, *(each.values[plane] for each in (result["template"], effect, p)))
        figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=direction)
        ax.set_title(title)
    figure.suptitle(f"Outlined where p ≤ {LEVEL}. For any difference at all, p = {result['overall_p']:.2g}.")


_BY_VARIABLE = {
    "labels": _segmentation,
    "abundances": _unmixing,
    "overall_p": _comparison,
    "coefficients": _template,
    "fraction": _samples,
}
"""How each kind of result is drawn, by a variable that it alone holds."""
