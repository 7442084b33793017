"""Saved warps, which move images, label maps and points between an image and its template."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from warpmix.errors import InputError
from warpmix.geometry import SPATIAL_DIMS
from warpmix.lazy import lazy_variable
from warpmix.parallel import map_threads
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.flow import inverse_at_nodes, invert, safe_flow
from warpmix.warp.deformation.grids import Shape, enlarge, flat, grid_of, single
from warpmix.warp.deformation.interpolation import cubic, is_identity, is_inside, linear, posed

POINTS_AT_ONCE = 2**16
"""Fields are computed a part at a time, so that their scratch stays small."""


@dataclass(frozen=True, eq=False)
class Warp:
    """The map p → p + `displacement`(p) = pose(flow(p)), from a template's or fixed image's grid to an image.

    Attributes
    ----------
    basis, coefficients
        The velocity whose flow is Φ. The basis has the shape and spacing of the template.
    inverted
        Whether the flow is Φ⁻¹.
    pose
        A homogeneous matrix on indices ([z,] y, x); None is the identity.
    image_shape
        The image's shape, if it is not the template's.
    backward
        Whether this is the inverse of all that: the map from the image's grid to the template.

    Examples
    --------
    >>> basis = Basis("beam", (8, 8), (2, 2), (4, 4))
    >>> down = Warp(basis, np.zeros((2, 2, 2)), pose=np.array([[1.0, 0, 3], [0, 1, 0], [0, 0, 1]]))
    >>> down.displacement[:, 0, 0], down.apply_to_points([5, 5])
    (array([3., 0.], dtype=float32), array([2., 5.]))
    """

    basis: Basis
    coefficients: np.ndarray
    inverted: bool = False
    pose: np.ndarray | None = None
    image_shape: Shape | None = None
    backward: bool = False

    @property
    def inverse(self) -> Self:
        return replace(self, backward=not self.backward)

    @property
    def flow(self) -> "Warp":
        """The change of shape alone, on the template's grid."""
        return Warp(self.basis, self.coefficients, self._solves)

    @property
    def shape(self) -> Shape:
        """The grid of `displacement`, and of what `apply` returns."""
        return self.image_shape if self.backward and self.image_shape else self.basis.shape

    @property
    def source_shape(self) -> Shape:
        """The grid of what `apply` takes."""
        return self.inverse.shape

    @cached_property
    def displacement(self) -> np.ndarray:
        """(d, *shape), in pixels, in the order of the axes, pose included."""
        if not self._solves and not self._has_pose and self.shape == self.basis.shape:
            lattice = grid_of(self.basis).lattice
            return enlarge(self._flow[1] * lattice.spacing[:, None], lattice).reshape(-1, *self.shape)
        field = self._pixel_positions()
        for component, indices in zip(field, np.indices(self.shape, np.float32, sparse=True), strict=True):
            component -= indices
        return field

    def positions(self, points: ArrayLike) -> np.ndarray:
        """p + displacement(p), at any points p (..., d) of this warp's grid."""
        points = np.asarray(points, float)
        if points.shape[-1:] != (self.basis.ndim,):
            form = "(row, column)" if self.basis.ndim == 2 else "(slice, row, column)"
            raise InputError(f"points have shape {points.shape}; give each as {form}")
        return self._map(points.reshape(-1, self.basis.ndim).T).T.reshape(points.shape)

    def apply(self, image: ArrayLike, fill: float | None = np.nan) -> np.ndarray:
        """image(p + displacement(p)), by cubic interpolation.

        Parameters
        ----------
        image
            ([z,] y, x), or with a last axis of channels.
        fill
            The value where the image does not reach. None continues its edge.

        Returns
        -------
        ndarray
            float32, on the grid `shape`.
        """
        image = self._on_grid(image)
        if image.ndim == self.basis.ndim:
            return cubic(image[None], self._pixel_positions(), fill)[0]
        return np.moveaxis(cubic(np.moveaxis(image, -1, 0), self._pixel_positions(), fill), 0, -1)

    def apply_to_labels(self, labels: ArrayLike) -> np.ndarray:
        """As `apply`, but from the nearest pixel, so that no new value appears; 0 beyond the map."""
        labels = self._on_grid(labels)
        positions = self._pixel_positions()
        nearest = np.ravel_multi_index(tuple(np.rint(positions).astype(np.int32)), self.source_shape, "clip")
        moved = labels.reshape(-1, *labels.shape[self.basis.ndim :])[nearest]
        moved[~is_inside(flat(positions), self.source_shape).reshape(self.shape)] = np.zeros((), labels.dtype)
        return moved

    def apply_to_points(self, points: ArrayLike) -> np.ndarray:
        """Where `apply` takes what lies at `points` (..., d), given as indices ([z,] y, x)."""
        return self.inverse.positions(points)

    @property
    def _solves(self) -> bool:
        return self.inverted != self.backward

    @property
    def _has_pose(self) -> bool:
        return self.pose is not None and not is_identity(self.pose)

    @cached_property
    def _flow(self) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients that do not fold, and Φ(p) - p at the nodes."""
        coefficients, path = safe_flow(flat(self.coefficients), grid_of(self.basis))
        return coefficients, path.moved

    @cached_property
    def _at_nodes(self) -> np.ndarray:
        """The flow's displacement (d, *nodes), in node spacings."""
        moved = inverse_at_nodes(*self._flow, grid_of(self.basis))[:-1] if self._solves else self._flow[1]
        return moved.reshape(-1, *self.basis.nodes)

    def _map(self, points: np.ndarray) -> np.ndarray:
        """The whole map, at `points` (d, point)."""
        if self.pose is not None and self.backward:
            points = posed(np.linalg.inv(self.pose), points)
        spacing = grid_of(self.basis).lattice.spacing[:, None]
        among_nodes = single((points + 0.5) / spacing)
        shifts = linear(self._at_nodes, among_nodes)
        if self._solves:
            shifts = invert(self._flow[1], self.basis.nodes, among_nodes, single(shifts))[:-1]
        points = points + spacing * shifts
        return points if self.pose is None or self.backward else posed(self.pose, points)

    def _pixel_positions(self) -> np.ndarray:
        positions = np.indices(self.shape, np.float32)
        if not self._solves and not self.backward:
            positions += self.flow.displacement if self._has_pose else self.displacement
            return positions if self.pose is None else posed(self.pose, positions)
        points = flat(positions)
        for start in range(0, points.shape[1], POINTS_AT_ONCE):
            part = points[:, start : start + POINTS_AT_ONCE]
            part[:] = self._map(part)
        return positions

    def _on_grid(self, image: ArrayLike) -> np.ndarray:
        image = np.asarray(image)
        if image.shape[: self.basis.ndim] != self.source_shape or image.ndim > self.basis.ndim + 1:
            raise InputError(
                f"this warp is for images of shape {self.source_shape}, not {image.shape}; resize to that"
            )
        return image


