"""Placing spectra on a grid by their stage positions, in whatever order they were taken."""

from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from warpmix.errors import InputError
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Stored

MAX_JITTER = 0.4
"""How far, in steps, a position may lie from its node on a full grid; less on a sparse one."""
MIN_COVERAGE = 0.1
"""The least share of a grid's nodes that must have been measured."""


class _Lattice(NamedTuple):
    """Evenly spaced nodes along one direction, and the node of each point."""

    node_of_point: np.ndarray
    start: float
    step: float
    size: int
    jitter: float = 0.0

    @property
    def nodes(self) -> np.ndarray:
        return self.start + self.step * np.arange(self.size)


def on_grid(spectra: np.ndarray, x: Axis, y: Axis, band: Axis, **attrs: Any) -> Stored:
    """The cube (y, x, band) of `spectra` (point, band), NaN where no point was measured."""
    rows, columns = _place(np.asarray(x.values, float), np.asarray(y.values, float))
    shape = (rows.size, columns.size, spectra.shape[1])
    guards.PIXELS.check(rows.size * columns.size)
    point_at = np.full(shape[:2], -1)
    point_at[rows.node_of_point, columns.node_of_point] = np.arange(len(spectra))
    if gaps := point_at.size - len(spectra):
        note = f"{gaps} of the {shape[0]} × {shape[1]} grid's positions were not measured."
        attrs["notes"] = f"{attrs.get('notes', '')}\n{note}".strip()

    def take(axis: int, part: slice) -> np.ndarray:
        down, across, bands = (part if index == axis else slice(None) for index in range(3))
        points = point_at[down, across]
        return np.where(points[..., None] < 0, np.float32("nan"), spectra[points])[:, :, bands]

    axes = [Axis("y", rows.nodes, y.units), Axis("x", columns.nodes, x.units), replace(band, spectral=True)]
    return Stored("", shape, np.result_type(spectra.dtype, np.float32), take, axes, attrs)


def _place(x: np.ndarray, y: np.ndarray) -> tuple[_Lattice, _Lattice]:
    """The coarsest grid that gives each point a node of its own."""
    if not len(x) or not np.isfinite([x, y]).all():
        raise InputError("some spectra have no position; export the map with x and y for each")
    positions, counts = np.unique(x + 1j * y, return_counts=True)
    if counts.max() > 1:
        twice = positions[counts.argmax()]
        raise InputError(
            f"positions repeat: x = {twice.real:g}, y = {twice.imag:g} has {counts.max()} spectra; "
            "export one spectrum for each position (one depth, one time), or set `shape` if there are none"
        )
    for rows, columns in [*_lines(x, y), *product(_lattices(y), _lattices(x))]:
        coverage = len(x) / (rows.size * columns.size)
        fits = MIN_COVERAGE <= coverage <= 1 and max(rows.jitter, columns.jitter) <= MAX_JITTER * coverage
        if fits and len(np.unique(rows.node_of_point * columns.size + columns.node_of_point)) == len(x):
            return rows, columns
    raise InputError(
        "the positions fit no regular grid, or repeat within it; export a map or an even line scan, "
        "or set `shape` if the spectra have no positions"
    )


def _lines(x: np.ndarray, y: np.ndarray) -> list[tuple[_Lattice, _Lattice]]:
    """Grids of one row or column, if the points lie on a line at any angle."""
    is_upright = np.ptp(y) > np.ptp(x)
    along, across = (y, x) if is_upright else (x, y)
    single = _Lattice(np.zeros(len(x), int), across.mean(), 0.0, 1)
    if len(x) == 1:
        return [(single, single._replace(start=x[0]))]
    slope, sideways = _fit_line(along, across)
    distance = along.min() + (along - along.min()) * np.hypot(1, slope)
    if np.abs(sideways).max() > MAX_JITTER * np.median(np.diff(np.sort(distance))):
        return []
    return [(line, single) if is_upright else (single, line) for line in _lattices(distance)]


def _lattices(positions: np.ndarray) -> list[_Lattice]:
    """Lattices to try, coarsest first: ever smaller gaps are taken to part two nodes."""
    order = np.argsort(positions)
    gaps = np.diff(positions[order])
    found = []
    n_groups = 1
    for least_gap in gaps.max(initial=0) * 0.7 ** np.arange(1, 30):
        if np.count_nonzero(gaps > least_gap) + 1 == n_groups:
            continue
        group = np.zeros(len(positions), int)
        group[order[1:]] = np.cumsum(gaps > least_gap)
        n_groups = group.max() + 1
        spacings = np.diff(np.bincount(group, positions) / np.bincount(group))
        typical = np.quantile(spacings, 0.25, method="lower")
        steps = np.rint(spacings / np.mean(spacings[spacings < 1.5 * typical])).astype(int)
        index = np.concatenate([[0], np.cumsum(steps)])[group]
        step, offsets = _fit_line(index, positions)
        start = positions.mean() - step * index.mean()
        found.append(_Lattice(index, start, step, int(index.max()) + 1, np.abs(offsets).max() / step))
    return found


def _fit_line(inputs: np.ndarray, outputs: np.ndarray) -> tuple[float, np.ndarray]:
    """The least-squares slope, and the residuals."""
    inputs = inputs - inputs.mean()
    outputs = outputs - outputs.mean()
    slope = np.sum(inputs * outputs) / np.sum(inputs**2)
    return slope, outputs - slope * inputs
