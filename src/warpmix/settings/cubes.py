"""Settings of the cube branch, a section for each stage."""

from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from warpmix.errors import InputError
from warpmix.settings.base import Method, Section
from warpmix.settings.preprocessing import Preprocessing

StructureName = Literal[
    "EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"
]
ProportionsName = Literal["constant", "quadtree", "logistic", "neighbours"]
ClassCount = Annotated[int, Field(ge=1, le=200)]
# The sweep goes this far beyond the range, to see what more classes would gain.
LOOK_AHEAD = 4


class ClassRange(Section):
    """The numbers of classes to choose from."""

    min: ClassCount = 1
    """The fewest classes."""
    max: ClassCount = 16
    """The most classes."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max}); swap them")
        return self


class Reduction(Section):
    """How spectra become a few features."""

    kind: Literal["shape", "mnf", "pca", "projection"] = "shape"
    """`shape` takes the spectra at unit length, and their brightness where it changes in steps. The others
    are linear: minimum noise fraction, principal components, or a seeded random projection."""
    n_components: PositiveInt | None = None
    """The number of features. By default, as many as stand above the noise, up to `max_components`."""
    max_components: PositiveInt = 10
    """The most features that are chosen from the data; a projection takes this many."""
    replace_outliers: bool = True
    """Give hot and dead pixels a neighbour's features, so that they take no class of their own."""


class Sweep(Section):
    """The models that are fitted for each number of classes."""

    structures: tuple[StructureName, ...] = Field(default=get_args(StructureName), min_length=1)
    """Covariance structures: volume, shape and basis are each equal (E), variable (V) or the identity (I)."""
    proportions: ProportionsName = "neighbours"
    """How the classes' proportions vary over the map."""
    penalties: tuple[NonNegativeFloat, ...] | None = Field(default=None, min_length=1)
    """Values of λ₀ for `quadtree` and `logistic` (by default 0.5, 1 and 2), or Potts strengths for
    `neighbours` (by default the strength is estimated, which is written 0)."""
    max_depth: NonNegativeInt | None = None
    """The most times that a tree may halve the map. By default, down to single pixels."""
    exhaustive: bool = False
    """Run every model to convergence, not only the contenders."""
    max_iter: PositiveInt = 100
    """The most EM steps of a full run."""
    tol: NonNegativeFloat = 1e-4
    """A run ends when a step changes the penalised log-likelihood by less than this, per pixel."""
    variance_floor: PositiveFloat = 1e-5
    """The least eigenvalue of a covariance, over the geometric mean of the features' variances."""

    @model_validator(mode="after")
    def _check_axes(self) -> Self:
        for name, values in (("structures", self.structures), ("penalties", self.penalties or ())):
            if len(set(values)) < len(values):
                raise ValueError(f"{name} lists a value twice; remove one")
        if self.penalties and self.proportions == "constant":
            raise ValueError("constant proportions have no penalty; remove `penalties`")
        return self

    def penalty_grid(self) -> tuple[float, ...]:
        has_tree = self.proportions in ("quadtree", "logistic")
        return self.penalties or ((0.5, 1.0, 2.0) if has_tree else (0.0,))


class Selection(Section):
    """How one model is chosen."""

    criterion: Literal["elbow", "slope", "jump", "bic", "icl", "fixed"] = "elbow"
    """`elbow` takes K where further splits stop being worth a class. The others penalise the likelihood, with
    constants from the slope heuristic, the dimension jump, BIC, ICL, or `constants`."""
    constants: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    """λ₀ and λ₁ of the `fixed` criterion: the cost of a proportion's, and of a Gaussian's, parameter."""

    @model_validator(mode="after")
    def _check_constants(self) -> Self:
        if (self.criterion == "fixed") != (self.constants is not None):
            raise ValueError("`criterion: fixed` and `constants` go together; give both or neither")
        return self


class CubeSettings(Method):
    """Everything that decides a segmentation."""

    PAPER: ClassVar[dict[str, Any]] = {
        "reduction": {"kind": "projection", "max_components": 10, "replace_outliers": False},
        "sweep": {"proportions": "quadtree"},
        "selection": {"criterion": "slope"},
    }

    n_classes: ClassCount | ClassRange = ClassRange()
    """The number of classes on the map, or a range `{min, max}` to choose it from."""
    new_classes: bool = False
    """With `annotations`, give classes of their own to materials that are unlike all the annotated ones,
    which are otherwise left unknown."""
    preprocessing: Preprocessing = Preprocessing()
    """What is done to the spectra first."""
    reduction: Reduction = Reduction()
    """How spectra become a few features."""
    sweep: Sweep = Sweep()
    """The models that are fitted, one Gaussian to a class. The default map needs none of them; change a key
    here or in `selection`, and the map is the best of these fits."""
    selection: Selection = Selection()
    """How one of them is chosen."""
    block_size: PositiveInt = 4
    """How many values of K one job of the sweep fits. It never changes a result."""

    @property
    def uses_sweep(self) -> bool:
        """Whether the map is one of the sweep's fits, as it is once `sweep` or `selection` is changed."""
        return self.sweep.model_dump() != Sweep().model_dump() or self.selection.criterion != "elbow"

    def check_annotations(self, are_given: bool) -> None:
        """Refuse the keys that would be ignored."""
        if are_given and self.uses_sweep:
            raise InputError("annotations guide the default method; remove `method`, `sweep` and `selection`")
        if are_given and self.n_classes != ClassRange():
            raise InputError(
                "annotations set the classes; remove n_classes, or set new_classes: true in its place"
            )
        if self.new_classes and not are_given:
            raise InputError("new_classes adds to the classes of `annotations`; give those, or remove it")

    def blocks(self) -> list[range]:
        """The fixed blocks of K (1-4, 5-8, ...) that hold every K of the sweep, if the map needs it."""
        firsts = swept_counts(self.n_classes)[:: self.block_size] if self.uses_sweep else []
        return [range(k, k + self.block_size) for k in firsts]


def seed_from(random_state: Any) -> Any:
    """A seed from scikit-learn's `random_state`: None and a RandomState are drawn from."""
    if random_state is None or hasattr(random_state, "randint"):
        from numpy import random

        return int((random_state or random).randint(2**31 - 1))
    return random_state


def class_counts(n_classes: int | ClassRange) -> range:
    """The numbers of classes that `n_classes` allows."""
    if isinstance(n_classes, ClassRange):
        return range(n_classes.min, n_classes.max + 1)
    return range(n_classes, n_classes + 1)


def swept_counts(n_classes: int | ClassRange) -> range:
    """The numbers of classes that are fitted: every rule is calibrated on smaller and larger models."""
    return range(1, class_counts(n_classes)[-1] + LOOK_AHEAD + 1)
