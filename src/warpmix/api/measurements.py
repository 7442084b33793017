"""From a template to measurements: groups, landmarks, regions and atlases."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from warpmix.errors import InputError
from warpmix.io.read.image_sets.atlases import read_atlas
from warpmix.io.read.image_sets.drawings import Drawings, Given
from warpmix.io.read.images import read_images
from warpmix.io.results import open_result
from warpmix.io.sources import existing
from warpmix.settings.images import ImageSettings
from warpmix.settings.measurements import N_PERMUTATIONS, Measurements
from warpmix.warp.morphometry.atlases import register_to
from warpmix.warp.morphometry.comparison import compare
from warpmix.warp.morphometry.frames import one_template
from warpmix.warp.morphometry.measurement import measure_specimens

Images = xr.DataArray | np.ndarray | str | Path
Drawn = str | Path | ArrayLike | Sequence[str | Path] | Mapping[Any, Any]


def compare_groups(
    fit: Any,
    groups: ArrayLike | None = None,
    images: Images | None = None,
    *,
    numeric: bool | None = None,
    n_permutations: int = N_PERMUTATIONS,
    random_state: int = 0,
) -> xr.Dataset:
    """Find where groups of images differ on their common template, or what changes with a number.

    Local size is the log Jacobian of an image's warp, less its mean over the specimen. Each p comes from
    permutations and is family-wise: if the groups do not differ, a map has a p of 0.05 or less anywhere only
    5% of the time. Outliers are left out.

    Parameters
    ----------
    fit
        A fitted `TemplateEstimator`, the result of `register_to_atlas`, or a run's folder or `template.nc`.
    groups
        For each image, the name of its group or a number such as its age; None, NaN or "" leaves it out.
        By default, the images' `label`.
    images
        The images that were fitted, to compare their intensities too. A run's own are found.
    numeric
        Whether `groups` are numbers. By default they are if they are floats, or if most occur only once.
    n_permutations
        The least p is its inverse.
    random_state
        Seeds the permutations.

    Returns
    -------
    xarray.Dataset
        On the template's grid, `effect` and `p` of local size and, with `images`, `intensity_effect` and
        `intensity_p`; NaN where nothing was tested. An effect is the second group's mean less the first's in
        sorted order, or the slope on a number. For more groups it is the range of their means, which
        `group_effect` holds. `size_effect` and `size_p` are those of the log of overall size, and
        `overall_p` is the one p for any difference at all.

    Examples
    --------
    >>> import warpmix
    >>> faces = warpmix.read_images("example:faces", max_side=56)[:20]
    >>> fit = warpmix.TemplateEstimator().fit(faces)
    >>> comparison = warpmix.compare_groups(fit, faces["label"], faces)
    >>> comparison["p"].dims, bool(comparison["overall_p"] < 0.05)
    (('y', 'x'), True)
    """
    Measurements.parse({"n_permutations": n_permutations})
    result, images = _opened(fit, images)
    if groups is None and "label" not in result.coords:
        raise InputError("the images have no labels; give a group or a number for each")
    groups = result["label"].values if groups is None else groups
    return compare(result, groups, images, numeric=numeric, n_permutations=n_permutations, seed=random_state)


def measure(
    fit: Any,
    *,
    landmarks: Drawn | None = None,
    regions: Drawn | None = None,
    drawn_on: str | int | None = None,
    images: Images | None = None,
) -> xr.Dataset:
    """Carry landmarks and regions, drawn once, to every specimen, and measure them.

    Parameters
    ----------
    fit
        A fitted `TemplateEstimator`, the result of `register_to_atlas`, or a run's folder or `template.nc`.
    landmarks
        One or more CSV or TPS files; or an array (landmark, axis) of ([slice,] row, column).
        Those of several images are averaged on the template.
    regions
        Label maps or their folder, or an array of whole numbers. Several are fused by votes.
    drawn_on
        The name or number of the image on which they were drawn, unless a file or its name says.
        By default, the template. For several images, give a dictionary by image above.
    images
        The images that were fitted, for the regions' mean intensities. A run's own are found.

    Returns
    -------
    xarray.Dataset
        For each image: `size`; `landmarks`, in its original upright pixels, and their `centroid_size`; each
        region's `area` or `volume`, and mean `intensity`. Sizes are in physical units where the files give
        them. On the template: `template_landmarks`, `regions` and, of several maps, their `agreement`.

    Examples
    --------
    >>> import warpmix
    >>> person = warpmix.read_images("example:faces", max_side=56)[:5]
    >>> fit = warpmix.TemplateEstimator().fit(person)
    >>> measured = warpmix.measure(fit, landmarks=[[50, 30], [50, 62]], drawn_on=0)
    >>> measured["landmarks"][0].values.round().tolist(), measured["landmarks"].shape
    ([[50.0, 30.0], [50.0, 62.0]], (5, 2, 2))
    """
    result, images = _opened(fit, images)
    drawings = Drawings(result)
    points = drawings.landmarks(_sources(landmarks, drawn_on))
    maps = drawings.regions(_sources(regions, drawn_on))
    measured = drawings.with_scales(measure_specimens(result, points, maps, images))
    return measured.assign_attrs(notes="\n".join([*drawings.notes, *measured.attrs["notes"].splitlines()]))


def register_to_atlas(images: Images, atlas: Any, **settings: Any) -> xr.Dataset:
    """Register new images to a template that exists.

    Parameters
    ----------
    images
        (image, [z,] y, x[, channel]), or a path for `read_images`. Their grid need not be the atlas's.
    atlas
        A fitted `TemplateEstimator`; a saved `template.nc`; or one picture or volume, as a file or an array.
    **settings
        As for `TemplateEstimator`: `align_on`, `pose`, `matching`, `method`.

    Returns
    -------
    xarray.Dataset
        Like `TemplateEstimator.result_`, with the atlas as its `template`. `Warps.from_dataset`, `measure`
        and `compare_groups` take it.

    Examples
    --------
    >>> import warpmix
    >>> person = warpmix.read_images("example:faces", max_side=56)[:8]
    >>> fit = warpmix.TemplateEstimator().fit(person[:6])
    >>> warps = warpmix.Warps.from_dataset(warpmix.register_to_atlas(person[6:], fit))
    >>> len(warps), warps[0].displacement.shape
    (2, (2, 56, 46))
    """
    images = read_images(images) if isinstance(images, str | Path) else images
    atlas = getattr(atlas, "result_", atlas)
    if isinstance(atlas, str | Path):
        atlas = read_atlas(atlas, ndim=3 if "z" in getattr(images, "dims", ()) else 2)
    return register_to(images, atlas, ImageSettings.parse(settings))


def _opened(fit: Any, images: Images | None) -> tuple[xr.Dataset, xr.DataArray | np.ndarray | None]:
    """The one template of `fit`, and its images if they are given or lie beside it."""
    result = getattr(fit, "result_", fit)
    if isinstance(result, str | Path):
        path = existing(result)
        result = open_result(existing(path / "template.nc") if path.is_dir() else path)
        folder = path if path.is_dir() else path.parent
        beside = [file for file in (folder / "simulated.nc", folder / "images.nc") if file.exists()]
        if images is None and beside:
            images = open_result(beside[0])["images"]
    if not isinstance(result, xr.Dataset):
        raise InputError("give a TemplateEstimator that has been fitted, or the template.nc of a run")
    return one_template(result), read_images(images) if isinstance(images, str | Path) else images


def _sources(drawn: Any, drawn_on: str | int | None) -> list[Given]:
    if isinstance(drawn, Mapping):
        return [given for image, each in drawn.items() for given in _sources(each, image)]
    if isinstance(drawn, str | Path):
        return [(drawn_on, drawn)]
    if isinstance(drawn, Sequence) and all(isinstance(each, str | Path) for each in drawn):
        return [(drawn_on, each) for each in drawn]
    return [] if drawn is None else [(drawn_on, np.asarray(drawn))]
