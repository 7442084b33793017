"""Masks of images: one for all, a stack with one for each, or a folder of them named like the images."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.read.class_tables import ImageNames
from warpmix.io.read.image_sets.opening import Specimen, read_stack, specimens_in
from warpmix.io.read.image_sets.runs import ImageSet
from warpmix.io.read.map_files import read_map_file
from warpmix.io.sources import format_of

_AFFIX = r"(?i)(?<![^/])(?:mask|seg|label|roi)s?[-_. ]*(?=[^/]+$)|[-_. ]*(?:mask|seg|label|roi)s?$"
_STACKS = ("tiff", "nifti", "nrrd", "metaimage", "npy", "npz", "netcdf", "hdf5", "matlab")


def maps_by_image(folder: Path, files: list[str]) -> dict[int, Specimen]:
    """The map in `folder` for each file that has one: `a.png`, `a_mask.png` or `mask_a.tif` for `a.jpg`."""
    names = ImageNames(files)
    found: dict[int, Specimen] = {}
    for specimen in specimens_in(folder):
        stem = re.sub(r"\.[A-Za-z]\w*(\.gz)?$", "", specimen.name)
        matches = names.find(specimen.name) or names.find(stem) or names.find(re.sub(_AFFIX, "", stem))
        if len(matches) > 1:
            others = guards.listed([files[index] for index in matches])
            raise InputError(f"{specimen.name} could belong to {others}; arrange {folder} like the images")
        if matches and (first := found.setdefault(matches[0], specimen)) is not specimen:
            raise InputError(f"{files[matches[0]]} has both {first.name} and {specimen.name}; remove one")
    return found


def own_masks(mask: Path, images: ImageSet) -> Callable[[int], np.ndarray] | None:
    """What gives, for an image's number, the original pixels to keep. None if `mask` is one for all."""
    sizes = [run.size for run in images.each_run()]
    with guards.reading(mask):
        if mask.is_dir():
            masks = maps_by_image(mask, images.files)
            if missing := [file for index, file in enumerate(images.files) if index not in masks]:
                raise InputError(f"it holds no mask for {guards.listed(missing)}; name each like its image")
            return lambda index: kept_pixels(masks[index].files[0], sizes[index])
        if format_of(mask) not in _STACKS or len(sizes) == 1:
            return None
        try:
            stack = read_stack(mask, None, volumes=len(sizes[0]) == 3)
        except InputError:
            return None  # Reading it as one mask says what is wrong.
        if [run.size for run in stack.each_run()] != sizes:
            return None
    return lambda index: np.nan_to_num(next(stack.read(slice(index, index + 1)))[1]).any(axis=-1)


def kept_pixels(mask: Path, *sizes: tuple[int, ...]) -> np.ndarray:
    """Where a mask, which must have one of these sizes, is not zero."""
    kept = read_map_file(mask, sizes[0], other_shapes=sizes[1:]) != 0
    if not kept.any():
        raise guards.FileError(f"the mask {mask} is 0 everywhere; make it non-zero on the pixels to keep")
    return kept
