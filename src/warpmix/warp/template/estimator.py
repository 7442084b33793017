"""The template as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from warpmix.errors import InputError
from warpmix.parallel import serial_blas
from warpmix.settings.images import ImageSettings
from warpmix.warp.deformation.warps import Displacements, Warps
from warpmix.warp.matching.coarse_to_fine import levels_for, no_warps
from warpmix.warp.morphometry.modes import draw_samples
from warpmix.warp.stack import Stack, checked
from warpmix.warp.template.direct_mean import compute_direct_mean
from warpmix.warp.template.refinement import estimate_template, match_template


class TemplateEstimator(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """The sharp mean of images (image, y, x[, channel]), and the warps that align them.

    `matching` and `template` are dictionaries with the keys of the config's sections of those names.

    Attributes:
        template_: images[i](p + displacements_[i](p)) ≈ gains_[i] · template_(p) + offsets_[i].
        displacements_: (image, 2, y, x), in pixels; each is computed when it is asked for.
        warps_: the same warps, to apply to other images, label maps and points.
        distances_, outliers_: how badly each image fits, and whether it was left out for that.
        explained_variance_ratio_, scores_: the principal modes of the deformations.
        result_: all of this as a Dataset, like one group of `template.nc`.
    """

    def __init__(
        self, *, method: str = "default", matching: dict | None = None, template: dict | None = None
    ) -> None:
        self.method = method
        self.matching = matching
        self.template = template

    def fit(self, X: Any, y: Any = None) -> Self:
        self.settings_ = settings = ImageSettings.parse(
            {k: v for k, v in self.get_params().items() if v is not None}
        )
        start = compute_direct_mean(X, settings.matching)
        self.result_ = result = estimate_template(X, start, settings.matching, settings.template)
        self.template_ = result["template"].values
        self.warps_ = Warps.from_dataset(result)
        self.displacements_ = Displacements(self.warps_)
        self.gains_, self.offsets_ = result["gain"].values, result["offset"].values
        self.distances_, self.outliers_ = result["distance"].values, result["outlier"].values
        self.explained_variance_ratio_, self.scores_ = (
            result["explained_variance"].values,
            result["score"].values,
        )
        return self

    @serial_blas()
    def transform(self, X: Any) -> Any:
        """The images aligned with the template, in their own intensities."""
        check_is_fitted(self)
        images, matching = checked(X), self.settings_.matching
        if images.shape[1:] != self.template_.shape:
            raise InputError(
                f"the template is {self.template_.shape}, the images {images.shape[1:]}; resize them"
            )
        stack = Stack(images, matching.fit_intensity)
        levels = levels_for(stack.shape, matching, float(self.result_["caution"]))
        matches = match_template(stack.standard(self.template_), stack, no_warps(len(stack)), levels)
        aligned = Warps(self.warps_.basis, matches.coefficients).apply(stack.images)
        return images.copy(data=aligned) if isinstance(images, xr.DataArray) else aligned

    def sample(self, n_samples: int = 1, random_state: int = 0) -> np.ndarray:
        """New images: the template under random warps drawn from the principal modes."""
        check_is_fitted(self)
        return draw_samples(self.result_, n_samples, random_state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array, tags.input_tags.allow_nan = (
            False,
            True,
            True,
        )
        return tags
