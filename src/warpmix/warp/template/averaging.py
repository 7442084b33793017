"""The weighted mean of warped images, (5.2) and (5.4)."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.parallel import map_threads
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.flow import inverse_at_nodes, safe_flow
from warpmix.warp.deformation.grids import ONE, ZERO, Grid, Shape, enlarge, grid_of, single, to_positions
from warpmix.warp.deformation.interpolation import cubic_convolution, is_inside
from warpmix.warp.matching.squares import robust_weight

LAST_RESORT = np.float32(1e-4)
"""The weight of a pixel that the guide cannot judge: it counts only where nothing else does."""


class Alignment(NamedTuple):
    """For each image: its pose and velocity, image ≈ gain · mean + offset, and whether it is left out."""

    poses: np.ndarray
    coefficients: np.ndarray
    gain: np.ndarray
    offset: np.ndarray
    outlier: np.ndarray

    @classmethod
    def identity(cls, count: int, ndim: int) -> Self:
        poses = np.tile(np.eye(ndim + 1), (count, 1, 1))
        at_rest = np.zeros((count, ndim, *[0] * ndim), np.float32)
        return cls(poses, at_rest, np.ones(count), np.zeros(count), np.zeros(count, bool))

    def recentred(self) -> Self:
        """With the mean velocity taken away, so that the mean keeps the images' shape and cannot drift."""
        return self._replace(coefficients=self.coefficients - self.coefficients[~self.outlier].mean(0))

    def usual_intensities(self) -> tuple[float, float]:
        """The average gain and offset of the images in the mean; of the majority, if some are negatives."""
        is_positive = self.gain > 0
        usual = ~self.outlier & (is_positive == (is_positive[~self.outlier].mean() >= 0.5))
        return float(self.gain[usual].mean()), float(self.offset[usual].mean())

    def in_usual_intensities(self) -> Self:
        """The same, relative to a mean that has the `usual_intensities`."""
        gain, offset = self.usual_intensities()
        return self._replace(gain=self.gain / gain, offset=self.offset - self.gain / gain * offset)


class Rules(NamedTuple):
    """How images enter a mean."""

    shares: np.ndarray
    """Of each channel in what is matched. Only those with a share have their gain and offset undone."""
    inverse: bool
    """Average image∘pose∘Φ⁻¹ under the weights |det DΦ⁻¹| of (5.2), and not image∘pose∘Φ."""
    crop: bool
    """Leave out what lies beyond an image's border."""
    expected: np.ndarray = np.zeros(0, np.float32)
    """What an aligned image should look like, flat, to tell the pixels that disagree. Empty: trust all."""
    steep: np.ndarray = np.zeros(0, np.float32)
    """Its squared slopes."""
    variance: np.float32 = ONE
    """Of the usual disagreement."""


class Mean(NamedTuple):
    image: np.ndarray
    """(channel, *shape); NaN where no image has a value."""
    noise: np.ndarray
    """A sample of the mean's noise: half the difference between the means of two halves of the images."""


def average(
    read: Callable[[slice], np.ndarray],
    lanes: list[list[slice]],
    alignment: Alignment,
    basis: Basis,
    rules: Rules,
    depth: int = 0,
) -> Mean:
    """The mean of the aligned images, at `depth` in the pyramid of `basis`.

    `read` gives each block of the `lanes` as (image, channel, ...).
    """
    grid = grid_of(basis, depth)
    shape = (len(rules.shares), *grid.lattice.pixels)
    alignment = Alignment(
        single(alignment.poses),
        basis.resized(alignment.coefficients).reshape(len(alignment.gain), basis.ndim, -1),
        single(alignment.gain),
        single(alignment.offset),
        np.array(alignment.outlier),
    )

    def add_up(lane: list[slice]) -> np.ndarray:
        sums = np.zeros((2, *shape), np.float32)
        for rows in lane:
            images = single(read(rows))
            part = Alignment(*(values[rows] for values in alignment))
            flat = images.reshape(*images.shape[:2], -1)
            _accumulate(sums.reshape(2, shape[0], -1), flat, images.shape[2:], part, grid, rules)
        return sums

    parts = map_threads(add_up, lanes)
    even = reduce(np.add, parts[::2])
    odd = reduce(np.add, parts[1::2] or [np.zeros_like(even)])
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        weight = even[1] + odd[1]
        noise = (even[0] / even[1] - odd[0] / odd[1]) * np.sqrt(even[1] * odd[1]) / weight
        return Mean((even[0] + odd[0]) / weight, noise)


@kernel
def _apply_pose(pose: np.ndarray, fields: np.ndarray, shape: Shape) -> None:
    """Move the positions in the first `fields`, in place."""
    for i in range(fields.shape[1]):
        first = fields[0, i]
        second = fields[1, i]
        last = fields[len(shape) - 1, i] if len(shape) == 3 else ZERO
        for a in range(len(shape)):
            fields[a, i] = pose[a, 0] * first + pose[a, 1] * second + pose[a, 2] * last + pose[a, len(shape)]


@kernel
def _accumulate(
    sums: np.ndarray, images: np.ndarray, shape: Shape, alignment: Alignment, grid: Grid, rules: Rules
) -> None:
    """Add each weighted, aligned image to `sums[0]`, and its weights to `sums[1]`."""
    lattice = grid.lattice
    size = sums.shape[2]
    for n in range(len(images)):
        if alignment.outlier[n]:
            continue
        coefficients, path = safe_flow(alignment.coefficients[n], grid)
        fields = enlarge(
            inverse_at_nodes(coefficients, path.moved, grid) if rules.inverse else path.moved, lattice
        )
        to_positions(fields, lattice.pixels, lattice.spacing)
        _apply_pose(alignment.poses[n], fields, shape)
        warped = cubic_convolution(images[n], shape, fields)
        inside = is_inside(fields, shape)
        weights = fields[-1]  # The Jacobians, if there are any.
        for i in range(size):
            weights[i] = (weights[i] if rules.inverse else ONE) if inside[i] | (not rules.crop) else ZERO

        seen = fields[0]
        for i in range(size):
            seen[i] = ZERO
        scale = ONE / alignment.gain[n]
        offset = alignment.offset[n]
        for c in range(len(warped)):
            share = rules.shares[c]
            for i in range(size if share else 0):
                warped[c, i] = (warped[c, i] - offset) * scale
                seen[i] += share * warped[c, i]
        for i in range(len(rules.expected)):
            weight = robust_weight(seen[i] - rules.expected[i], rules.variance, rules.steep[i])
            weights[i] *= LAST_RESORT if np.isnan(weight) else weight
        for c in range(len(warped)):
            for i in range(size):
                sums[0, c, i] += ZERO if np.isnan(warped[c, i]) else weights[i] * warped[c, i]
                sums[1, c, i] += ZERO if np.isnan(warped[c, i]) else weights[i]
