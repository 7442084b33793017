"""The clusters in a report of images: each one's centre, then its members from the nearest on."""

from typing import Any

import numpy as np
import xarray as xr

from warpmix.plots.pages.images.image_set import THUMBNAIL_PIXELS, ImageSet, draw_mosaic, names_of
from warpmix.plots.pages.report import Report
from warpmix.plots.pixels import image_uri, to_unit_range
from warpmix.plots.views import View, shown_channel
from warpmix.warp.morphometry.frames import group_of_each

MOST_WITH_PICTURES = 20
MOST_MEMBERS = 8


def add_clusters(report: Report, images: ImageSet, clusters: xr.Dataset) -> None:
    ranked = np.argsort(clusters["distance"].values, kind="stable")
    membership = clusters["membership"].values[ranked]
    groups = group_of_each(clusters)[ranked]
    names = names_of(clusters)[ranked]
    numbers = clusters["image"].values[ranked]
    centres = shown_channel(clusters["centre"], images.result)
    view = images.own_view(THUMBNAIL_PIXELS)
    shown: list[dict[str, Any]] = []
    rows = []
    for group, cluster in np.ndindex(centres.shape[:2]):
        label = str(clusters["group"].values[group])
        is_member = (groups == group) & (membership == cluster + 1)
        row = []
        if len(shown) < MOST_WITH_PICTURES:
            centre = View.of(centres, view.longest).picture(centres.variable[group, cluster].values)
            row = [centre, *(view.picture(images.numbered(n)) for n in numbers[is_member][:MOST_MEMBERS])]
            rows.append(list(map(to_unit_range, row)))
        title = f"{label}: cluster {cluster + 1}" if label else f"Cluster {cluster + 1}"
        shown.append(
            {"title": title, "names": names[is_member].tolist(), "pictures": list(map(image_uri, row))}
        )
    titles = [cluster["title"] for cluster in shown[: len(rows)]]
    draw_mosaic(report, "clusters", rows, titles, column_labels=["Centre", "Members"], limits=(0, 1))
    report.files["clusters.csv"] = f"Each {images.noun}'s cluster, and its distance from the centre"
    report.add("images/clusters.html", clusters=shown, noun=images.noun, n_pictured=len(rows))
