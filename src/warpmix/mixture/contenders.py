"""Full runs for the cells of the sweep that may be chosen."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from warpmix.mixture.em import DegenerateFitError, Fit
from warpmix.mixture.expectation import Pixels
from warpmix.mixture.gaussians import Gaussians
from warpmix.mixture.maps import by_falling_size, label_map
from warpmix.mixture.sweep import gaussians_of_cell, model_for, scores
from warpmix.parallel import map_threads
from warpmix.settings.cubes import Sweep

RUNNERS_UP = 4


class Cell(NamedTuple):
    k: int
    structure: str
    penalty: float


class Contender(NamedTuple):
    cell: Cell
    scores: dict[str, Any]
    gaussians: Gaussians
    labels: np.ndarray


def finish_contenders(
    pixels: Pixels,
    blocks: Sequence[xr.Dataset],
    ranking: xr.DataArray,
    leading: Sequence[int],
    settings: Sweep,
) -> list[Contender]:
    """The best cell of each K in `ranking`, and the runners-up among the K of `leading`. NaN bars a cell."""
    ranked = ranked_cells(ranking)
    best_of_each = {cell.k: cell for cell in reversed(ranked)}.values()
    cells = sorted(
        {*best_of_each, *[cell for cell in ranked if cell.k in leading][:RUNNERS_UP]}, reverse=True
    )
    starts = {cell: stored_gaussians(blocks, cell) for cell in cells}
    return map_threads(lambda cell: _finish(pixels, cell, starts[cell], settings), cells)


def ranked_cells(ranking: xr.DataArray) -> list[Cell]:
    """Best first, without those that are NaN."""
    return [Cell(*cell) for cell in ranking.to_series().dropna().sort_values(kind="stable").index]


def stored_gaussians(blocks: Sequence[xr.Dataset], cell: Cell) -> Gaussians:
    return gaussians_of_cell(next(block for block in blocks if cell.k in block["k"]), *cell)


def final_fit(pixels: Pixels, cell: Cell, gaussians: Gaussians, settings: Sweep) -> Fit:
    """A map is always decoded from its Gaussians alone, so a saved model gives it again."""
    model = model_for(pixels, cell.structure, cell.penalty, settings)
    return by_falling_size(model.decode(gaussians, settings.max_iter, settings.tol))


def _finish(pixels: Pixels, cell: Cell, gaussians: Gaussians, settings: Sweep) -> Contender:
    model = model_for(pixels, cell.structure, cell.penalty, settings)
    fit = model.decode(gaussians, settings.max_iter, 10 * settings.tol)
    with suppress(DegenerateFitError):  # A class that would die out is left as the sweep found it.
        fit = model.fit(fit, settings.max_iter, settings.tol)
    labels = label_map(final_fit(pixels, cell, fit.gaussians, settings).posterior)
    return Contender(cell, scores(model, fit), fit.gaussians, labels)
