"""Draw once, measure everywhere: landmarks and regions, carried through the template to every image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.geometry import spatial_dims
from warpmix.parallel import map_threads, serial_blas
from warpmix.warp.deformation.interpolation import cubic
from warpmix.warp.deformation.warps import Warp, Warps
from warpmix.warp.morphometry.frames import (
    Frame,
    carry_labels,
    image_frames,
    image_units,
    images_of,
    one_template,
    template_frame,
    transformed,
)
from warpmix.warp.morphometry.jacobians import log_jacobian
from warpmix.warp.morphometry.labels import fuse

MOST_REGIONS = 2**12


@dataclass(frozen=True, eq=False)
class Drawing:
    """Landmarks (landmark, axis) or a label map, in the original pixels of what they were drawn on.

    Attributes
    ----------
    on
        The position of that image among those of the result; None for the template.
    names
        Those of the landmarks, if they have any.
    """

    on: int | None
    values: np.ndarray
    names: tuple[str, ...] = ()


@serial_blas()
def measure_specimens(
    result: xr.Dataset,
    landmarks: Sequence[Drawing],
    regions: Sequence[Drawing],
    images: xr.DataArray | np.ndarray | None,
) -> xr.Dataset:
    """The stage behind `warpmix.measure`, which describes its result."""
    result = one_template(result)
    frames: dict[int | None, Frame] = {None: template_frame(result), **dict(enumerate(image_frames(result)))}
    kept = [name for name in ("size", "angle", "mirrored", "outlier") if name in result]
    measured = result[kept].assign_coords({dim: result[dim] for dim in spatial_dims(result)})
    measured.attrs = {"title": "Measurements of each specimen", "length_units": image_units(result)}
    if landmarks:
        measured = measured.merge(_landmarks(result, frames, landmarks))
    if regions:
        images = None if images is None else images_of(result, images)
        measured = measured.merge(_regions(result, frames, regions, images))
    return measured.assign_attrs(notes=_notes(measured))


def _landmarks(
    result: xr.Dataset, frames: dict[int | None, Frame], drawings: Sequence[Drawing]
) -> xr.Dataset:
    """Several configurations are averaged on the template."""
    names, drawn = _in_one_order(drawings)
    carried = np.array(
        [
            _where_known(frames[each.on].to_template, points)
            for each, points in zip(drawings, drawn, strict=True)
        ]
    )
    if (missing := np.isnan(carried).any(axis=2).all(axis=0)).any():
        raise InputError(f"landmark {names[missing.argmax()]} has no position; give it one, or remove it")
    on_template = np.nanmean(carried, axis=0)
    specimens = [frame for number, frame in frames.items() if number is not None]
    points = np.array(map_threads(lambda frame: frame.from_template(on_template), specimens))
    physical = points * np.array([frame.pixel_size for frame in specimens])[:, None]
    centroid_size = np.linalg.norm(physical - physical.mean(axis=1, keepdims=True), axis=(1, 2))
    in_picture = [frame.covers(own) for frame, own in zip(specimens, points, strict=True)]
    units = {"units": image_units(result)}
    variables: dict[str, Any] = {
        "template_landmarks": (("landmark", "axis"), on_template, {"long_name": "landmarks on the template"}),
        "landmarks": (("image", "landmark", "axis"), points, {"long_name": "landmarks in original pixels"}),
        "in_picture": (
            ("image", "landmark"),
            in_picture,
            {"long_name": "whether the image shows the landmark"},
        ),
        "centroid_size": (
            "image",
            np.float32(centroid_size),
            {"long_name": "centroid size of the landmarks", **units},
        ),
    }
    if len(drawings) > 1:
        squares = np.square((carried - on_template) * frames[None].spacing).sum(axis=2)
        degrees = np.isfinite(squares).sum(axis=0) - 1
        scatter = np.sqrt(np.nansum(squares, axis=0) / np.where(degrees > 0, degrees, np.nan))
        meaning = "standard deviation of the drawn landmarks on the template"
        attrs = {"long_name": meaning, "units": result["x"].attrs.get("units", "px")}
        variables["landmark_scatter"] = ("landmark", scatter, attrs)
    return xr.Dataset(variables, {"landmark": np.array(names, object), "axis": list(spatial_dims(result))})


def _in_one_order(drawings: Sequence[Drawing]) -> tuple[list[str], list[np.ndarray]]:
    """Landmarks correspond by name if all have names, and otherwise by their order."""
    if all(each.names for each in drawings):
        names = list(dict.fromkeys(name for each in drawings for name in each.names))
        missing = np.full(drawings[0].values.shape[1], np.nan)
        by_name = [dict(zip(each.names, each.values, strict=True)) for each in drawings]
        return names, [np.array([points.get(name, missing) for name in names]) for points in by_name]
    counts = sorted({len(each.values) for each in drawings})
    if len(counts) > 1:
        raise InputError(f"one image has {counts[0]} landmarks and another {counts[-1]}; give each the same")
    return [str(number + 1) for number in range(counts[0])], [each.values for each in drawings]


def _where_known(move: Callable[[np.ndarray], np.ndarray], points: np.ndarray) -> np.ndarray:
    known = np.isfinite(points).all(axis=1, keepdims=True)
    return np.where(known, move(np.where(known, points, 0)), np.nan)


def _regions(
    result: xr.Dataset,
    frames: dict[int | None, Frame],
    drawings: Sequence[Drawing],
    images: xr.DataArray | None,
) -> xr.Dataset:
    dims = spatial_dims(result)
    shape = tuple(result.sizes[dim] for dim in dims)
    numbers = np.unique(np.concatenate([[0], *(np.unique(each.values) for each in drawings)]))
    if numbers[0] < 0 or not 1 < len(numbers) <= MOST_REGIONS + 1:
        raise InputError(
            f"a label map needs from 1 to {MOST_REGIONS} regions, as positive numbers on 0; "
            f"this has {len(numbers)} values, from {numbers[0]} to {numbers[-1]}"
        )
    fusion = fuse(
        map_threads(lambda each: carry_labels(each.values, shape, frames[each.on].from_template), drawings)
    )
    ranks = np.searchsorted(numbers, fusion.labels).astype(np.int32)

    warps = Warps.from_dataset(result)

    def measure(index: int) -> _Sums:
        image = None if images is None else images[index].values
        return _integrate(ranks, len(numbers) - 1, warps[index], frames[index], image)

    each = map_threads(measure, range(len(warps)), doing="measuring")
    areas, are_cut, means = map(np.array, zip(*each, strict=True))
    if len(drawings) == 1 and (source := drawings[0].on) is not None:
        # The template's pixels round a small region; the image that was drawn on tells by how much.
        pixels = np.bincount(np.searchsorted(numbers, drawings[0].values).ravel(), minlength=len(numbers))
        drawn = pixels[1:] * frames[source].pixel_size.prod()
        areas *= np.divide(drawn, areas[source], out=np.ones_like(drawn), where=areas[source] > 0)
    extent, power = ("area", "²") if len(dims) == 2 else ("volume", "³")
    by_region = ("image", "region")
    variables: dict[str, Any] = {
        "regions": (dims, fusion.labels, {"long_name": "regions on the template"}),
        extent: (
            by_region,
            areas,
            {"long_name": f"{extent} of the region", "units": image_units(result) + power},
        ),
        "is_cut": (by_region, are_cut, {"long_name": "whether the region goes on beyond the image"}),
    }
    coords = {"region": numbers[1:]}
    if len(drawings) > 1:
        variables["agreement"] = (dims, fusion.agreement, {"long_name": "share of the maps that agree"})
    if images is not None:
        attrs = {"long_name": "mean intensity of the region", "units": images.attrs.get("units", "")}
        variables["intensity"] = ((*by_region, "channel")[: means.ndim], means, attrs)
        coords |= {"channel": images["channel"].values} if "channel" in images.dims else {}
    return xr.Dataset(variables, coords)


class _Sums(NamedTuple):
    """Of each region in one image."""

    extent: np.ndarray
    is_cut: np.ndarray
    mean: np.ndarray


def _integrate(ranks: np.ndarray, count: int, warp: Warp, frame: Frame, image: np.ndarray | None) -> _Sums:
    """Integrals over the image's regions, taken on the template with the Jacobian as the weight.

    A count of the image's own pixels would jump by a whole row or slice at a time.
    """
    inside = ranks > 0
    total = partial(np.bincount, ranks[inside] - 1, minlength=count)
    positions = np.indices(warp.shape, np.float32) + warp.displacement
    points = positions[:, inside]
    seen = frame.covers(transformed(frame.geometry.to_original, points.T))
    weights = np.exp(log_jacobian(positions)[inside]) * frame.spacing.prod() * seen
    means = np.empty(0)
    if image is not None:
        channels = cubic(np.moveaxis(image.reshape(*warp.source_shape, -1), -1, 0), points)
        sums = [total(weights * np.nan_to_num(channel)) for channel in channels]
        known = [total(weights * np.isfinite(channel)) for channel in channels]
        with np.errstate(invalid="ignore"):
            means = np.divide(sums, known).T.reshape(count, *image.shape[ranks.ndim :])
    return _Sums(total(weights), total(~seen) > 0, means)


def _notes(measured: xr.Dataset) -> str:
    notes = []
    if "in_picture" in measured and (count := int((~measured["in_picture"]).any("landmark").sum())):
        notes.append(f"A landmark falls outside, where its place is a guess, in {count} of the images.")
    if "is_cut" in measured and (count := int(measured["is_cut"].any("region").sum())):
        notes.append(f"A region runs off {count} of the images; only what is seen is measured.")
    return "\n".join(notes)
