"""An atlas as the template of new images, whatever its pixels, units and channels."""

from typing import Any

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.geometry import METRES, geometries, spacing_of, spatial_dims
from warpmix.settings.images import ImageSettings
from warpmix.warp.layout import as_set, channel_to_match, checked, dims_of, matched_channel
from warpmix.warp.morphometry.frames import template_frame
from warpmix.warp.template.atlas import match_to_template

SIMILAR_FRAMES = 2
"""Unless both pixel sizes are known, frames that differ by more than this are taken to show one field."""


def register_to(images: Any, atlas: Any, settings: ImageSettings) -> xr.Dataset:
    """The stage: the warps of `images` onto a saved result's template, or onto one picture or volume."""
    images = _named(images)
    saved = _as_result(atlas)
    if spatial_dims(saved) != spatial_dims(images):
        raise InputError("pictures and volumes cannot be matched; give an atlas of the images' kind")
    template = saved["template"]
    if template.sizes.get("channel") != images.sizes.get("channel"):
        template = matched_channel(saved)
    elif settings.align_on is None and saved.attrs.get("align_on", 0) > 0:
        settings = settings.model_copy(update={"align_on": int(saved.attrs["align_on"])})
    if "channel" in template.dims:
        template = template.drop_vars("channel", errors="ignore").assign_coords(images["channel"].coords)

    own_axes = {dim: template[dim].variable for dim in spatial_dims(template)}
    factor = _in_units_of(images, template)
    units = {"units": _units(images)}
    axes = {dim: (dim, factor * axis.values, units) for dim, axis in own_axes.items()}
    result = match_to_template(images, template.assign_coords(axes), settings)
    return result.assign_coords(own_axes).assign_attrs(
        title="The atlas, and the warps onto it",
        align_on=channel_to_match(images, settings.align_on),
        atlas_geometry=template_frame(saved).geometry.to_json(),
        image_units=_units(images),
    )


def _as_result(atlas: Any) -> xr.Dataset:
    if not isinstance(atlas, xr.Dataset):
        image = _named(as_set(atlas))
        if len(image) > 1:
            raise InputError(f"an atlas is one picture or volume, not {len(image)}")
        attrs = {"atlas_geometry": geometries(image)[0].to_json(), "align_on": channel_to_match(image, None)}
        return xr.Dataset({"template": image.isel(image=0, drop=True)}, attrs=attrs)
    if "template" not in atlas or "basis" not in atlas.attrs:
        raise InputError("this result holds no template; give the template.nc of a run")
    if atlas.sizes.get("group", 1) > 1:
        raise InputError(
            f"the atlas holds a template for each of {atlas.sizes['group']} classes; give one from its "
            "exports folder, or build it with common_template"
        )
    return atlas.squeeze("group", drop=True) if "group" in atlas.dims else atlas


def _named(images: Any) -> xr.DataArray:
    images = checked(images)
    is_named = isinstance(images, xr.DataArray) and images.dims == dims_of(images)
    return images if is_named else xr.DataArray(np.asarray(images), dims=dims_of(images))


def _units(data: xr.DataArray) -> str:
    return str(data["x"].attrs.get("units") or "px")


def _in_units_of(images: xr.DataArray, atlas: xr.DataArray) -> float:
    """What the atlas's coordinates are multiplied by. Only the search for poses needs it to be near."""
    if _units(atlas) in METRES and _units(images) in METRES:
        return METRES[_units(atlas)] / METRES[_units(images)]
    dims = spatial_dims(atlas)
    pixels = np.prod(spacing_of(images) / spacing_of(atlas)) ** (1 / len(dims))
    frames = pixels * np.prod([images.sizes[dim] / atlas.sizes[dim] for dim in dims]) ** (1 / len(dims))
    factor = 1.0 if _units(atlas) == _units(images) else pixels
    return float(factor if 1 / SIMILAR_FRAMES <= frames / factor <= SIMILAR_FRAMES else frames)
