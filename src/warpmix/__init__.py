"""Sharp mean images by diffeomorphic warping, and maps of materials from hyperspectral cubes."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use: every job of the workflow pays for what it imports.
_HOMES = {
    "InputError": "errors",
    "read_cube": "io.read.cubes",
    "read_images": "io.read.images",
    "register": "warp.matching.registration",
    "Warps": "warp.deformation.warps",
    "TemplateEstimator": "api.images",
    "compare_groups": "api.measurements",
    "measure": "api.measurements",
    "register_to_atlas": "api.measurements",
    "WarpKMeans": "warp.learning.estimators",
    "WarpClassifier": "warp.learning.estimators",
    "SpatialMixture": "mixture.estimator",
    "segment": "api.cubes",
    "apply_model": "api.cubes",
    "read_spectra": "io.read.spectra",
    "segment_samples": "api.study",
    "compare_samples": "api.study",
    "unmix": "api.study",
    "identify": "api.study",
    "find_particles": "api.study",
    "band_images": "api.study",
    "show": "plots.summary",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'warpmix' has no attribute {name!r}")
    return getattr(import_module(f"warpmix.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
