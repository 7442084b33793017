"""Pictures as TIFF and PNG, and volumes as NIfTI."""

import re
from pathlib import Path

import numpy as np
import tifffile
import xarray as xr
from PIL import Image

from warpmix.geometry import spatial_dims
from warpmix.io.export.files import safe_stems, tiff_options
from warpmix.io.export.spatial_files import write_nifti
from warpmix.warp.morphometry.frames import template_frame


def image_stems(result: xr.Dataset) -> list[str]:
    """The name under which each image is exported."""
    files = result["file" if "file" in result.coords else "image"].values
    return safe_stems(re.sub(r"\.[A-Za-z]\w*(\.gz)?(?=$|\[)", "", str(file)) for file in files)


class MapWriter:
    """Writes values on the grid of the template of `result`: a TIFF in 2-D, and NIfTI in 3-D."""

    def __init__(self, result: xr.Dataset, is_rgb: bool = False) -> None:
        self.ndim = len(spatial_dims(result))
        geometry = template_frame(result).geometry
        self.to_world = geometry.to_world @ geometry.to_original
        self.is_rgb = is_rgb
        self.resolution = tiff_options(result)

    def tiff_options(self, has_channels: bool) -> dict:
        layout = {"planarconfig": "contig"} if has_channels else {}
        return {
            "photometric": "rgb" if has_channels and self.is_rgb else "minisblack",
            **layout,
            **self.resolution,
        }

    def write(self, values: np.ndarray, stem: Path) -> None:
        stem.parent.mkdir(parents=True, exist_ok=True)
        values = values[..., 0] if values.shape[self.ndim :] == (1,) else values
        if self.ndim == 3:
            write_nifti(values, self.to_world, stem.with_suffix(".nii.gz"))
        else:
            tifffile.imwrite(stem.with_suffix(".tif"), values, **self.tiff_options(values.ndim == 3))


class Preview:
    """Writes 8-bit PNG, with one window for all pictures. What is missing is transparent."""

    def __init__(self, templates: np.ndarray, source_dtype: str) -> None:
        known = templates[np.isfinite(templates)]
        self.low = 0.0
        self.range = 255.0
        if known.size and not (source_dtype == "uint8" and known.max() > 1):
            self.low = float(known.min())
            self.range = float(np.ptp(known)) or 1.0

    def write(self, picture: np.ndarray, stem: Path) -> None:
        """`picture` is grey or RGB."""
        shown = np.rint(np.nan_to_num(255 * ((picture - self.low) / self.range)).clip(0, 255)).astype("u1")
        if (missing := np.isnan(np.atleast_3d(picture)).any(axis=2)).any():
            shown = np.dstack([shown, np.uint8(255) * ~missing])
        Image.fromarray(shown).save(stem.with_suffix(".png"), compress_level=1)
