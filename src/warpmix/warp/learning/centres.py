"""The warping distance of section 6.5, from grey thumbnails (image, [z,] y, x) to templates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr

from warpmix.geometry import SPATIAL_DIMS
from warpmix.parallel import map_threads
from warpmix.settings.images import ImageSettings, Matching
from warpmix.warp.matching.coarse_to_fine import match_pairs
from warpmix.warp.stack import standardised
from warpmix.warp.template.refinement import build_template

PAIRS_AT_ONCE = 2**15


@dataclass(frozen=True)
class Centres:
    """Templates, and all that the distance to them depends on."""

    matching: Matching
    intensity_range: tuple[float, float]
    templates: np.ndarray

    @classmethod
    def for_images(cls, images: np.ndarray, matching: Matching) -> Self:
        """With the plain mean as the only centre.

        Distances can be compared only under one criterion, so there are no robust weights, and a λ₁ that is
        unset becomes the median of those that the images choose against their mean.
        """
        span = float(np.nanmin(images)), float(np.nanmax(images))
        mean = np.ma.masked_invalid(images).mean(axis=0).filled(np.nan)[None]
        centres = cls(matching.model_copy(update={"robust": False}), span, mean)
        if matching.lambda1 is not None:
            return centres
        pairs = np.arange(len(images))[:, None] * np.array([1, 0])
        chosen = match_pairs(centres._standard(images), centres._standard(mean), pairs, matching).lambda1
        fixed = {"lambda1": float(np.median(chosen)), "stiffness": 1.0}
        return replace(centres, matching=centres.matching.model_copy(update=fixed))

    def of_groups(self, images: np.ndarray, groups: np.ndarray, settings: ImageSettings) -> Self:
        """The same distance, to the template of each group; `groups` numbers them from 0."""

        def template(group: int) -> np.ndarray:
            members = xr.DataArray(images[groups == group], dims=("image", *SPATIAL_DIMS[1 - images.ndim :]))
            return build_template(members, settings.matching, settings.template).mean

        return replace(self, templates=np.stack(map_threads(template, range(groups.max() + 1))))

    def distances(self, images: np.ndarray) -> np.ndarray:
        """(image, centre): the least value of |image∘Φ − centre|² + λ₁ pen(Φ).

        With a fitted gain the residual has the fixed image's contrast, so the centre is warped instead.
        """
        templates = self._standard(self.templates)
        step = max(1, PAIRS_AT_ONCE // len(templates))
        parts = []
        for start in range(0, len(images), step):
            some = self._standard(images[start : start + step])
            pairs = np.indices((len(some), len(templates))).reshape(2, -1).T
            if self.matching.fit_intensity:
                parts.append(match_pairs(some, templates, pairs, self.matching).criterion)
            else:
                parts.append(match_pairs(templates, some, pairs[:, ::-1], self.matching).criterion)
        return np.concatenate(parts).reshape(len(images), -1)

    def _standard(self, images: np.ndarray) -> np.ndarray:
        """Each with unit variance; or on the scale where the first images span [0, 1], as in the paper."""
        return standardised(images, None if self.matching.fit_intensity else self.intensity_range).images
