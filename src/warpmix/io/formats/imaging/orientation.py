"""Turning stored pixels upright, and remembering where they lay.

Upright volumes run as DICOM's and ITK's axes do: x to the subject's left, y to the back, z to the head.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from warpmix.errors import InputError
from warpmix.geometry import SPATIAL_DIMS
from warpmix.io import guards
from warpmix.io.formats.file_array import Axis, Placement, Stored


class Turn(NamedTuple):
    """Shared with pictures, which should not wait for nibabel to load."""

    order: tuple[int, ...]
    """The stored axis that each upright axis is."""
    directions: tuple[int, ...]
    """-1 where the upright axis runs against it."""

    @classmethod
    def from_exif(cls, orientation: int | None) -> Self:
        """From the Orientation tag of EXIF and TIFF, whose values 5 to 8 transpose."""
        if orientation is None or orientation not in range(1, 9):
            return cls((0, 1), (1, 1))
        directions = ((1, 1), (1, -1), (-1, -1), (-1, 1))[(orientation - 1) % 4]
        return cls((1, 0) if orientation > 4 else (0, 1), directions)

    @property
    def is_identity(self) -> bool:
        return min(self.directions) > 0 and list(self.order) == sorted(self.order)

    def shape(self, stored_shape: Sequence[int]) -> tuple[int, ...]:
        return tuple(stored_shape[axis] for axis in self.order)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Turn the leading axes."""
        moved = np.moveaxis(values, self.order, range(len(self.order)))
        return moved[tuple(slice(None, None, direction) for direction in self.directions)]

    def to_stored(self, stored_shape: Sequence[int]) -> np.ndarray:
        """The homogeneous matrix from an upright index to the stored one."""
        matrix = np.diag([0.0] * len(self.order) + [1])
        for upright, (stored, direction) in enumerate(zip(self.order, self.directions, strict=True)):
            matrix[stored, upright] = direction
            matrix[stored, -1] = stored_shape[stored] - 1 if direction < 0 else 0
        return matrix


def upright(
    shape: Sequence[int],
    dtype: Any,
    load: Callable[[slice], np.ndarray],
    to_world: np.ndarray,
    channels: Sequence[str] | None = None,
    units: str = "mm",
) -> Stored:
    """An array (image, [z,] y, x, channel), from one that is stored as (image, k, j, i, channel).

    `load` reads some of the images. `to_world` takes (k, j, i) to ITK's (z, y, x). A single slice is 2-D.
    """
    from nibabel.orientations import io_orientation

    count, *size, n_channels = shape
    kept = list(range(3))
    if 1 in size:
        kept.remove(size.index(1))
    size = [size[axis] for axis in kept]
    guards.check_image(size)
    steps = np.linalg.norm(to_world[:3, kept], axis=0)
    if not np.isfinite(to_world).all() or np.isnan(nearest := io_orientation(to_world[:, [*kept, 3]])).any():
        raise InputError("its header gives no valid voxel size or orientation; correct the header")
    along, directions = nearest.astype(int).T.tolist()
    order = np.argsort(along).tolist()
    turn = Turn(tuple(order), tuple(directions[axis] for axis in order))

    def take(axis: int, part: slice) -> np.ndarray:
        stored = load(part if axis == 0 else slice(0, count)).reshape(-1, *size, n_channels)
        values = np.moveaxis(turn.apply(np.moveaxis(stored, 0, -1)), -1, 0)
        return values[(slice(None),) * axis + (part,)] if axis else values

    spatial = [
        Axis(name, steps[axis] * np.arange(size[axis]), units)
        for name, axis in zip(SPATIAL_DIMS[-len(kept) :], order, strict=True)
    ]
    to_stored = turn.to_stored(size)
    place = Placement(to_stored, to_world[np.ix_([*sorted(along), 3], [*kept, 3])] @ to_stored, units)
    axes = [Axis(), *spatial, Axis("channel", channels)]
    return Stored("", (count, *turn.shape(size), n_channels), np.dtype(dtype), take, axes, placement=place)
