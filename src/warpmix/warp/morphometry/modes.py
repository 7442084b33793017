"""Modes of shape, with pose and size set apart: a PCA of velocity fields, whose flows never fold."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy.linalg import expm

from warpmix.errors import InputError
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.grids import single
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.layout import matched_channel
from warpmix.warp.morphometry.cells import Cells
from warpmix.warp.morphometry.frames import image_spacing, image_units
from warpmix.warp.morphometry.specimen import Outline
from warpmix.warp.pose.similarity import describe_pose, generators, homogeneous
from warpmix.warp.smoothing import along_axes

LEAST_MOVEMENT = 1e-6
LEAST_SHARE = 1e-8
"""A mode with less of the specimen's size, or of the variance, than these is float32's rounding."""


def describe_shapes(result: xr.Dataset, n_modes: int) -> xr.Dataset:
    """One template's `result`, with each image's size, angle and handedness, and the modes of shape.

    As in Procrustes analysis, the similarity that best fits each flow on the specimen joins the pose, and
    what is left is shape. Outliers get scores, but do not enter the modes.
    """
    basis = Basis.from_attrs(result.attrs)
    specimen = _Specimen(np.asarray(matched_channel(result)), basis)
    spacing = np.array(basis.spacing)
    poses = result["pose"].values if "pose" in result else np.eye(basis.ndim + 1)
    coefficients = result["coefficients"].values
    if basis.kind == "affine":
        stretches = _log_stretches(poses[:, :-1, :-1] * image_spacing(result)[:, None] / spacing)
        coefficients = coefficients - specimen.linear_coefficients(stretches)
    motions = generators(basis.ndim, can_turn=True, can_scale=True)
    similarities = specimen.linear_velocities(motions)
    velocities = specimen.velocities(coefficients)
    amounts = velocities @ np.linalg.pinv(similarities).astype(np.float32)
    velocities -= amounts @ similarities.astype(np.float32)
    fitted = np.tensordot(amounts, motions, 1)
    shapes = coefficients - np.tensordot(amounts, specimen.linear_coefficients(motions), 1)

    # The flow goes from the image to the template, and the pose the other way.
    within = expm(-fitted[:, :-1, :-1]) * spacing / spacing[:, None]
    pose = describe_pose(poses @ homogeneous(within), spacing, image_spacing(result))
    size = {
        "long_name": "RMS distance of the specimen's edges from their centre",
        "units": image_units(result),
    }
    variables = {
        "size": ("image", np.float32(pose.size * specimen.radius), size),
        "angle": (
            "image",
            np.float32(pose.angle),
            {"long_name": "turn from the template", "units": "degrees"},
        ),
        "mirrored": ("image", pose.mirrored, {"long_name": "whether it is the template's mirror image"}),
    }
    kept = ~result["outlier"].values
    modes = _principal_modes(
        velocities / specimen.radius, shapes, kept, n_modes, result["coefficients"].dims[1:]
    )
    return result.assign(variables | modes).assign_coords(mode=1 + np.arange(n_modes))


class _Specimen:
    """Points on the template's edges, where the images decide the warps. Lengths are physical.

    Velocities at the points are scaled so that their norm is the root mean square speed of the edges.
    """

    def __init__(self, template: np.ndarray, basis: Basis) -> None:
        self.basis = basis
        self.spacing = np.array(basis.spacing)
        outline = Outline.of(template, self.spacing)
        cells = Cells.at_most(math.prod(basis.nodes), outline.edges.shape, self.spacing * outline.cells.step)
        weights = cells.means(outline.edges)
        self.used = weights > 0
        weights = weights[self.used] / weights.sum()
        self.root_weights = np.sqrt(weights)
        self.axes = [(cells.centres(axis) + 0.5) * step for axis, step in enumerate(outline.cells.step)]
        """The points' distances from the template's corner, in pixels."""
        points = np.array(np.meshgrid(*self.axes, indexing="ij"))[:, self.used] * self.spacing[:, None]
        self.centre = points @ weights
        self.points = points - self.centre[:, None]
        self.radius = float(np.sqrt(np.square(self.points).sum(axis=0) @ weights)) or float(
            self.spacing.min()
        )

    def velocities(self, coefficients: np.ndarray) -> np.ndarray:
        """(image, component and point)."""
        functions = [self.basis.functions(k, axis / self.basis.shape[k]) for k, axis in enumerate(self.axes)]
        scale = np.outer(self.basis.unit * self.spacing, self.root_weights).astype(np.float32)
        return (_along_axes(functions, coefficients)[..., self.used] * scale).reshape(len(coefficients), -1)

    def linear_velocities(self, matrices: np.ndarray) -> np.ndarray:
        """As `velocities`, for homogeneous `matrices` on positions about the centre."""
        fields = matrices[:, :-1, :-1] @ self.points + matrices[:, :-1, -1:]
        return (fields * self.root_weights).reshape(len(matrices), -1)

    def linear_coefficients(self, matrices: np.ndarray) -> np.ndarray:
        """The coefficients of those velocities: exact on the beam's basis, and the nearest on splines."""
        basis = self.basis
        nodes = [np.linspace(0, 1, count) for count in basis.nodes]
        points = (
            np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1) * basis.shape * self.spacing - self.centre
        )
        fields = np.tensordot(matrices[:, :-1], np.insert(points, basis.ndim, 1, axis=-1), (2, -1))
        inverses = [np.linalg.pinv(basis.functions(axis, places), 1e-6) for axis, places in enumerate(nodes)]
        unit = (basis.unit * self.spacing).reshape(-1, *[1] * basis.ndim)
        return _along_axes(inverses, fields / unit)


