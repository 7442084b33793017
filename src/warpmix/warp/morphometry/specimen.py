"""Where on a template the specimen lies, as opposed to its plain background."""

from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Self

import numpy as np

from warpmix.warp.morphometry.cells import Cells

CELLS_ALONG_A_SIDE = 64
FAINT = 0.15
"""Edges weaker than this share of a typical edge are taken for the background's noise."""


@dataclass(frozen=True, eq=False)
class Outline:
    """The template's edges, which need no threshold of brightness and no sign of contrast.

    Attributes
    ----------
    cells
        A coarse grid on the template.
    edges
        Each cell's difference from the mean of its neighbours, above that of the background. Unlike the
        gradient, this is blind to uneven light.
    """

    cells: Cells
    edges: np.ndarray

    @classmethod
    def of(cls, template: np.ndarray, spacing: np.ndarray) -> Self:
        """From a template of one channel. One without edges is all specimen."""
        cells = Cells.at_most(CELLS_ALONG_A_SIDE**template.ndim, template.shape, spacing)
        values = cells.means(template).astype(float)
        edges = np.zeros(cells.counts)
        for axis in range(values.ndim):
            np.moveaxis(edges, axis, 0)[1:-1] += np.abs(np.diff(np.moveaxis(values, axis, 0), 2, axis=0))
        edges = np.nan_to_num(edges)
        if not edges.any():
            return cls(cells, np.ones(cells.counts))
        typical = np.average(edges, weights=edges)
        return cls(cells, np.maximum(edges - FAINT * typical, 0))

    def mask(self) -> np.ndarray:
        """The edges' convex hull, on the template's grid. Its sides have slopes of small whole numbers."""
        is_edge = self.edges > 0
        indices = np.indices(is_edge.shape, np.int16, sparse=True)
        inside = np.ones(is_edge.shape, bool)
        for normal in product(range(-2, 3), repeat=is_edge.ndim):
            heights = reduce(np.add, map(np.multiply, normal, indices))
            inside &= heights <= heights[is_edge].max()
        return self.cells.enlarged(inside)
