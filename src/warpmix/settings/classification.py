"""The settings of the comparison of classifiers, and the classifiers' presets."""

from typing import Literal, NamedTuple, Self

from pydantic import Field, PositiveInt, model_validator

from warpmix.settings.base import Section
from warpmix.settings.images import ImageSettings, Matching

Rule = Literal["naive", "svm", "warping", "warping_clustered", "warpmix"]


class Classification(Section):
    """Which classifiers are compared on labelled images, and on which splits."""

    methods: tuple[Rule, ...] | None = Field(default=None, min_length=1)
    """`naive` (nearest mean), `svm`, the published `warping` and `warping_clustered`, and `warpmix` (the
    default classifier). Unset: all five, but without the published two where they would be slow."""
    n_splits: PositiveInt = 3
    """The folds of a stratified cross-validation; with `train_per_class`, the number of random splits."""
    train_per_class: PositiveInt | None = None
    """Train on this many random images of each class, in place of cross-validation."""
    test_per_class: PositiveInt | None = None
    """Test at most this many images of each class in a split. Unset: all that are held out."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.n_splits == 1 and self.train_per_class is None:
            raise ValueError("cross-validation needs n_splits of 2 or more; raise it, or set train_per_class")
        if self.methods and len(set(self.methods)) < len(self.methods):
            raise ValueError("a method is listed twice in methods; list each once")
        return self


def table_1(rounds: int) -> ImageSettings:
    """The paper's settings for digits, with an optimiser that stops early: Table 1 takes 90,000 matches."""
    matching = {"max_steps": 6, "tolerance": 0.05, "recentre": False}
    template = {"rounds": rounds, "denoising": "none"}
    return ImageSettings.parse({"method": "paper", "matching": matching, "template": template})


class SupportVectorGrid(NamedTuple):
    """What the SVM's cross-validation tries. The first of equally good settings wins."""

    margins: tuple[float, ...] = (10.0, 100.0, 1.0)
    """C."""
    sharpness: tuple[float, ...] = (2.0, 1.0, 0.25, 4.0)
    """γ, times the mean squared distance between images."""
    n_folds: int = 5
    tuning_images: int = 500
    training_images: int = 2000
    """The most that are used: the kernel matrix grows with their square."""


SVM = SupportVectorGrid()


class Recipe(NamedTuple):
    """The default classifier's parts. The benchmark leaves each out in turn, to measure its worth."""

    views: tuple[str, ...] = ("as_given", "deskewed")
    descriptors: tuple[str, ...] = ("shape", "texture", "statistics", "intensity")
    matching: Matching = Matching(detail=8, stiffness=0.5, robust=False)
    """Coarse and soft, to bend one writer's digit into another's."""
    copies: int = 11
    """The most warped copies of a training image."""
    n_pairs: int = 128
    """Of classmates, whose warps make the copies."""
    close_call: float = 3.0
    """Matching settles a lead of less than this, in log odds."""
    n_exemplars: int = 3
    """Of each class in a close call."""
    match_weight: float = 0.5
    """The weight of that matching, as a share of the weight that the experts on shape earned."""
    false_rejections: float = 0.0005
    """The share of the classes' own images taken to be like no class, if their distances were normal."""


RECIPE = Recipe()
