"""The answer in a report of images: each class's template, beside its naive mean."""

from typing import Any

import numpy as np
import xarray as xr

from warpmix.geometry import is_rgb
from warpmix.plots.maps import MapFrame
from warpmix.plots.pages.images.image_set import PICTURE_PIXELS, THUMBNAIL_PIXELS, ImageSet, draw_mosaic
from warpmix.plots.pages.report import Report
from warpmix.plots.pixels import data_uri, grey_limits, image_uri, shrink, tile, to_rgba
from warpmix.plots.views import shown_channel

MOST_GROUPS = 20
MOST_CHANNELS = 8
GROUPS_IN_A_ROW = 10
LARGEST_PIXELS = 1024


class Means:
    """Pictures of each kind of mean, for the first classes, on one grey scale."""

    def __init__(self, images: ImageSet, truth: xr.DataArray | None) -> None:
        self._images = images
        self.labels = images.result["group"].values[:MOST_GROUPS].tolist()
        self._view = images.view(LARGEST_PIXELS if len(self.labels) == 1 else PICTURE_PIXELS)
        kinds = (
            {"Atlas": "template"} if images.is_atlas else {"Naive mean": "naive_mean", "Template": "template"}
        )
        self.pictures = {
            kind: [self._view.picture(images.mean(name, group)) for group in range(len(self.labels))]
            for kind, name in kinds.items()
        }
        if truth is not None:
            self.pictures["Truth"] = [self._view.picture(shown_channel(truth, images.result).values)]
        self.limits = grey_limits([picture for row in self.pictures.values() for picture in row])

    def draw(self, report: Report) -> None:
        rows = list(self.pictures.values())
        if len(self.labels) == 1:
            side_by_side = [[row[0] for row in rows]]
            draw_mosaic(
                report, "templates", side_by_side, column_labels=list(self.pictures), limits=self.limits
            )
            return
        for number, start in enumerate(range(0, len(self.labels), GROUPS_IN_A_ROW), 1):
            part = slice(start, start + GROUPS_IN_A_ROW)
            draw_mosaic(
                report,
                f"templates_{number}" if start else "templates",
                [row[part] for row in rows],
                list(self.pictures),
                column_labels=self.labels[part],
                limits=self.limits,
            )

    def content(self) -> dict[str, Any]:
        """What `templates/images/report.html` shows."""
        height, width = next(iter(self.pictures.values()))[0].shape[:2]
        groups = [
            {
                "label": label,
                "size": int((self._images.groups == group).sum()),
                "means": {kind: image_uri(row[group], self.limits) for kind, row in self.pictures.items()},
            }
            for group, label in enumerate(self.labels)
        ]
        is_flat = not self._images.is_volume
        result = self._images.result
        has_scale = is_flat and result["x"].attrs.get("units", "px") != "px"
        return {
            "groups": groups,
            "ratio": width / height,
            "frame": MapFrame.of(result["template"].isel(group=0, channel=0, missing_dims="ignore"))
            if has_scale
            else None,
            "has_gaps": is_flat and any(np.isnan(row).any() for row in self.pictures.values()),
            "channels": self._channels(),
        }

    def thumbnail(self) -> str:
        rows = [
            [to_rgba(shrink(picture, 2 * THUMBNAIL_PIXELS), self.limits) for picture in row[:5]]
            for row in self.pictures.values()
        ]
        layout = rows if len(rows[0]) > 1 else list(zip(*rows, strict=True))
        return data_uri(tile(layout, gap=max(1, len(rows[0][0]) // 32)))

    def _channels(self) -> dict[str, str]:
        """A single template's channels by name, unless they are its colours."""
        template = self._images.result["template"]
        if len(self.labels) > 1 or template.sizes.get("channel", 1) == 1 or is_rgb(template):
            return {}
        view = self._images.view()
        return {
            str(name): image_uri(view.picture(np.ascontiguousarray(template.variable[0, ..., index])))
            for index, name in enumerate(template["channel"].values[:MOST_CHANNELS])
        }
