"""Reading pictures or volumes from a folder or a stack file, onto one physical grid."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from unicodedata import normalize

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.geometry import LEAST_SIDE, SPATIAL_DIMS
from warpmix.io import guards
from warpmix.io.formats.file_array import variable_from
from warpmix.io.read.class_tables import read_classes
from warpmix.io.read.finding import coordinate
from warpmix.io.read.image_sets import masks
from warpmix.io.read.image_sets.channels import channels_like, common_channels, in_channels
from warpmix.io.read.image_sets.examples import example_images
from warpmix.io.read.image_sets.grid import Grid, grid_like, grid_of
from warpmix.io.read.image_sets.opening import read_folder, read_stack
from warpmix.io.read.image_sets.resampling import resampled
from warpmix.io.read.image_sets.runs import GREY, ImageSet
from warpmix.io.sources import EXAMPLE_IMAGES, example_name, existing
from warpmix.settings.reading import ImageReading


def read_images(
    path: str | Path,
    *,
    classes: str | Path | None = None,
    variable: str | None = None,
    volumes: bool | None = None,
    pixel_size: str | None = None,
    max_side: int | None = None,
    mask: str | Path | None = None,
    like: xr.DataArray | None = None,
    leave_out: tuple[str | Path, ...] = (),
    compare_by: str | None = None,
) -> xr.DataArray:
    """Read pictures or volumes onto one physical grid.

    Each image is turned upright and centred on a grid that holds the largest, at the median pixel size.
    None is scaled to fill a frame, so specimens keep their sizes. A large set is read when it is used.

    Parameters
    ----------
    path
        A folder, whose sub-folders are classes; one file; or `example:digits`, `faces`, `phantom`, `camera`,
        `head`.
    classes
        A table of file names and classes, in place of sub-folders.
    variable
        The array to read, in a file with several.
    volumes
        Whether a file's pages, or an array's axis, are the slices of a volume. By default the file says.
    pixel_size
        In place of what the files say: `"3 um"`, or `"2 x 0.5 x 0.5 mm"` for z, y and x.
    max_side
        Coarsen the grid until no side is longer than this.
    mask
        Pixels where it is 0 are missing: one mask for all images, a stack with one for each, or a folder
        of masks that are named like the images.
    like
        Images, or a template, whose grid and channels these must take.
    leave_out
        Files or folders within `path` that are not among the images.
    compare_by
        Another column of `classes`, such as age. The table then gives classes only under a heading
        `class`, `label` or `group`.

    Returns
    -------
    xarray.DataArray
        (image, [z,] y, x[, channel]), float32 in the input's units, and NaN where there is no data.
        Coordinates give the spacing and the channels' names, and each image's `file`, `label` and
        `geometry` (see `warpmix.geometry.Geometry`). `attrs["notes"]` says what was assumed or passed over.

    Raises
    ------
    InputError
        With the file, the cause and the remedy.

    Examples
    --------
    >>> import warpmix
    >>> faces = warpmix.read_images("example:faces", max_side=56)
    >>> dict(faces.sizes)
    {'image': 130, 'y': 56, 'x': 46}
    >>> faces["file"].values[0], faces["label"].values[0]
    ('s5/1.pgm', 's5')
    """
    ImageReading.parse(
        {"variable": variable, "volumes": volumes, "pixel_size": pixel_size, "max_side": max_side}
    )
    mask = None if mask is None else existing(mask)
    if volumes is None and like is not None and "z" in like.dims:
        volumes = True
    with guards.reading(path):
        others = (*leave_out, *([mask] if mask else []))
        images = _open(path, variable, volumes, others, has_table=classes is not None)
        _refuse_small(images)
        if classes is not None:
            images.labels = read_classes(classes, images.files, optional=bool(compare_by)) or images.labels
        grid = grid_of(images, pixel_size, max_side) if like is None else grid_like(like, images, pixel_size)
        channels = common_channels(images) if like is None else channels_like(like, images)
        matrices = [
            grid.to_original(run.size, pixel) for run, pixel in zip(images.runs, grid.pixels, strict=True)
        ]
        pixels = _on_one_grid(path, images, grid, matrices, channels, _masker(mask, images, grid, like))
    texts = [run.geometry(matrix).to_json() for run, matrix in zip(images.runs, matrices, strict=True)]
    coords = {
        "image": np.arange(len(images.files)),
        "file": ("image", np.array(images.files, object)),
        "label": ("image", np.array(images.labels, object)),
        "geometry": ("image", np.repeat(np.array(texts, object), [run.count for run in images.runs])),
        **_grid_coords(images, grid, like),
        **({} if channels == GREY else {"channel": np.array(channels, object)}),
    }
    attrs = {
        "long_name": "images",
        "units": images.runs[0].units,
        "source_dtype": np.result_type(*{run.dtype for run in images.runs}).name,
        "source_shape": np.array(_sizes_by_count(images)[0]),
        "notes": "\n".join(images.notes + grid.notes + _notes(images)),
    }
    return xr.DataArray(pixels, coords, name="images", attrs=attrs)


def _open(
    source: str | Path,
    variable: str | None,
    volumes: bool | None,
    leave_out: tuple[str | Path, ...],
    has_table: bool,
) -> ImageSet:
    if name := example_name(source, EXAMPLE_IMAGES):
        return example_images(name)
    if not (path := existing(source)).is_dir():
        return read_stack(path, variable, volumes)
    if variable is not None:
        raise InputError("`variable` picks an array in a file, but this is a folder; remove that key")
    return read_folder(path, [Path(other).expanduser() for other in leave_out], has_table, volumes)


def _refuse_small(images: ImageSet) -> None:
    for run, start in zip(images.runs, images.starts, strict=False):
        if min(run.size) < LEAST_SIDE:
            size = " × ".join(map(str, run.size))
            raise InputError(
                f"images of {size} pixels are too small to align ({images.files[start]}); "
                f"each side needs {LEAST_SIDE}"
            )


def _sizes_by_count(images: ImageSet) -> list[tuple[int, ...]]:
    return [size for size, _ in Counter(run.size for run in images.each_run()).most_common()]


def _masker(
    mask: Path | None, images: ImageSet, grid: Grid, like: xr.DataArray | None
) -> Callable[[int, np.ndarray], np.ndarray] | None:
    """What gives the pixels of the grid that are hidden, from an image's number and its `to_original`."""

    def hidden(kept: np.ndarray, to_original: np.ndarray) -> np.ndarray:
        return ~(resampled(kept[..., None].astype(np.float32), grid.shape, to_original)[..., 0] >= 0.5)

    if mask is None:
        return None
    if own := masks.own_masks(mask, images):
        return lambda index, to_original: hidden(own(index), to_original)
    pixels = {run.size: pixel for run, pixel in zip(images.runs, grid.pixels, strict=True)}
    others = [] if like is None else [tuple(np.ravel(like.attrs.get("source_shape", grid.shape)).tolist())]
    sizes = _sizes_by_count(images)
    before_shrinking = tuple(np.max(sizes, axis=0).tolist())
    kept = masks.kept_pixels(mask, *sizes, *others, grid.shape, before_shrinking)
    pixel = pixels.get(kept.shape, grid.spacing * grid.shape / kept.shape)
    shared = hidden(kept, grid.to_original(kept.shape, pixel))
    return lambda index, to_original: shared


