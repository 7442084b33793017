"""The settings of the comparison of classifiers."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from warpmix.settings.base import Section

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
