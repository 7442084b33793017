"""A mean image with its warps, in the input's units, and its form as a Dataset."""

from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from warpmix.geometry import SPATIAL_DIMS
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.grids import single
from warpmix.warp.matching.levels import Level, Tuning
from warpmix.warp.stack import Stack
from warpmix.warp.template.averaging import Alignment

POSE_DIMS = ("pose_row", "pose_column")


def coefficient_dims(ndim: int) -> tuple[str, ...]:
    return ("axis", *(f"function_{dim}" for dim in SPATIAL_DIMS[-ndim:]))


class Estimate(NamedTuple):
    """For each image, image∘pose ≈ gain · mean∘Φ + offset, where Φ is the flow of its `coefficients`."""

    mean: np.ndarray
    """In the layout and the units of the images."""
    basis: Basis
    tuning: Tuning
    poses: np.ndarray
    coefficients: np.ndarray
    gain: np.ndarray
    offset: np.ndarray
    outlier: np.ndarray
    kind: np.ndarray
    distance: np.ndarray
    criterion: np.ndarray
    """After each round."""

    @classmethod
    def of(
        cls,
        mean: np.ndarray,
        level: Level,
        alignment: Alignment,
        kind: np.ndarray,
        unexplained: np.ndarray,
        criterion: list[float],
    ) -> Self:
        return cls(
            mean=mean,
            basis=level.basis,
            tuning=level.tuning,
            poses=alignment.poses,
            coefficients=level.basis.resized(alignment.coefficients),
            gain=single(alignment.gain),
            offset=single(alignment.offset),
            outlier=alignment.outlier,
            kind=kind,
            distance=single(np.sqrt(unexplained) * (np.nanmax(mean) > np.nanmin(mean))),
            criterion=np.array(criterion),
        )

    def to_dataset(
        self, name: str, stack: Stack, frame: Stack | None = None, **others: np.ndarray
    ) -> xr.Dataset:
        """With the mean as `name`, and `others` like it, on the grid of `frame` or else of the images."""
        frame = frame or stack
        given = getattr(frame.given, "attrs", {})
        units = {"units": given["units"]} if "units" in given else {}
        means = {
            key: (frame.dims[1:], values, {"long_name": key.replace("_", " "), **units})
            for key, values in {name: self.mean, **others}.items()
        }
        variables = {
            "pose": (
                ("image", *POSE_DIMS),
                self.poses,
                {"long_name": "homogeneous matrix from the mean's indices to the image's"},
            ),
            "coefficients": (
                ("image", *coefficient_dims(self.basis.ndim)),
                self.coefficients,
                {
                    "long_name": "coefficients of the velocity that warps the mean onto the posed image",
                    "units": "image sides",
                },
            ),
            "gain": ("image", self.gain, {"long_name": "contrast relative to the mean"}),
            "offset": ("image", self.offset, {"long_name": "brightness added to the mean", **units}),
            "outlier": ("image", self.outlier, {"long_name": "did not align, and is left out of the mean"}),
            "kind": ("image", self.kind, {"long_name": "1 or 2 if the set holds two kinds of thing, else 0"}),
            "distance": (
                "image",
                self.distance,
                {"long_name": "RMS difference from the warped mean, over the image's SD"},
            ),
            "metric": ((), self.tuning.metric, {"long_name": "squared differences, or local correlation"}),
            "whitening": (
                (),
                self.tuning.whitening,
                {"long_name": "share of its surroundings taken from a pixel"},
            ),
            "stiffness": (
                (),
                self.tuning.stiffness,
                {"long_name": "factor on lambda1, chosen from the data"},
            ),
            "criterion": ("round", self.criterion, {"long_name": "mean matching criterion"}),
        }
        coords = {
            "image": np.arange(len(self.gain)),
            "round": 1 + np.arange(len(self.criterion)),
            "axis": list(SPATIAL_DIMS[-self.basis.ndim :]),
            **_coordinates(frame, {*frame.dims[1:]}),
            **_coordinates(stack, {"image"}),
        }
        attrs = {"image_shape": np.array(stack.shape), "image_spacing": np.array(stack.spacing)}
        return xr.Dataset(means | variables, coords, self.basis.attrs | attrs | {"align_on": frame.channel})

    @classmethod
    def from_dataset(cls, result: xr.Dataset, name: str) -> Self:
        arrays = {key: result[key].values for key in cls._fields[4:]}
        tuning = Tuning(*(result[key].item() for key in ("metric", "whitening", "stiffness")))
        return cls(
            result[name].values, Basis.from_attrs(result.attrs), tuning, result["pose"].values, **arrays
        )


def _coordinates(stack: Stack, dims: set[str]) -> dict[str, xr.Variable]:
    coords = getattr(stack.given, "coords", {})
    return {
        str(key): coord.variable for key, coord in coords.items() if coord.dims and set(coord.dims) <= dims
    }
