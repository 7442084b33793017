"""The template as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from warpmix.settings.images import ImageSettings
from warpmix.warp.deformation.warps import Displacements, Warps, align_images
from warpmix.warp.layout import checked, dims_of
from warpmix.warp.morphometry.modes import draw_samples
from warpmix.warp.template.atlas import match_to_template
from warpmix.warp.template.direct_mean import compute_direct_mean
from warpmix.warp.template.refinement import estimate_template


class TemplateEstimator(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """The sharp mean of images or volumes of one thing, and the warps that align them.

    Its output is images and not a table, so it has no `set_output`.

    Parameters
    ----------
    method
        "default", or "paper" for the model of Bigot, Gadat and Loubes.
    align_on
        The channel that is matched, by number or name; the others are carried. Unset: the first, or the
        brightness of RGB.
    pose, matching, template
        Dictionaries with the keys of the config's sections of those names, such as {"mirror": False},
        {"transform": "affine"} and {"n_modes": 4}.
    fill
        What `transform` gives where an image does not reach. None continues its edge.

    Attributes
    ----------
    template_
        For each image, image(p + displacement(p)) ≈ gain · template(p) + offset.
    displacements_
        (image, d, [z,] y, x), in pixels, pose included; each is computed when it is asked for.
    warps_
        The same warps, to apply to other images, label maps and points.
    gains_, offsets_
        Each image's contrast and brightness, relative to the template.
    distances_, outliers_
        How badly each image fits, and whether it did not align and was left out.
    explained_variance_ratio_, scores_
        The principal modes of shape.
    result_
        All of this as a Dataset, like one group of `template.nc`. Its attribute `notes` says what failed.

    Examples
    --------
    >>> y, x = np.indices((48, 48)) - 23.5
    >>> discs = [np.hypot(y - dy, x) < 10 for dy in (-3, 0, 3)]
    >>> fit = TemplateEstimator().fit(discs)
    >>> fit.displacements_[:, 0, 24, 24].round() + 0
    array([-3.,  0.,  3.], dtype=float32)
    """

    def __init__(
        self,
        *,
        method: str = "default",
        align_on: int | str | None = None,
        pose: dict | None = None,
        matching: dict | None = None,
        template: dict | None = None,
        fill: float | None = np.nan,
    ) -> None:
        self.method = method
        self.align_on = align_on
        self.pose = pose
        self.matching = matching
        self.template = template
        self.fill = fill

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the template.

        Parameters
        ----------
        X
            A folder or a file, as `read_images` takes it; an array (image, y, x[, channel]); or a DataArray
            (image, [z,] y, x[, channel]), whose coordinates give the spacing. NaN marks missing pixels.
        y
            Ignored.

        Returns
        -------
        TemplateEstimator
            Itself.
        """
        given = {
            key: value for key, value in self.get_params().items() if value is not None and key != "fill"
        }
        self.settings_ = ImageSettings.parse(given)
        images = self._images(X)
        self.result_ = estimate_template(images, compute_direct_mean(images, self.settings_), self.settings_)
        self.template_ = self.result_["template"].values
        self.warps_ = Warps.from_dataset(self.result_)
        self.displacements_ = Displacements(self.warps_)
        self.gains_ = self.result_["gain"].values
        self.offsets_ = self.result_["offset"].values
        self.distances_ = self.result_["distance"].values
        self.outliers_ = self.result_["outlier"].values
        self.explained_variance_ratio_ = self.result_["explained_variance"].values
        self.scores_ = self.result_["score"].values
        return self

    def match(self, X: Any) -> xr.Dataset:
        """Match new images onto the template.

        Parameters
        ----------
        X
            As for `fit`. Their size and spacing may differ from the template's.

        Returns
        -------
        xarray.Dataset
            Like `result_`, for these images. `Warps.from_dataset` gives their warps.
        """
        check_is_fitted(self)
        return match_to_template(self._images(X), self.result_["template"], self.settings_)

    def transform(self, X: Any) -> Any:
        """Align images with the template.

        Parameters
        ----------
        X
            As for `match`.

        Returns
        -------
        ndarray or DataArray
            The images on the template's grid, in their own intensities; a DataArray unless `X` is an array.
        """
        images = self._images(X)
        result = self.match(images)
        if isinstance(images, xr.DataArray) and images.dims == dims_of(images):
            return align_images(images, result, self.fill).load()
        return Warps.from_dataset(result).apply(np.asarray(images), fill=self.fill)

    def sample(self, n_samples: int = 1, random_state: int | np.random.RandomState | None = 0) -> np.ndarray:
        """Draw new images: the template under random warps from the principal modes.

        Parameters
        ----------
        n_samples
            How many.
        random_state
            A seed, a `RandomState`, or None for NumPy's global one.

        Returns
        -------
        ndarray
            (n_samples, *template_.shape).
        """
        check_is_fitted(self)
        is_seed = isinstance(random_state, int | np.integer)
        seed: Any = random_state if is_seed else check_random_state(random_state).randint(2**31)
        return draw_samples(self.result_, n_samples, int(seed))

    def _images(self, X: Any) -> np.ndarray | xr.DataArray:
        return checked(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
