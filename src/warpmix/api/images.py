"""The estimator of templates as users get it: it reads files too."""

from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from warpmix.io.read.images import read_images
from warpmix.warp.template import estimator


class TemplateEstimator(estimator.TemplateEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    __doc__ = estimator.TemplateEstimator.__doc__

    def _images(self, X: Any) -> np.ndarray | xr.DataArray:
        return super()._images(read_images(str(X)) if isinstance(X, str | PathLike) else X)
