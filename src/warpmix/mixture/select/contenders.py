"""Full runs for the cells of the sweep that may be chosen."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import xarray as xr

from warpmix.mixture.model.em import DegenerateFitError, Fit, Model
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.model.gaussians import Gaussians
from warpmix.mixture.select.maps import by_falling_size
from warpmix.mixture.select.sweep import gaussians_of_cell, model_for, scores
from warpmix.parallel import map_threads
from warpmix.settings.cubes import Sweep

RUNNERS_UP = 4


class Cell(NamedTuple):
    k: int
    structure: str
    penalty: float


class FullRun(NamedTuple):
    cell: Cell
    scores: dict[str, Any]
    gaussians: Gaussians


def contending_cells(ranking: xr.DataArray, leading: Sequence[int]) -> set[Cell]:
    """The best cell of each K, and the first few among the K of `leading`. NaN bars a cell."""
    ranked = ranked_cells(ranking)
    best_of_each = {cell.k: cell for cell in reversed(ranked)}.values()
    return {*best_of_each, *[cell for cell in ranked if cell.k in leading][:RUNNERS_UP]}


def ranked_cells(ranking: xr.DataArray) -> list[Cell]:
    """Best first, without those that are NaN."""
    return [Cell(*cell) for cell in ranking.to_series().dropna().sort_values(kind="stable").index]


@dataclass(frozen=True)
class Finisher:
    """Goes on from the Gaussians that the sweep has stored."""

    pixels: Pixels
    blocks: Sequence[xr.Dataset]
    settings: Sweep

    def stored(self, cell: Cell) -> Gaussians:
        return gaussians_of_cell(next(block for block in self.blocks if cell.k in block["k"].values), *cell)

    def run(self, cells: Iterable[Cell]) -> list[FullRun]:
        starts = [(cell, self.stored(cell)) for cell in sorted(cells, reverse=True)]  # The slowest go first.
        return map_threads(lambda start: self._run(*start), starts)

    def decode(self, cell: Cell, gaussians: Gaussians) -> Fit:
        """A map always comes from its Gaussians alone, so a saved model gives it again."""
        return by_falling_size(self._model(cell).decode(gaussians, self.settings.max_iter, self.settings.tol))

    def _run(self, cell: Cell, gaussians: Gaussians) -> FullRun:
        model = self._model(cell)
        max_iter = self.settings.max_iter
        tol = self.settings.tol
        fit = model.decode(gaussians, max_iter, 10 * tol)
        with suppress(DegenerateFitError):  # A class that would die out is left as the sweep found it.
            fit = model.fit(fit, max_iter, tol)
        return FullRun(cell, scores(model, fit), fit.gaussians)

    def _model(self, cell: Cell) -> Model:
        return model_for(self.pixels, cell.structure, cell.penalty, self.settings)


def with_full_runs(table: xr.Dataset, runs: Iterable[FullRun]) -> xr.Dataset:
    """The sweep's scores, brought up to date."""
    table = table.copy(deep=True)
    for run in runs:
        index = tuple(table.indexes[dim].get_loc(value) for dim, value in run.cell._asdict().items())
        steps = table["iterations"].values[index] + run.scores["iterations"]
        for name, value in (run.scores | {"iterations": steps}).items():
            table[name].values[index] = value
    return table