def _along_axes(matrices: Sequence[np.ndarray], fields: np.ndarray) -> np.ndarray:
    """`fields` (image, component, *grid), with each axis of the grid multiplied by its matrix."""
    return along_axes(single(fields), list(map(single, matrices)))


def _log_stretches(linear: np.ndarray) -> np.ndarray:
    """What is shape in affine poses R S: log S less its trace, as homogeneous matrices of velocities."""
    _, lengths, axes = np.linalg.svd(linear)
    logs = np.log(lengths) - np.log(lengths).mean(axis=1, keepdims=True)
    return np.pad(axes.mT @ (logs[..., None] * axes), ((0, 0), (0, 1), (0, 1)))


def _principal_modes(
    velocities: np.ndarray, coefficients: np.ndarray, kept: np.ndarray, n_modes: int, dims: tuple
) -> dict[str, Any]:
    """The variables of the first modes, NaN beyond the last that the images have."""
    velocities = velocities - velocities[kept].mean(axis=0)
    sample = velocities[kept].astype(float)
    degrees = max(len(sample) - 1, 1)
    is_wide = len(sample) <= sample.shape[1]
    energies, vectors = np.linalg.eigh(sample @ sample.T if is_wide else sample.T @ sample)
    total = energies.sum()
    count = min(n_modes, int((energies > max(LEAST_SHARE * total, degrees * LEAST_MOVEMENT**2)).sum()))
    directions = vectors[:, ::-1][:, :count]
    if is_wide:
        directions = sample.T @ directions
    scores = (
        velocities @ directions * np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(count)])
    )
    scores /= np.sqrt(np.square(scores[kept]).sum(axis=0) / degrees)
    modes = np.tensordot(scores[kept].T, coefficients[kept], 1) / degrees

    def padded(values: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [values, np.full((n_modes - count, *values.shape[1:]), np.nan)], dtype=np.float32
        )

    return {
        "explained_variance": (
            "mode",
            padded(energies[::-1][:count] / total),
            {"long_name": "share of the variance of shape"},
        ),
        "score": (
            ("image", "mode"),
            padded(scores.T).T,
            {"long_name": "score on the mode", "units": "standard deviations"},
        ),
        "mode_coefficients": (
            ("mode", *dims),
            padded(modes),
            {"long_name": "coefficients of one standard deviation of the mode", "units": "image sides"},
        ),
    }


def mode_warp(result: xr.Dataset, mode: int, sd: float) -> Warp:
    """The warp whose `apply` moves one group's template by `sd` standard deviations of `mode` (from 1)."""
    return Warp(Basis.from_attrs(result.attrs), sd * _modes(result).sel(mode=mode).values)


def draw_samples(result: xr.Dataset, n: int, seed: int = 0) -> np.ndarray:
    """`n` new images: one group's template under warps with standard normal scores on its modes."""
    modes = _modes(result).values
    basis = Basis.from_attrs(result.attrs)
    scores = np.random.default_rng(seed).normal(size=(n, len(modes)))
    template = result["template"].values.squeeze(0) if "group" in result.dims else result["template"].values
    return np.array(
        [Warp(basis, velocity).apply(template, fill=None) for velocity in np.tensordot(scores, modes, 1)]
    )


def _modes(result: xr.Dataset) -> xr.DataArray:
    if result.sizes.get("group", 1) > 1:
        raise InputError("this result holds several groups; pick one with .sel(group=...)")
    modes = result["mode_coefficients"].fillna(0)
    return modes.squeeze("group") if "group" in modes.dims else modes
