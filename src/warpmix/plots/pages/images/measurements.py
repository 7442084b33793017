"""Landmarks and regions in a report of images: where they landed, and the first rows of their table."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from warpmix.geometry import spacing_of
from warpmix.palette import class_colours
from warpmix.plots.images import plot_image
from warpmix.plots.measurements import plot_landmarks, plot_regions
from warpmix.plots.pages.report import Report
from warpmix.plots.views import shown_channel
from warpmix.warp.deformation.warps import Warps
from warpmix.warp.layout import matched_channel
from warpmix.warp.morphometry.frames import image_spacing
from warpmix.warp.morphometry.labels import labels_at

MOST_SPECIMENS = 5
MOST_ROWS = 12
MOST_REGIONS = 6


def add_measurements(report: Report, measured: xr.Dataset, result: xr.Dataset, images: xr.DataArray) -> None:
    """Add the section, whose figure shows the template and the specimens that fit it least."""
    shown = np.argsort(-result["distance"].values, kind="stable")[:MOST_SPECIMENS]
    warps = Warps.from_dataset(result)
    template = np.asarray(matched_channel(result))
    ranks = (
        np.searchsorted([0, *measured["region"].values], measured["regions"])
        if "regions" in measured
        else None
    )
    points = (
        measured["template_landmarks"].values if "landmarks" in measured else np.empty((0, template.ndim))
    )
    centre = (
        points.mean(axis=0) if ranks is None else np.array([np.median(axis) for axis in np.nonzero(ranks)])
    )
    rows = -(-(1 + len(shown)) // 3)
    ratio = np.clip(template.shape[-2] / template.shape[-1], 0.3, 1.4)
    with report.figure("measurements", rows, 3, size=(7.2, rows * (2.4 * ratio + 0.25))) as axes:
        first, *others = axes.flat
        names = measured["landmark"].values.tolist() if "landmarks" in measured else ()
        _draw(first, "Template", template, spacing_of(result), centre, ranks, np.asarray)
        plot_landmarks(first, points[:, -2:], names)
        for ax, index in zip(others, shown, strict=False):
            warp = warps[index]
            image = shown_channel(images[index], result).values
            title = images["file"].values[index]
            _draw(
                ax, title, image, image_spacing(result), warp.positions(centre), ranks, warp.apply_to_points
            )
            plot_landmarks(ax, warp.positions(points)[:, -2:])
        for ax in others[len(shown) :]:
            ax.set_axis_off()
    report.files["measurements.csv"] = "Each specimen's sizes, and its regions' sizes and mean intensities"
    report.files["exports/measurements/"] = "The landmarks and regions in each image's original pixels"
    content = {"is_volume": template.ndim == 3, "n_images": measured.sizes["image"], **_table(measured)}
    report.add("images/measurements.html", measurements=content)


def _draw(
    ax: Axes,
    title: str,
    image: np.ndarray,
    spacing: np.ndarray,
    centre: np.ndarray,
    ranks: np.ndarray | None,
    to_template: Callable[[np.ndarray], np.ndarray],
) -> None:
    """A picture, or a volume's slice through `centre`, under the template's regions."""
    level = [int(np.clip(np.rint(z), 0, len(image) - 1)) for z in centre[:-2]]
    picture = image[tuple(level)]
    plot_image(ax, picture, title=title)
    if ranks is not None:
        pixels = np.stack(np.broadcast_arrays(*level, *np.indices(picture.shape[:2])), axis=-1)
        plot_regions(ax, labels_at(ranks, to_template(pixels)).clip(0))
    ax.set_aspect(spacing[-2] / spacing[-1])


def _table(measured: xr.Dataset) -> dict[str, Any]:
    """The first specimens' sizes, and those of their first regions."""
    head = measured.isel(image=slice(MOST_ROWS))
    names = {"size": "Size", "centroid_size": "Centroid size"}
    columns: list[tuple] = [(title, None, head[name]) for name, title in names.items() if name in head]
    for name in {"area", "volume"} & set(head):
        regions = zip(head["region"].values[:MOST_REGIONS], class_colours(MOST_REGIONS), strict=False)
        columns += [(f"Region {region}", colour, head[name].sel(region=region)) for region, colour in regions]
    return {
        "columns": [
            {"title": f"{title} ({data.attrs['units']})", "colour": colour} for title, colour, data in columns
        ],
        "rows": list(
            zip(head["file"].values, np.transpose([data for _, _, data in columns]).tolist(), strict=True)
        ),
        "n_landmarks": measured.sizes.get("landmark", 0),
        "n_regions": measured.sizes.get("region", 0),
        "most_regions": MOST_REGIONS,
    }
