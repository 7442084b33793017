"""MetaImage and NIfTI files that lie in physical space, as ITK, SimpleITK and ANTs read it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from warpmix.lazy import row_blocks

_LPS_TO_RAS = np.diag([-1, -1, 1, 1])


def write_nifti(values: np.ndarray, to_world: np.ndarray, path: Path) -> None:
    """A volume (z, y, x[, channel]), whose indices `to_world` takes to ITK's positions (z, y, x)."""
    import nibabel

    affine = _LPS_TO_RAS @ _x_first(to_world)
    image = nibabel.Nifti1Image(values.swapaxes(0, 2), affine, dtype=values.dtype)
    image.set_qform(affine, "aligned")
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)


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


def physical_field(
    displacement: np.ndarray, grid_to_world: np.ndarray, source_to_world: np.ndarray
) -> Iterator[np.ndarray]:
    """A displacement (axis, *grid) in pixels as ITK's vectors (x, y[, z]), in blocks of rows.

    Pixel p of the grid looks at p + d(p) of its source: the vector is the difference of their positions.
    """
    ndim, *shape = displacement.shape
    along = source_to_world[:-1, :-1][::-1].astype(np.float32)
    gap = (source_to_world - grid_to_world)[:-1][::-1].astype(np.float32)
    for rows in row_blocks((*shape, ndim)):
        vectors = np.tensordot(displacement[:, rows], along, (0, 1)) + gap[:, -1]
        for axis, index in enumerate(np.ix_(range(shape[0])[rows], *map(range, shape[1:]))):
            if gap[:, axis].any():
                vectors += index[..., None].astype(np.float32) * gap[:, axis]
        yield vectors


def _x_first(matrix: np.ndarray) -> np.ndarray:
    """A homogeneous matrix on ([z,] y, x) as one on (x, y[, z])."""
    order = [*range(len(matrix) - 2, -1, -1), len(matrix) - 1]
    return matrix[np.ix_(order, order)]
