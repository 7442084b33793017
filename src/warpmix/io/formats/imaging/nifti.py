"""NIfTI and Analyze: pictures, volumes, and series of volumes."""

import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.affines import voxel_sizes
from numpy.lib.recfunctions import structured_to_unstructured

from warpmix.geometry import ALPHA, RGB
from warpmix.io import guards
from warpmix.io.formats.file_array import Stored
from warpmix.io.formats.imaging.orientation import upright

_MILLIMETRES = {1: 1e3, 3: 1e-3}  # NIFTI_UNITS_METER and _MICRON, in the three low bits of `xyzt_units`.
_SCANNER = 1  # NIFTI_XFORM_SCANNER_ANAT


def read_nifti(path: Path) -> list[Stored]:
    """The fourth axis counts volumes, and the fifth channels."""
    image: Any = nibabel.load(path, mmap=False)
    lengths: list[int] = [*image.shape, 1, 1, 1]
    width, height, depth, count, *others = lengths
    if count > 1:  # Or each volume would unpack all that come before it.
        image = nibabel.load(path, mmap=False, keep_file_open=True)
    dtype = image.get_data_dtype()
    channels = (*RGB, ALPHA)[: len(dtype.names)] if dtype.names else None
    shape = (count, depth, height, width, len(channels) if channels else math.prod(others))

    def load(part: slice) -> np.ndarray:
        guards.VALUES_AT_ONCE.check((part.stop - part.start) * math.prod(shape[1:]))
        values = np.asarray(image.dataobj[:, :, :, part] if count > 1 else image.dataobj)
        values = structured_to_unstructured(values) if channels else values
        return values.reshape(width, height, depth, -1, shape[-1]).transpose(3, 2, 1, 0, 4)

    is_scaled = (image.dataobj.slope, image.dataobj.inter) != (1, 0)
    dtype = "u1" if channels else "f4" if is_scaled else dtype
    return [upright(shape, dtype, load, _to_world(image), channels)]


def _to_world(image: Any) -> np.ndarray:
    """As ITK chooses between the header's two matrices; in millimetres, on (k, j, i) and (z, y, x)."""
    header = image.header
    if "sform_code" not in header or not (header["sform_code"] or header["qform_code"]):
        affine = np.diag([*(step or 1.0 for step in header["pixdim"][1:4]), 1.0])
    else:
        sform = header.get_sform()
        uses_sform = not header["qform_code"] or (header["sform_code"] == _SCANNER and _is_square(sform))
        ras = sform if uses_sform else header.get_qform()
        affine = np.diag([-1, -1, 1, 1]) @ ras
    if "xyzt_units" in header:
        affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1)
    return affine[np.ix_([2, 1, 0, 3], [2, 1, 0, 3])]


def _is_square(affine: np.ndarray) -> bool:
    """Whether the axes meet at right angles: only then is a voxel's volume the product of its sides."""
    return math.isclose(voxel_sizes(affine).prod(), abs(np.linalg.det(affine)), rel_tol=1e-6)
