"""Warps as ITK's displacement fields, and their Jacobians."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from warpmix.lazy import row_blocks
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.morphometry.jacobians import local_size

MOST_VOXELS = 2**23
"""A field of this many takes 100 MB. Those of larger volumes are sampled more coarsely; ITK interpolates."""


@dataclass(frozen=True, eq=False)
class Field:
    """A warp at evenly spaced points, from the first pixel of its grid to the last.

    Attributes
    ----------
    shape
        That of the warp's grid.
    positions
        (axis, *points): where each point looks in the warp's source, in pixels.
    """

    shape: tuple[int, ...]
    positions: np.ndarray

    @classmethod
    def of(cls, warp: Warp) -> Self:
        step = math.ceil((math.prod(warp.shape) / MOST_VOXELS) ** (1 / 3)) if len(warp.shape) == 3 else 1
        if step == 1:
            return cls(warp.shape, np.indices(warp.shape, np.float32) + warp.displacement)
        axes = [np.linspace(0, side - 1, side // step + 2) for side in warp.shape]
        slices = (np.stack(np.meshgrid(z, *axes[1:], indexing="ij"), axis=-1) for z in axes[0])
        positions = np.concatenate([warp.positions(points) for points in slices], dtype=np.float32)
        return cls(warp.shape, np.moveaxis(positions, -1, 0))

    @property
    def counts(self) -> tuple[int, ...]:
        return self.positions.shape[1:]

    @property
    def to_pixels(self) -> np.ndarray:
        """The homogeneous matrix from a point's index to the warp's grid."""
        return np.diag([*(np.subtract(self.shape, 1) / np.subtract(self.counts, 1)), 1])

    def vectors(self, grid_to_world: np.ndarray, source_to_world: np.ndarray) -> Iterator[np.ndarray]:
        """Blocks of rows of ITK's vectors (x, y[, z]): the way in space to where each point looks."""
        steps = (grid_to_world @ self.to_pixels)[:-1, :-1][::-1].astype(np.float32)
        source_steps = source_to_world[:-1, :-1][::-1].astype(np.float32)
        gap = (source_to_world - grid_to_world)[:-1, -1][::-1].astype(np.float32)
        for rows in row_blocks((*self.counts, len(gap))):
            vectors = np.tensordot(self.positions[:, rows], source_steps, (0, 1)) + gap
            for axis, index in enumerate(np.ix_(range(self.counts[0])[rows], *map(range, self.counts[1:]))):
                vectors -= index[..., None].astype(np.float32) * steps[:, axis]
            yield vectors

    def local_size(self, specimen: np.ndarray) -> np.ndarray:
        """The log Jacobian less its mean over the mask `specimen`, on the warp's grid."""
        return _nearest(local_size(self.positions, _nearest(specimen, self.counts)), self.shape)


def _nearest(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    for axis, count in enumerate(shape):
        if count != values.shape[axis]:
            values = values.take(np.linspace(0, values.shape[axis] - 1, count).round().astype(int), axis)
    return values
