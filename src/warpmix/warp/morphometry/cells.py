"""Blocks of pixels, which bound the time and memory that large images and volumes take."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

LEAST_CELLS = 4
"""Along an axis, so that differences between cells still mean something."""


@dataclass(frozen=True)
class Cells:
    """A grid of `shape`, cut into blocks of `step` pixels. Pixels left over belong to the last block."""

    shape: tuple[int, ...]
    step: tuple[int, ...]

    @classmethod
    def at_most(cls, count: int, shape: tuple[int, ...], spacing: np.ndarray) -> Self:
        """The smallest blocks, as near to cubes as the `spacing` allows, of which there are only `count`."""
        sides = np.array(shape)
        step = np.ones(len(shape), int)
        while math.prod(sides // step) > count and (can_grow := sides // (step + 1) >= LEAST_CELLS).any():
            lengths = np.where(can_grow, (step + 1) * spacing, np.inf)
            step += np.isclose(lengths, lengths.min(), rtol=0.1, atol=0)
        return cls(shape, tuple(step.tolist()))

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(side // step for side, step in zip(self.shape, self.step, strict=True))

    def centres(self, axis: int) -> np.ndarray:
        """In pixels."""
        return (np.arange(self.counts[axis]) + 0.5) * self.step[axis] - 0.5

    def grid(self) -> np.ndarray:
        """The centres of all blocks, (*counts, axis), in pixels."""
        return np.stack(np.meshgrid(*map(self.centres, range(len(self.shape))), indexing="ij"), axis=-1)

    def means(self, values: np.ndarray) -> np.ndarray:
        """The mean of `values` (*shape, ...) over each block; NaN if any is missing."""
        for axis, (count, step) in enumerate(zip(self.counts, self.step, strict=True)):
            if step > 1:
                parts = (values[(*[slice(None)] * axis, slice(k, count * step, step))] for k in range(step))
                values = np.divide(sum(parts), np.float32(step))
        return values

    def enlarged(self, values: np.ndarray) -> np.ndarray:
        """`values` (*counts, ...) on the whole grid: each pixel takes its block's."""
        for axis, (side, step) in enumerate(zip(self.shape, self.step, strict=True)):
            values = values.take(np.arange(side) // step, axis, mode="clip")
        return values
