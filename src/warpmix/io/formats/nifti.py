"""Two-dimensional NIfTI."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from warpmix.errors import InputError
from warpmix.io.formats.file_array import Axis, Stored


def read_nifti(path: Path) -> list[Stored]:
    """The file's first axis runs along a row, as ITK reads it."""
    image: Any = nibabel.load(path, mmap=False)
    axes = [axis for axis, length in enumerate(image.shape) if length > 1]
    if len(axes) != 2:
        raise InputError(
            f"it is a volume of shape {image.shape}, and warpmix aligns 2-D images; save one slice"
        )
    across, down = axes
    units = image.header.get_xyzt_units()[0]
    y, x = (np.arange(image.shape[axis]) * float(image.header.get_zooms()[axis]) for axis in (down, across))
    is_scaled = (image.dataobj.slope, image.dataobj.inter) != (1, 0)
    dtype = np.float32 if is_scaled else image.get_data_dtype()

    def load() -> np.ndarray:
        return np.asarray(image.dataobj).squeeze().T

    return [Stored.whole("", (len(y), len(x)), dtype, load, axes=[Axis("y", y, units), Axis("x", x, units)])]
