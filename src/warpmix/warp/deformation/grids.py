"""The tables that take coefficients to nodes and nodes to pixels, and the kernels that use them."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401 (the kernels' BLAS: loaded here, so that `serial_blas` finds it)

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.basis import Basis


class Grid(NamedTuple):
    """A basis at one resolution. Fields on the nodes are measured in node spacings.

    Transposes (`_t`) are stored, so that every product has one signature.
    """

    rows: np.ndarray
    """The basis functions of y at the nodes: (ny, ky)."""
    rows_t: np.ndarray
    columns: np.ndarray
    """The basis functions of x at the nodes: (nx, kx)."""
    columns_t: np.ndarray
    rows_t_squared: np.ndarray
    columns_squared: np.ndarray
    unit: np.ndarray
    """Node spacings per unit of velocity, along each axis."""
    spacing: np.ndarray
    """Pixels per node spacing, along each axis."""
    row_nodes: np.ndarray
    """The position among the nodes of each row of pixels."""
    across: np.ndarray
    """The weights that interpolate a row of nodes to a row of pixels: (nx, width)."""
    across_t: np.ndarray


def single(values: np.ndarray) -> np.ndarray:
    """`values` as the kernels take them: float32, contiguous and writable."""
    values = np.ascontiguousarray(values, np.float32)
    return values if values.flags.writeable else values.copy()


@lru_cache(maxsize=64)
def grid_of(basis: Basis, depth: int = 0) -> Grid:
    """The tables of `basis` for its images halved `depth` times."""
    rows, columns = (basis.functions(axis, np.linspace(0, 1, basis.nodes[axis])) for axis in (0, 1))
    cells = np.array(basis.nodes) - 1
    spacing = basis.shape / cells / 2**depth
    row_nodes, column_nodes = (
        np.minimum((np.arange(-(-basis.shape[axis] // 2**depth)) + 0.5) / spacing[axis], cells[axis] - 1e-4)
        for axis in (0, 1)
    )
    across = np.maximum(1 - np.abs(np.arange(basis.nodes[1])[:, None] - column_nodes), 0)
    unit = basis.unit / basis.shape * cells
    functions = (rows, rows.T, columns, columns.T, rows.T**2, columns**2)
    return Grid(*map(single, (*functions, unit, spacing, row_nodes, across, across.T)))


@kernel
def times(fields: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`field @ right` for each field, as one product."""
    count, height, width = fields.shape
    product = np.empty((count, height, right.shape[1]), np.float32)
    np.dot(fields.reshape(count * height, width), right, product.reshape(count * height, right.shape[1]))
    return product


@kernel
def sandwich(left: np.ndarray, fields: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ field @ right` for each field."""
    half = times(fields, right)
    product = np.empty((len(fields), len(left), right.shape[1]), np.float32)
    for i in range(len(fields)):
        np.dot(left, half[i], product[i])
    return product


@kernel
def enlarge(fields: np.ndarray, grid: Grid) -> np.ndarray:
    """Fields on the nodes, interpolated bilinearly to the pixels."""
    wide = times(fields, grid.across)
    result = np.empty((len(fields), len(grid.row_nodes), wide.shape[2]), np.float32)
    for c in range(len(fields)):
        for y, position in enumerate(grid.row_nodes):
            node = int(position)
            share = position - np.float32(node)
            for x in range(wide.shape[2]):
                result[c, y, x] = wide[c, node, x] + share * (wide[c, node + 1, x] - wide[c, node, x])
    return result


@kernel
def to_positions(fields: np.ndarray, scale_y: np.float32, scale_x: np.float32) -> None:
    """Turn the displacement in the first two fields into p + scale · displacement(p), in place."""
    for y in range(fields.shape[1]):
        for x in range(fields.shape[2]):
            fields[0, y, x] = np.float32(y) + scale_y * fields[0, y, x]
            fields[1, y, x] = np.float32(np.int32(x)) + scale_x * fields[1, y, x]
