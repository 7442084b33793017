"""The part of a sample that takes part in the fit: all of a small one, and tiles of a large one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from warpmix.annotations import Annotations
from warpmix.errors import InputError
from warpmix.lazy import row_blocks
from warpmix.mixture.preprocess.corrections import normalise
from warpmix.mixture.preprocess.repair import blank_markers
from warpmix.mixture.preprocess.stage import preprocess
from warpmix.parallel import serial_blas
from warpmix.settings.preprocessing import Preprocessing

# The pool of all excerpts holds at most about this much, however many samples there are.
POOL_PIXELS = 2**17
POOL_VALUES = 2**26
# A tile must hold neighbours, from which noise is estimated, and an excerpt several tiles.
TILE_SIDES = (8, 16)
LEAST_TILES = 8
# This share of the tiles goes to whatever the others miss, such as a material in one speck.
NOVEL_SHARE = 0.25
N_SHAPES = 12


class Layout(NamedTuple):
    """Rectangles laid side by side on a sheet, with an empty line between any two."""

    shape: tuple[int, int]
    places: list[tuple[slice, slice]]

    @classmethod
    def of(cls, shapes: Sequence[Sequence[int]]) -> "Layout":
        """In rows, the tallest first, on a sheet that is about square."""
        area = sum((height + 1) * (width + 1) for height, width in shapes)
        widest = max(math.isqrt(area), *(width for _, width in shapes))
        places = {}
        top = left = bottom = right = 0
        for index in sorted(range(len(shapes)), key=lambda index: -shapes[index][0]):
            height, width = shapes[index]
            if left + width > widest:
                top = bottom + 1
                left = 0
            places[index] = (slice(top, top + height), slice(left, left + width))
            bottom = max(bottom, top + height)
            right = max(right, left + width)
            left += width + 1
        return cls((bottom, right), [places[index] for index in range(len(shapes))])


@serial_blas()
def take_excerpt(
    cube: xr.DataArray, n_samples: int, mask: ArrayLike | None = None, annotations: Annotations | None = None
) -> xr.Dataset:
    """`spectra` (y, x, band) as they were read, NaN between tiles and outside the `mask`; and `annotations`.

    `n_samples` share the pool. Annotated tiles come first, then tiles from all over the map, and last
    those that are least like any before them.
    """
    annotations = annotations or Annotations.of(np.zeros(cube.shape[:2], int))
    marks = annotations.on(cube.shape[:2])
    inside = np.ones(cube.shape[:2], bool) if mask is None else np.nan_to_num(np.asarray(mask)) != 0
    if inside.shape != cube.shape[:2]:
        raise InputError(f"the mask has shape {inside.shape}, but the cube has {cube.shape[:2]} pixels")
    budget = min(POOL_PIXELS, POOL_VALUES // cube.shape[2]) // n_samples
    budget = max(budget, LEAST_TILES * TILE_SIDES[0] ** 2)
    if inside.size <= budget:
        tiles = [(slice(0, cube.shape[0]), slice(0, cube.shape[1]))]
    else:
        tiles = _choose_tiles(preprocess(cube, Preprocessing(align=False), inside), marks, budget)

    layout = Layout.of([inside[tile].shape for tile in tiles])
    spectra = np.full((*layout.shape, cube.shape[2]), np.nan, np.result_type(cube.dtype, np.float32))
    kept_marks = np.zeros(layout.shape, np.int32)
    for top in sorted({tile[0].start for tile in tiles}):
        in_row = [pair for pair in zip(tiles, layout.places, strict=True) if pair[0][0].start == top]
        strip = cube.variable[in_row[0][0][0]].values
        for tile, place in in_row:
            spectra[place] = np.where(inside[tile][..., None], strip[:, tile[1]], np.nan)
            kept_marks[place] = marks[tile]
    blank_markers(spectra)
    variables = {
        "spectra": (("y", "x", "band"), spectra, {"units": cube.attrs.get("units", "")}),
        "annotations": annotations._replace(labels=kept_marks).to_variable(),
    }
    return xr.Dataset(variables, {"band": cube["band"].variable}, {"title": "Excerpt of a sample"})


def _choose_tiles(preprocessed: xr.Dataset, marks: np.ndarray, budget: int) -> list[tuple[slice, slice]]:
    valid = preprocessed["valid"].values
    side = TILE_SIDES[budget >= 64 * TILE_SIDES[1] ** 2]
    width = min(max(side, side**2 // len(valid)), valid.shape[1])  # A line scan gets long tiles.
    height = side**2 // width
    tiles = [
        (slice(top, top + height), slice(left, left + width))
        for top in range(0, valid.shape[0], height)
        for left in range(0, valid.shape[1], width)
    ]
    tiles = [tile for tile in tiles if valid[tile].any()]
    n_tiles = budget // side**2
    if len(tiles) <= n_tiles:
        return tiles

    # Steps of the golden ratio fall in step with no row of tiles.
    spread = np.argsort(np.arange(len(tiles)) * (5**0.5 - 1) / 2 % 1, kind="stable").tolist()
    by_class: dict[int, list[int]] = {}
    for index in spread if marks.any() else []:
        for number in np.unique(marks[tiles[index]]):
            by_class.setdefault(number, []).append(index)
    by_class.pop(0, None)
    each = max(1, n_tiles // (2 * max(1, len(by_class))))
    annotated = [index for indices in by_class.values() for index in indices[:each]]
    n_usual = max(len(set(annotated)), round((1 - NOVEL_SHARE) * n_tiles))
    chosen = list(dict.fromkeys(annotated + spread))[:n_usual]

    traits = _traits(preprocessed["spectra"].variable, valid)
    profiles = np.array([_profile(traits[tile][valid[tile]]) for tile in tiles])
    distances = np.full(profiles.shape[:2], np.inf)
    for step in range(max(n_tiles, n_usual)):
        if step >= n_usual:
            chosen.append(int(distances.max(axis=1).argmax()))
        for known in profiles[chosen[step]]:
            np.minimum(distances, np.square(profiles - known).sum(axis=2), out=distances)
        distances[chosen[step]] = -1
    return [tiles[index] for index in sorted(chosen)]


def _traits(spectra: xr.Variable, valid: np.ndarray) -> np.ndarray:
    """Each pixel's scores on the leading shapes, and the length of what they leave, which a rarity fills."""
    is_drawn = valid & (np.random.default_rng(0).random(valid.shape) * valid.sum() < 256)
    blocks = row_blocks(spectra.shape)
    sample = np.vstack([spectra[rows].values[is_drawn[rows]] for rows in blocks]).astype(float)
    vectors = np.linalg.eigh(sample @ sample.T).eigenvectors[:, -min(N_SHAPES, sample.shape[1]) :]
    shapes = np.linalg.qr(normalise(vectors.T @ sample).T).Q.astype(np.float32)
    traits = np.empty((*valid.shape, shapes.shape[1] + 1), np.float32)
    for rows in blocks:
        block = spectra[rows].values
        scores = traits[rows, :, :-1] = block @ shapes
        traits[rows, :, -1] = np.sqrt(np.maximum(np.vecdot(block, block) - np.vecdot(scores, scores), 0))
    return traits


def _profile(traits: np.ndarray) -> np.ndarray:
    """A tile as two points: its mean, and its pixel that is furthest from that."""
    mean = traits.mean(axis=0)
    return np.array([mean, traits[np.square(traits - mean).sum(axis=1).argmax()]])
