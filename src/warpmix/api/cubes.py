"""Segmenting a cube, and labelling another with its classes."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from warpmix.annotations import Annotations
from warpmix.errors import InputError
from warpmix.io.read.annotations import read_annotations
from warpmix.io.read.cube_maps import read_map
from warpmix.io.read.cubes import read_cube
from warpmix.io.read.spectra import with_spectra
from warpmix.io.results import open_result
from warpmix.mixture.segmentation import label_cube, segment_cube
from warpmix.settings.cubes import CubeSettings, seed_from
from warpmix.settings.study import ClassEdits

DIMS = ("y", "x", "band")
FileOrArray = ArrayLike | str | Path


def segment(
    cube: FileOrArray,
    n_classes: int | dict[str, int] | None = None,
    random_state: int | np.random.RandomState | None = 0,
    *,
    method: str = "default",
    mask: FileOrArray | None = None,
    reference: FileOrArray | None = None,
    annotations: FileOrArray | Annotations | None = None,
    **sections: Any,
) -> xr.Dataset:
    """Find the materials of a hyperspectral cube.

    Parameters
    ----------
    cube : array (y, x, band) or path
        The spectra. A DataArray's coordinates give the spectral axis and the positions.
    n_classes : int or dict, optional
        The number of classes, or a range to choose it from. By default ``{"min": 1, "max": 16}``.
    random_state : int, RandomState or None
        Seeds the replicates behind `uncertainty`, and the published method's projection.
    method : {"default", "paper"}
        "paper" is the model of Cohen and Le Pennec as published.
    mask : array (y, x) or path, optional
        Non-zero at the pixels to use.
    reference : array (y, x) or path, optional
        True labels to score the map against, 0 where unknown. The fit never sees them.
    annotations : array (y, x) or path, optional
        A few pixels of each class: numbers from 1 with 0 elsewhere, or names with "" elsewhere; or a table
        with the columns `row`, `column` and `class`. The classes keep these numbers or names. Materials
        unlike all of them are `unknown`, or with ``new_classes=True`` get classes of their own.
    **sections
        The config's `preprocessing`, `reduction`, `sweep`, `selection`, `new_classes`, `class_names` and
        `split`.

    Returns
    -------
    xarray.Dataset
        The workflow's `segmentation.nc`: `labels` (y, x) from 1, with 0 where there is no data;
        `uncertainty`; `labels_by_k` for the other numbers of classes; each class's `area` and
        `mean_spectrum`; and the model for `apply_model`. The attribute `reason` explains the choice.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> layers = np.digitize(np.add(*np.indices((30, 30))), [22, 30])
    >>> cube = rng.random((3, 40))[layers] + rng.normal(0, 0.1, (30, 30, 40))
    >>> result = segment(cube)
    >>> sorted(result["pixels"].values.tolist())
    [212, 253, 435]
    >>> marks = np.zeros((30, 30), int)
    >>> marks[0, 0], marks[13, 13], marks[29, 29] = 3, 2, 1
    >>> segment(cube, annotations=marks)["pixels"].values.tolist()
    [435, 212, 253]
    """
    edits = ClassEdits.parse({key: sections.pop(key) for key in ClassEdits.model_fields if key in sections})
    given = {} if n_classes is None else {"n_classes": n_classes}
    settings = CubeSettings.parse({"method": method, "seed": seed_from(random_state)} | given | sections)
    settings = settings.model_copy(update={"preprocessing": with_spectra(settings.preprocessing)})
    cube = as_cube(cube)
    maps = as_map(mask, cube), as_map(reference, cube), as_annotations(annotations, cube)
    return segment_cube(cube, settings, edits, *maps)


def apply_model(
    segmentation: xr.Dataset | str | Path,
    cube: FileOrArray,
    *,
    mask: FileOrArray | None = None,
    reject: bool = True,
) -> xr.Dataset:
    """Label another cube with the preprocessing and the classes of a segmentation.

    Parameters
    ----------
    segmentation : xarray.Dataset or path
        A result of `segment`, or a `segmentation.nc`.
    cube : array (y, x, band) or path
        It is resampled if its spectral axis is another.
    mask : array (y, x) or path, optional
        Non-zero at the pixels to use.
    reject : bool
        Leave the `unknown` pixels without a class. Otherwise they get the likeliest one.

    Returns
    -------
    xarray.Dataset
        `labels` (y, x) and `posterior`, with the class numbers of `segmentation`; and `unknown`, true where
        a spectrum is unlike all that the model has seen.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> layers = np.digitize(np.add(*np.indices((30, 30))), [22, 30])
    >>> cube = rng.random((3, 40))[layers] + rng.normal(0, 0.1, (30, 30, 40))
    >>> model = segment(cube, mask=layers < 2)
    >>> bool((apply_model(model, cube)["unknown"] == (layers == 2)).all())
    True
    """
    cube = as_cube(cube)
    if isinstance(segmentation, str | Path):
        with open_result(segmentation) as model:
            return label_cube(model, cube, as_map(mask, cube), reject=reject)
    return label_cube(segmentation, cube, as_map(mask, cube), reject=reject)


def as_cube(cube: FileOrArray) -> xr.DataArray:
    """Dimensions are matched by name where they have ours, and by position otherwise."""
    if isinstance(cube, str | Path):
        return read_cube(cube)
    array = cube if isinstance(cube, xr.DataArray) else xr.DataArray(cube)
    if array.ndim != 3 or array.dtype.kind not in "biuf":
        raise InputError(
            f"a cube is an array of real numbers (y, x, band), not {array.dtype} of shape {array.shape}; "
            "give one line of spectra as cube[None]"
        )
    if set(array.dims) == set(DIMS):
        return array if array.dims == DIMS else array.transpose(*DIMS)
    return array.rename(dict(zip(array.dims, DIMS, strict=True)))


def as_annotations(values: FileOrArray | Annotations | None, cube: xr.DataArray) -> Annotations | None:
    if isinstance(values, str | Path):
        return read_annotations(values, cube)
    return None if values is None else Annotations.of(values)


def as_map(values: FileOrArray | None, cube: xr.DataArray) -> ArrayLike | None:
    return read_map(values, cube.shape) if isinstance(values, str | Path) else values