@dataclass(frozen=True, eq=False)
class Warps:
    """The warps that align a set of images: `warps[i].apply(image_i)` ≈ the template.

    Each is a pose and the coefficients of (5.1), whose flow goes the other way, towards the template.

    Attributes
    ----------
    basis, coefficients, poses, image_shape
        As in `Warp`, with a first axis of images.

    Examples
    --------
    >>> import warpmix
    >>> images = np.random.default_rng(0).random((3, 16, 16))
    >>> warps = warpmix.Warps.from_dataset(warpmix.TemplateEstimator().fit(images).result_)
    >>> len(warps), warps[0].displacement.shape
    (3, (2, 16, 16))
    """

    basis: Basis
    coefficients: np.ndarray
    poses: np.ndarray | None = None
    image_shape: Shape | None = None

    @classmethod
    def from_dataset(cls, result: xr.Dataset) -> Self:
        """From `template.nc`, or from one group's result. Format 1 has no poses."""
        if "basis" not in result.attrs or "coefficients" not in result:
            raise InputError("this dataset holds no warps; open the template.nc of a run")
        return cls(
            Basis.from_attrs(result.attrs),
            result["coefficients"].values,
            result["pose"].values if "pose" in result else None,
            tuple(map(int, result.attrs.get("image_shape", ()))) or None,
        )

    def __len__(self) -> int:
        return len(self.coefficients)

    def __getitem__(self, index: int) -> Warp:
        index = operator.index(index)
        pose = None if self.poses is None else self.poses[index]
        return Warp(self.basis, self.coefficients[index], True, pose, self.image_shape)

    def __iter__(self) -> Iterator[Warp]:
        return map(self.__getitem__, range(len(self)))

    def apply(self, images: Any, first: int = 0, fill: float | None = np.nan) -> np.ndarray:
        """Align `images`, which are numbers `first` and up. `fill` is as in `Warp.apply`."""
        return np.stack(map_threads(lambda i: self[first + i].apply(images[i], fill), range(len(images))))


@dataclass(frozen=True, eq=False)
class Displacements:
    """Reads like an array (image, d, [z,] y, x), but computes each field when it is asked for."""

    warps: Warps

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), self.warps.basis.ndim, *self.warps.basis.shape)

    def __len__(self) -> int:
        return len(self.warps)

    def __getitem__(self, key: Any) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        first, *rest = (slice(None), *key) if key[0] is Ellipsis else key
        numbers = np.arange(len(self))[first]
        fields = np.array([self.warps[i].displacement for i in numbers.ravel().tolist()], np.float32)
        return fields.reshape(*numbers.shape, *self.shape[1:])[(*[slice(None)] * numbers.ndim, *rest)]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (warp.displacement for warp in self.warps)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def align_images(images: xr.DataArray, result: xr.Dataset, fill: float | None = np.nan) -> xr.DataArray:
    """`images` warped onto their template, with their own intensities; computed when they are read."""
    warps = Warps.from_dataset(
        result.sel(image=images["image"].values) if "image" in images.coords else result
    )
    aligned = lazy_variable(
        tuple(map(str, images.dims)),
        (len(images), *warps.basis.shape, *images.shape[1 + warps.basis.ndim :]),
        np.float32,
        lambda rows: warps.apply(images[rows].values, rows.start, fill),
    )
    coords = {
        name: coord for name, coord in images.coords.items() if set(coord.dims).isdisjoint(SPATIAL_DIMS)
    }
    coords |= {dim: result[dim].variable for dim in SPATIAL_DIMS if dim in result.coords}
    attrs = {key: value for key, value in images.attrs.items() if key != "notes"}
    return xr.DataArray(aligned, coords, name="aligned", attrs=attrs | {"long_name": "aligned images"})
