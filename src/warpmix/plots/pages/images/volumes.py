"""The volumes that a report lets its reader move through, at a bounded size."""

import math
from typing import Any

import numpy as np
import xarray as xr

from warpmix.plots.pages.images.alignment import spread_by_fit
from warpmix.plots.pages.images.image_set import ImageSet
from warpmix.plots.pixels import data_uri, grey_limits, to_rgba
from warpmix.plots.views import Mapping, View, shown_channel

MOST_GROUPS = 6
MOST_EXAMPLES = 3
MEAN_VOXELS = 2**23
EXAMPLE_VOXELS = 2**19
"""For all the means together, and for each aligned volume. A voxel adds some 0.2 bytes to the page."""
LONGEST = 384


def volumes_content(images: ImageSet, truth: xr.DataArray | None) -> dict[str, Any]:
    """What `templates/images/volumes.js` draws: the means, any truth, then some aligned volumes."""
    labels = images.result["group"].values[:MOST_GROUPS].tolist()
    kinds = {"Atlas": "template"} if images.is_atlas else {"Template": "template", "Naive mean": "naive_mean"}
    view = _view_within(images, MEAN_VOXELS // (len(kinds) * len(labels)))
    volumes = [
        _packed(f"{kind} of {label}" if label else kind, images.mean(name, group), view)
        for kind, name in kinds.items()
        for group, label in enumerate(labels)
    ]
    if truth is not None:
        volumes.append(_packed("Truth", shown_channel(truth, images.result).values, view))
    n_means = len(volumes)
    small = _view_within(images, EXAMPLE_VOXELS)
    for index in spread_by_fit(images, MOST_EXAMPLES):
        name = f"{images.names[index]}, aligned"
        volumes.append(_packed(name, images.image(index), small, images.warps[index].positions))
    return {
        "volumes": volumes,
        "beside": n_means if images.is_atlas else len(labels),
        "shape": view.shape,
        "extent": (view.spacing * view.shape).tolist(),
        "is_reduced": any(len(axis) < side for axis, side in zip(view.axes, view.shape, strict=True)),
    }


def _view_within(images: ImageSet, voxels: int) -> View:
    whole = View.of(images.result, LONGEST)
    counts = [len(axis) for axis in whole.axes]
    return View.of(images.result, int(max(counts) * min(1, (voxels / math.prod(counts)) ** (1 / 3))))


def _packed(name: str, volume: np.ndarray, view: View, through: Mapping | None = None) -> dict[str, Any]:
    """The slices, in rows of `columns`, as one picture."""
    slices = view.slices(volume, through)
    depth, height, width, *channels = slices.shape
    columns = math.ceil(math.sqrt(depth))
    padded = np.full((columns * math.ceil(depth / columns), *slices.shape[1:]), np.nan, np.float32)
    padded[:depth] = slices
    sheet = padded.reshape(-1, columns, height, width, *channels).swapaxes(1, 2)
    rgba = to_rgba(sheet.reshape(-1, columns * width, *channels), grey_limits(slices[::2, ::2, ::2]))
    return {"name": name, "shape": [depth, height, width], "columns": columns, "src": data_uri(rgba)}