def _on_one_grid(
    path: str | Path,
    images: ImageSet,
    grid: Grid,
    matrices: list[np.ndarray],
    channels: tuple[str, ...],
    hidden: Callable[[int, np.ndarray], np.ndarray] | None,
) -> xr.Variable:
    is_as_stored = [
        run.size == grid.shape and (matrix == np.eye(len(matrix))).all()
        for run, matrix in zip(images.runs, matrices, strict=True)
    ]

    def read_rows(rows: slice) -> np.ndarray:
        block = np.empty((rows.stop - rows.start, *grid.shape, len(channels)), np.float32)
        for index, (run, image) in enumerate(images.read(rows)):
            image = in_channels(image, images.runs[run].channels, channels)
            block[index] = image if is_as_stored[run] else resampled(image, grid.shape, matrices[run])
            if hidden:
                block[index, hidden(rows.start + index, matrices[run])] = np.nan
        return block[..., 0] if channels == GREY else block

    sizes = {"image": len(images.files), **dict(zip(_dims(grid), grid.shape, strict=True))}
    sizes |= {} if channels == GREY else {"channel": len(channels)}
    return variable_from(path, list(sizes), list(sizes.values()), np.float32, read_rows)


def _dims(grid: Grid) -> tuple[str, ...]:
    return SPATIAL_DIMS[-len(grid.shape) :]


def _grid_coords(images: ImageSet, grid: Grid, like: xr.DataArray | None) -> dict[str, tuple]:
    """Positions count from 0, unless the grid is that of `like`, or of a stack that has its own."""
    coords = {}
    for axis, (dim, length, step) in enumerate(zip(_dims(grid), grid.shape, grid.spacing, strict=True)):
        values = step * np.arange(length)
        if like is not None and like.sizes[dim] == length:
            values = like[dim].values
        elif len(images.runs) == 1 and images.runs[0].axes:
            own = coordinate(dim, images.runs[0].axes[axis], length)[1]
            values = own if np.allclose(np.abs(np.diff(own)), step) else values
        coords[dim] = (dim, values, {"long_name": dim, "units": grid.units})
    return coords


def _notes(images: ImageSet) -> list[str]:
    notes = []
    if len(types := sorted({run.dtype.name for run in images.runs})) > 1:
        notes.append(f"The images mix {' and '.join(types)} values, which were kept as stored.")
    plain = {label: normalize("NFKC", label).casefold().strip(". ") for label in set(images.labels)}
    counts = Counter(plain.values())
    if alike := sorted(repr(label) for label in plain if counts[plain[label]] > 1):
        notes.append(f"These classes are spelled nearly alike, and were kept apart: {guards.listed(alike)}.")
    return notes
