"""The settings of the image branch: matching, the template and the simulation."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from warpmix.settings.base import Method, Section
from warpmix.settings.pose import PoseLimits


class Matching(Section):
    """How one image is warped onto another: the criterion (5.1) and its optimiser."""

    transform: Literal["rigid", "similarity", "affine", "deformable"] = "deformable"
    """Where to stop: a `rigid` map, a `similarity` (which also scales), an `affine` map, or a flow."""
    metric: Literal["auto", "squares", "local"] = "auto"
    """`squares` of differences, for one contrast; `local` correlation, for any; `auto` asks the data."""
    basis: Literal["beam", "splines"] = "beam"
    """The velocity's basis: `beam` (vibration modes, free at the border) or the paper's 21 `splines`."""
    detail: Annotated[int, Field(ge=2, le=128)] = 48
    """The most beam modes along a side. There is never more than one for every 4 pixels, or 2.6 voxels."""
    penalty: Literal["bending", "identity", "gram"] | tuple[tuple[float, ...], ...] = "bending"
    """Γ: `bending` energy for the beam basis; for splines `identity`, `gram` (the pseudo-inverse of their
    Gram matrix) or a positive definite 21×21 matrix."""
    lambda1: PositiveFloat | None = None
    """λ₁, for intensities in [0, 1] and velocities in image sides. Unset: chosen from each residual."""
    stiffness: PositiveFloat = 1.0
    """Multiplies λ₁, whether given or chosen from the data. Try 10 for smoother warps."""
    optimiser: Literal["gauss_newton", "gradient"] = "gauss_newton"
    """`gradient` is the paper's descent with an adaptive step; it needs `max_steps` in the hundreds."""
    max_steps: PositiveInt = 5
    """The most steps of the optimiser at a coarse level of the pyramid; fine levels take fewer."""
    tolerance: NonNegativeFloat = 0.01
    """The optimiser stops when a step lowers the criterion by less than this fraction."""
    pyramid: bool = True
    """Match from coarse to fine, which finds large shifts, rotations and scalings."""
    fit_intensity: bool = True
    """Fit a gain and an offset for each image."""
    light: Annotated[int, Field(ge=0, le=16)] = 7
    """With `fit_intensity`, matching ignores uneven light of up to this many half-waves along a side."""
    robust: bool = True
    """Give little weight to pixels that fit badly, and none to stray images or beyond an image's border."""
    recentre: bool = True
    """Keep a group's mean velocity at zero, so that its template cannot drift. The paper does not."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.basis == "beam") != (self.penalty == "bending"):
            raise ValueError("basis beam goes with penalty bending, and splines with the others; set both")
        if self.basis == "splines" and self.transform != "deformable":
            raise ValueError(f"the paper's splines hold no {self.transform} map; use the default method")
        if isinstance(self.penalty, tuple) and [len(row) for row in self.penalty] != [21] * 21:
            raise ValueError("a penalty matrix needs 21 rows of 21 numbers, one for each spline")
        return self


PAIR = {"light": 3, "stiffness": 0.7}
"""The defaults of `register` that differ: a pair is to overlay closely, and says less about the light."""


class Template(Section):
    """The rounds that alternate matching (5.1) and averaging (5.2)."""

    rounds: NonNegativeInt = 2
    """Rounds at full resolution. With 0, the template is the start, denoised."""
    start: Literal["direct", "naive"] = "direct"
    """Start from the direct mean (5.4) or from the plain mean."""
    denoising: Literal["adaptive", "universal", "none"] = "adaptive"
    """Wavelet shrinkage: `adaptive` to the local signal and noise, or the paper's `universal` threshold."""
    n_modes: PositiveInt = 8
    """How many principal modes of the deformations are kept."""


class Simulation(Section):
    """Randomly warped, noisy copies of the first image: the model (2.5)."""

    n_images: PositiveInt = 20
    """The number of copies."""
    field: Literal["kernels", "basis"] = "kernels"
    """Velocities are sums of Gaussian `kernels`, or have uniform coefficients on the paper's `basis`."""
    amplitude: Annotated[float, Field(ge=0, le=1)] = 0.04
    """A: each coefficient is uniform on [-A, A], in image sides."""
    noise: NonNegativeFloat = 20.0
    """The standard deviation of the added white noise, in the image's units."""


class ImageSettings(Method):
    """Everything that decides a template."""

    PAPER: ClassVar[dict[str, Any]] = {
        "matching": {
            "metric": "squares",
            "basis": "splines",
            "penalty": "identity",
            "lambda1": 10.0,
            "max_steps": 10,
            "fit_intensity": False,
            "robust": False,
        },
        "pose": {"search": False},
        "template": {"rounds": 3, "denoising": "universal"},
    }

    align_on: NonNegativeInt | str | None = None
    """The channel that is matched, by name or by number from 0; the others are carried. Unset: the first, or
    the brightness of RGB."""
    pose: PoseLimits = PoseLimits()
    """Limits on the position, angle, size and handedness of a specimen."""
    matching: Matching = Matching()
    """How images are warped onto each other."""
    template: Template = Template()
    """How the template is refined."""
    simulate: Simulation | None = None
    """Replace the images by random warps of the first, whose truth is known."""

    @classmethod
    def among(cls, values: dict[str, Any]) -> Self:
        """From those of a job's settings that are these."""
        return cls.parse({key: value for key, value in values.items() if key in cls.model_fields})
