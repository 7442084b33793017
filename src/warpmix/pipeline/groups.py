"""Run a stage on each class of a set of images, and join the results."""

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.geometry import spatial_dims
from warpmix.notes import merged_notes
from warpmix.pipeline.parts import share_out
from warpmix.warp.morphometry.frames import group_of_each

if TYPE_CHECKING:
    from warpmix.pipeline.job import Job


def pixels_by_class(images: xr.DataArray) -> dict[str, int]:
    """In the order in which the classes first appear."""
    counts = Counter(images["label"].values.tolist())
    pixels = math.prod(images.sizes[dim] for dim in spatial_dims(images))
    return {label: count * pixels for label, count in counts.items()}


def map_classes(job: "Job", stage: Callable[[xr.DataArray], xr.Dataset]) -> xr.Dataset:
    """`stage` of each class that falls to this job."""
    images = job.read("images")["images"]
    results = []
    for label, members in groups_of(job, images).items():
        heading = f"Class {label!r}: " if label else ""
        try:
            result = stage(images.isel(image=members))
        except InputError as error:
            raise InputError(f"{heading}{error}") from None
        result.attrs["notes"] = textwrap.indent(result.attrs.get("notes", ""), heading)
        shared = {name: data.expand_dims(group=[label]) for name, data in result.items() if _is_shared(data)}
        names = images["image"].isel(image=members).coords
        results.append(result.assign(shared).assign_coords(names))
    return gather(results)


def groups_of(job: "Job", images: xr.DataArray) -> dict[str, np.ndarray]:
    """The members of each of this job's groups. Classes with a common template are one nameless group."""
    pixels = pixels_by_class(images)

    def members(label: str) -> np.ndarray:
        return np.flatnonzero(images["label"].values == label)[: job.settings["per_class"]]

    if job.settings.get("common_template"):
        return {"": np.sort(np.concatenate(list(map(members, pixels))))}
    part = share_out(pixels, job.settings["classes_per_job"])[int(job.wildcards.part) - 1]
    return {label: members(label) for label in part}


def class_of(result: xr.Dataset, images: xr.DataArray) -> xr.Dataset:
    """What `result` holds for the one class to which `images` belong."""
    own = result.sel(image=images["image"].values)
    return own.isel(group=group_of_each(own)[0], drop=True)


def gather(results: Sequence[xr.Dataset]) -> xr.Dataset:
    """One result for all classes: shared variables along `group`, the others along `image`."""
    by_group = xr.concat([result.drop_dims("image") for result in results], "group", join="outer")
    by_image = xr.concat([result.drop_dims("group") for result in results], "image", join="outer")
    joined = xr.merge([by_group, by_image.sortby("image")], join="outer", compat="override")
    return joined.assign_attrs(notes=merged_notes(*results))


def _is_shared(data: xr.DataArray) -> bool:
    return "image" not in data.dims
