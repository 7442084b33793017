"""A mean image with its warps, in the input's units, and its form as a Dataset."""

from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.grids import single
from warpmix.warp.stack import DIMS, Stack
from warpmix.warp.template.averaging import Alignment

COEFFICIENT_DIMS = ("axis", "function_y", "function_x")


class Estimate(NamedTuple):
    """image_i ≈ gain_i · mean∘Φ_i + offset_i, where Φ_i is the flow of `coefficients[i]` on `basis`."""

    mean: np.ndarray
    basis: Basis
    coefficients: np.ndarray
    gain: np.ndarray
    offset: np.ndarray
    outlier: np.ndarray
    distance: np.ndarray
    criterion: np.ndarray
    caution: float

    @classmethod
    def restore(
        cls,
        mean: np.ndarray,
        stack: Stack,
        basis: Basis,
        alignment: Alignment,
        unexplained: np.ndarray,
        criterion: list[float],
        caution: float,
    ) -> Self:
        """From the standard form. The mean takes the average gain and offset of the images that enter it."""
        gain, offset = stack.scale * alignment.gain, stack.scale * alignment.offset + stack.shift
        mean_gain, mean_offset = (values[~alignment.outlier].mean(dtype=float) for values in (gain, offset))
        gain = gain / mean_gain
        return cls(
            stack.as_given(stack.tidy(single(mean_gain * mean + mean_offset))),
            basis,
            basis.widened(alignment.coefficients),
            single(gain),
            single(offset - gain * mean_offset),
            alignment.outlier,
            single(np.sqrt(unexplained) * (stack.range[1] > stack.range[0])),
            np.array(criterion),
            caution,
        )

    def to_dataset(self, name: str, images: Any, **others: np.ndarray) -> xr.Dataset:
        """With the mean as `name`, and `others` like it, on the coordinates of `images`."""
        given = images.attrs if isinstance(images, xr.DataArray) else {}
        units = {"units": given["units"]} if "units" in given else {}
        means = {
            key: (DIMS[1 : 1 + values.ndim], values, {"long_name": key.replace("_", " "), **units})
            for key, values in {name: self.mean, **others}.items()
        }
        warps = {
            "long_name": "coefficients of the velocity that warps the mean onto the image",
            "units": "image sides",
        }
        variables = {
            "coefficients": (("image", *COEFFICIENT_DIMS), self.coefficients, warps),
            "gain": ("image", self.gain, {"long_name": "contrast relative to the mean"}),
            "offset": ("image", self.offset, {"long_name": "brightness added to the mean", **units}),
            "outlier": ("image", self.outlier, {"long_name": "left out of the mean"}),
            "distance": (
                "image",
                self.distance,
                {"long_name": "RMS difference from the warped mean, over the image's SD"},
            ),
            "criterion": ("round", self.criterion, {"long_name": "mean matching criterion"}),
            "caution": ((), self.caution, {"long_name": "factor on lambda1 for images that share little"}),
        }
        coords = {
            "image": np.arange(len(self.gain)),
            "round": 1 + np.arange(len(self.criterion)),
            "axis": ["y", "x"],
        }
        if isinstance(images, xr.DataArray):
            coords |= {
                str(key): coord.variable
                for key, coord in images.coords.items()
                if set(coord.dims) <= set(DIMS)
            }
        return xr.Dataset(means | variables, coords, self.basis.attrs)

    @classmethod
    def from_dataset(cls, result: xr.Dataset, name: str) -> Self:
        arrays = {key: result[key].values for key in cls._fields[2:-1]}
        return cls(
            result[name].values, Basis.from_attrs(result.attrs), **arrays, caution=float(result["caution"])
        )
