"""Where groups of images differ on their common template: in local size, and in intensity."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from warpmix.errors import InputError
from warpmix.geometry import spacing_of, spatial_dims
from warpmix.lazy import lazy_variable
from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.measurements import LEVEL
from warpmix.warp.deformation.interpolation import cubic
from warpmix.warp.deformation.warps import Warp, Warps
from warpmix.warp.layout import matched_channel
from warpmix.warp.morphometry.cells import LEAST_CELLS, Cells
from warpmix.warp.morphometry.frames import Frame, image_frames, image_spacing, images_of, one_template
from warpmix.warp.morphometry.jacobians import local_size
from warpmix.warp.morphometry.permutation import Design, permutation_test, pixel_blocks
from warpmix.warp.morphometry.specimen import Outline

MOST_TESTS = {2: 2**16, 3: 2**20}
"""In a picture and in a volume. Warps resolve nothing finer, and means over blocks have less noise."""
MOST_VALUES = 2**26
"""Of one map for all images: a quarter of a gigabyte. Beyond either limit, blocks of pixels are tested."""
MOST_GROUPS = 100


@serial_blas()
def compare(
    result: xr.Dataset,
    groups: ArrayLike,
    images: xr.DataArray | np.ndarray | None,
    *,
    numeric: bool | None,
    n_permutations: int,
    seed: int,
) -> xr.Dataset:
    """The stage behind `warpmix.compare_groups`, which describes its arguments and its result."""
    result = one_template(result)
    given = np.asarray(groups, object)
    if given.shape != (result.sizes["image"],):
        raise InputError(f"give a group or a number for each of the {result.sizes['image']} images")
    is_known = ~pd.isna(given) & (given.astype(str) != "")
    members = np.flatnonzero(is_known & ~result["outlier"].values)
    design = Design.of(given[members], _is_number(given[is_known]) if numeric is None else numeric)
    if len(design.groups) > MOST_GROUPS:
        raise InputError(f"{len(design.groups)} groups, where the limit is {MOST_GROUPS}; merge some")

    images = None if images is None else images_of(result, images).isel(image=members)
    maps = _read_maps(result.isel(image=members), images)
    values = {name: each.values for name, each in maps.items()}
    if "size" in result:
        values["size"] = np.log(result["size"].values[members, None])
    significance = permutation_test(values, design, n_permutations, seed)

    variables: dict[str, Any] = {"template": matched_channel(result).variable.compute()}
    for name, each in maps.items():
        variables |= each.variables(name, design, significance.p[name])
    if "size" in values:
        effect = design.effect(values["size"])[0]
        variables["size_effect"] = ((), effect, {"long_name": "effect on the log of overall size"})
        variables["size_p"] = ((), significance.p["size"][0], {"long_name": "p of overall size"})
    variables["overall_p"] = ((), significance.overall_p, {"long_name": "p of any difference at all"})
    compared = np.array(design.groups, object)[design.values] if design.groups else design.values
    variables["compared"] = ("image", compared, {"long_name": "the group or number of each image"})

    coords = {dim: result[dim] for dim in spatial_dims(result)} | dict(result["image"][members].coords)
    if design.groups:
        coords["group"] = np.array(design.groups, object)
    if images is not None and "channel" in images.coords:
        coords["channel"] = images["channel"]
    notes = _notes(design, result.sizes["image"] - len(members))
    attrs = {"title": "Where the groups differ", "n_permutations": n_permutations, "notes": notes}
    return xr.Dataset(variables, coords, attrs)


@dataclass(frozen=True, eq=False)
class _Map:
    """One quantity in every image, where it can be tested."""

    what: str
    units: str
    dims: tuple[str, ...]
    cells: Cells
    tested: np.ndarray
    """On the cells, with any channels last."""
    values: np.ndarray
    """(image, tested cell)."""

    def on_template(self, values: np.ndarray) -> np.ndarray:
        whole = np.full(self.tested.shape, np.nan, np.float32)
        whole[self.tested] = values
        return self.cells.enlarged(whole)

    def variables(self, prefix: str, design: Design, p: np.ndarray) -> dict[str, Any]:
        blocks = [self.values[:, pixels] for pixels in pixel_blocks(self.values)]
        effect = self.on_template(np.concatenate([design.effect(block) for block in blocks]))
        units = {"units": self.units} if self.units else {}
        variables: dict[str, Any] = {
            f"{prefix}effect": (self.dims, effect, {"long_name": f"effect on {self.what}", **units}),
            f"{prefix}p": (self.dims, self.on_template(p), {"long_name": f"family-wise p of {self.what}"}),
        }
        if len(design.groups) > 2:
            means = np.concatenate([design.means(block) for block in blocks], axis=1)
            means -= np.nanmean(means, axis=0)
            variable = lazy_variable(
                ("group", *self.dims),
                (len(means), *effect.shape),
                np.float32,
                lambda rows: np.array([self.on_template(mean) for mean in means[rows]]),
            )
            variable.attrs = {"long_name": f"each group's mean {self.what}, less that of the groups", **units}
            variables[f"{prefix}group_effect"] = variable
        return variables


def _read_maps(result: xr.Dataset, images: xr.DataArray | None) -> dict[str, _Map]:
    """By the prefix of their variables. Only one image for each thread is ever held at full size."""
    dims = spatial_dims(result)
    spacing = spacing_of(result)
    template = np.asarray(matched_channel(result))
    frames = image_frames(result)
    warps = Warps.from_dataset(result)
    channels = () if images is None else images.shape[1 + len(dims) :]
    most = min(MOST_TESTS[len(dims)], MOST_VALUES // len(frames))
    size_cells = Cells.at_most(most, template.shape, spacing)
    intensity_cells = Cells.at_most(most // math.prod(channels), template.shape, spacing)
    image_cells = Cells(warps[0].source_shape, _steps_in_images(result, intensity_cells))
    specimen = size_cells.means(Outline.of(template, spacing).mask()) > 0
    sizes = np.empty((len(frames), *size_cells.counts), np.float32)
    intensities = np.empty(
        (0 if images is None else len(frames), *intensity_cells.counts, *channels), np.float32
    )

    def read(index: int) -> None:
        sizes[index] = _local_size(frames[index], size_cells, specimen)
        if images is not None:
            intensities[index] = _intensity(images[index].values, warps[index], intensity_cells, image_cells)

    map_threads(read, range(len(sizes)), doing="comparing")
    maps = {"": _Map("the log Jacobian", "", dims, size_cells, *_where_known(sizes))}
    if images is not None:
        dims = (*dims, "channel")[: images.ndim - 1]
        units = images.attrs.get("units", "")
        maps["intensity_"] = _Map("intensity", units, dims, intensity_cells, *_where_known(intensities))
    return maps


def _local_size(frame: Frame, cells: Cells, specimen: np.ndarray) -> np.ndarray:
    """The log Jacobian less its mean over the specimen; NaN off the specimen and beyond the picture."""
    points = frame.from_template(cells.grid())
    values = local_size(np.moveaxis(points, -1, 0), specimen)
    return np.where(specimen & frame.covers(points), values, np.nan)


def _steps_in_images(result: xr.Dataset, cells: Cells) -> tuple[int, ...]:
    """Blocks of the images' pixels that are about as large as `cells`, whatever an atlas's units."""
    most = np.array(Warps.from_dataset(result)[0].source_shape) // LEAST_CELLS
    ratios = np.array(result.attrs.get("basis_spacing", spacing_of(result))) / image_spacing(result)
    return tuple(np.rint(ratios * cells.step).clip(1, most).astype(int).tolist())


def _intensity(image: np.ndarray, warp: Warp, cells: Cells, image_cells: Cells) -> np.ndarray:
    """The aligned image's means over `cells`. They are taken before the warp, which is then quick."""
    ndim = len(cells.shape)
    means = image_cells.means(image)
    channels = np.moveaxis(means.reshape(*image_cells.counts, -1), -1, 0)
    positions = (warp.positions(cells.grid()) + 0.5) / image_cells.step - 0.5
    aligned = cubic(channels, np.moveaxis(positions, -1, 0), np.nan)
    return np.moveaxis(aligned, 0, -1).reshape(*cells.counts, *image.shape[ndim:])


def _where_known(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells that more than half of the images cover, and the values in them."""
    tested = 2 * np.isfinite(values).sum(axis=0) > len(values)
    if not tested.any():
        raise InputError("no part of the template is seen in most of the images; check their masks")
    return tested, values[:, tested]


def _is_number(values: np.ndarray) -> bool:
    """Whole numbers are taken for the names of groups if those then have two images on average."""
    if all(isinstance(value, float | np.floating) for value in values):
        return True
    numbers = pd.to_numeric(values.astype(str), errors="coerce")
    if not np.isfinite(numbers).all():
        return False
    return bool((numbers % 1).any() or 2 * len(np.unique(numbers)) > len(numbers))


def _notes(design: Design, n_left_out: int) -> str:
    notes = []
    if n_left_out:
        notes.append(f"Outliers and images without a group are not compared: {n_left_out} of them.")
    if design.least_p() > LEVEL:
        notes.append(f"With so few images, no p can be below about {design.least_p():.2g}; add images.")
    return "\n".join(notes)
