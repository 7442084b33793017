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
from warpmix.lazy import lazy_variable
from warpmix.parallel import map_threads
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.flow import invert, safe_flow
from warpmix.warp.deformation.grids import enlarge, grid_of, single
from warpmix.warp.deformation.interpolation import bicubic, bilinear
from warpmix.warp.stack import channels_first


@dataclass(frozen=True, eq=False)
class Warp:
    """The map p → p + `displacement`(p): the flow Φ of `coefficients` on `basis`, or if `inverted` Φ⁻¹."""

    basis: Basis
    coefficients: np.ndarray
    inverted: bool = False

    @property
    def inverse(self) -> Self:
        return replace(self, inverted=not self.inverted)

    @cached_property
    def displacement(self) -> np.ndarray:
        """(2, y, x), in pixels, row first."""
        if self.inverted:
            return self._displacement_at(np.indices(self.basis.shape, np.float32))
        grid = grid_of(self.basis)
        return enlarge(self._moved * grid.spacing[:, None, None], grid)

    def apply(self, image: ArrayLike) -> np.ndarray:
        """image(p + displacement(p)), by cubic interpolation; `image` is (y, x) or (y, x, channel)."""
        image = self._on_grid(image)
        warped = bicubic(single(channels_first(image[None])[0]), self._positions())
        return warped[0] if image.ndim == 2 else warped.transpose(1, 2, 0)

    def apply_to_labels(self, labels: ArrayLike) -> np.ndarray:
        """As `apply`, but from the nearest pixel, so that no new value appears."""
        rows, columns = np.rint(self._positions()).astype(int)
        return self._on_grid(labels)[rows.clip(0, len(rows) - 1), columns.clip(0, rows.shape[1] - 1)]

    def apply_to_points(self, points: ArrayLike) -> np.ndarray:
        """Where `apply` takes what lies at `points` (..., 2), given as (row, column)."""
        points = np.asarray(points, float)
        if points.shape[-1:] != (2,):
            raise InputError(f"points have shape {points.shape}; give each as (row, column)")
        shift = self.inverse._displacement_at(points.reshape(-1, 2).T[:, None])
        return points + shift[:, 0].T.reshape(points.shape)

    @cached_property
    def _moved(self) -> np.ndarray:
        return safe_flow(single(self.coefficients), grid_of(self.basis))[1]

    def _displacement_at(self, positions: np.ndarray) -> np.ndarray:
        spacing = grid_of(self.basis).spacing[:, None, None]
        among_nodes = single((positions + 0.5) / spacing)
        return spacing * (
            invert(self._moved, among_nodes)[:2]
            if self.inverted
            else bilinear(self._moved, among_nodes)[:, 0]
        )

    def _positions(self) -> np.ndarray:
        return np.indices(self.basis.shape, np.float32) + self.displacement

    def _on_grid(self, image: ArrayLike) -> np.ndarray:
        image = np.asarray(image)
        if image.shape[:2] != self.basis.shape or image.ndim > 3:
            raise InputError(
                f"this warp is for images of shape {self.basis.shape}, not {image.shape}; resize to that"
            )
        return image


@dataclass(frozen=True, eq=False)
class Warps:
    """The warps that align a set of images: `warps[i].apply(image_i)` ≈ the template.

    They are kept as the coefficients of (5.1), whose flows go the other way, from the template to each image.
    """

    basis: Basis
    coefficients: np.ndarray

    @classmethod
    def from_dataset(cls, result: xr.Dataset) -> Self:
        """From `template.nc`, or from one group's result."""
        if "basis" not in result.attrs or "coefficients" not in result:
            raise InputError("this dataset holds no warps; open the template.nc of a run")
        return cls(Basis.from_attrs(result.attrs), result["coefficients"].values)

    def __len__(self) -> int:
        return len(self.coefficients)

    def __getitem__(self, index: int) -> Warp:
        return Warp(self.basis, self.coefficients[operator.index(index)], inverted=True)

    def __iter__(self) -> Iterator[Warp]:
        return map(self.__getitem__, range(len(self)))

    def apply(self, images: Any, first: int = 0) -> np.ndarray:
        """Align `images`, which are numbers `first` and up."""
        return np.stack(map_threads(lambda i: self[first + i].apply(images[i]), range(len(images))))


@dataclass(frozen=True, eq=False)
class Displacements:
    """Reads like an array (image, 2, y, x), but computes each field when it is asked for."""

    warps: Warps

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), 2, *self.warps.basis.shape)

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


def align_images(images: xr.DataArray, result: xr.Dataset) -> xr.DataArray:
    """`images` warped onto their template, with their own intensities; computed when they are read."""
    warps = Warps.from_dataset(
        result.sel(image=images["image"].values) if "image" in images.coords else result
    )
    aligned = lazy_variable(
        tuple(map(str, images.dims)),
        images.shape,
        np.float32,
        lambda rows: warps.apply(images[rows].values, rows.start),
    )
    attrs = {key: value for key, value in images.attrs.items() if key != "notes"}
    return xr.DataArray(aligned, images.coords, name="aligned", attrs=attrs | {"long_name": "aligned images"})
