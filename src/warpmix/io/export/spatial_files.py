"""MetaImage and NIfTI files that lie in physical space, as ITK, SimpleITK and ANTs read it."""

import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_GZIP = 16 + zlib.MAX_WBITS
_LPS_TO_RAS = np.diag([-1, -1, 1, 1])


def write_nifti(values: np.ndarray, to_world: np.ndarray, path: Path) -> None:
    """A volume (z, y, x[, channel]), whose indices `to_world` takes to ITK's positions, as `.nii.gz`."""
    import nibabel

    affine = _LPS_TO_RAS @ _x_first(to_world)
    image = nibabel.Nifti1Image(values.swapaxes(0, 2), affine, dtype=values.dtype)
    image.set_qform(affine, "aligned")
    image.header.set_xyzt_units("mm")
    # Run lengths alone pack floats as well as gzip's search does, in a third of the time.
    packer = zlib.compressobj(1, wbits=_GZIP, strategy=zlib.Z_RLE)
    path.write_bytes(packer.compress(image.to_bytes()) + packer.flush())


def write_metaimage(
    blocks: Iterable[np.ndarray], shape: tuple[int, ...], channels: int, to_world: np.ndarray, path: Path
) -> None:
    """An image of `shape`, from `blocks` of its rows. If `to_world` has an axis fewer, it is a stack."""
    affine = _x_first(to_world)
    ndim = len(affine) - 1
    steps = np.eye(len(shape))
    steps[:ndim, :ndim] = affine[:-1, :-1]
    spacing = np.linalg.norm(steps, axis=0)
    header = {
        "ObjectType": ["Image"],
        "NDims": [len(shape)],
        "DimSize": shape[::-1],
        "ElementSpacing": spacing,
        "Offset": np.pad(affine[:-1, -1], (0, len(shape) - ndim)),
        "TransformMatrix": (steps / spacing).T.ravel(),
        "BinaryData": [True],
        "BinaryDataByteOrderMSB": [False],
        "ElementNumberOfChannels": [channels],
        "ElementType": ["MET_FLOAT"],
        "ElementDataFile": ["LOCAL"],
    }
    with path.open("wb") as file:
        file.write(
            "".join(f"{key} = {' '.join(map(str, words))}\n" for key, words in header.items()).encode()
        )
        for block in blocks:
            file.write(np.ascontiguousarray(block, "<f4").data)


def _x_first(matrix: np.ndarray) -> np.ndarray:
    """A homogeneous matrix on ([z,] y, x) as one on (x, y[, z])."""
    order = [*range(len(matrix) - 2, -1, -1), len(matrix) - 1]
    return matrix[np.ix_(order, order)]
