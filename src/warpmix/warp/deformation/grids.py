"""The tables that take coefficients to nodes and nodes to pixels, and the kernels that use them.

Kernels hold fields flat, as (component, point), and take shapes as tuples. numba compiles a kernel for
each length of tuple, so the dimension is a constant in it.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.basis import Basis, halvings

Shape = tuple[int, ...]
Tables = tuple[np.ndarray, ...]
"""A matrix (to, from) for each axis. The last is stored transposed, as `transform` multiplies by it."""

ZERO = np.float32(0)
HALF = np.float32(0.5)
ONE = np.float32(1)
BLOCK = 512
"""Points that a kernel handles at a time, so that its scratch stays in the first-level cache."""


def single(values: ArrayLike) -> np.ndarray:
    """`values` as the kernels take them: float32, contiguous and writable."""
    values = np.ascontiguousarray(values, np.float32)
    return values if values.flags.writeable else values.copy()


def flat(fields: ArrayLike) -> np.ndarray:
    """Fields (component, *shape) as the kernels take them."""
    fields = single(fields)
    return fields.reshape(len(fields), -1)


def tables(matrices: Iterable[np.ndarray]) -> Tables:
    *others, last = matrices
    return tuple(map(single, (*others, last.T)))


class Lattice(NamedTuple):
    """Evenly spaced nodes that span an image, and the linear interpolation from them to its pixels."""

    pixels: Shape
    nodes: Shape
    spacing: np.ndarray
    """Pixels per node spacing, along each axis."""
    places: tuple[np.ndarray, ...]
    """For each axis but the last, the position of each pixel among the nodes."""
    across: np.ndarray
    """The weights that interpolate a row of nodes to a row of pixels: (node, pixel)."""
    across_t: np.ndarray

    @classmethod
    def spanning(cls, extent: np.ndarray, nodes: Shape) -> Self:
        """For an image that is `extent` pixels long; its last pixels may be partial."""
        pixels = tuple(int(side) for side in np.ceil(extent))
        spacing = extent / (np.array(nodes) - 1)
        *places, columns = (
            np.minimum((np.arange(side) + 0.5) / step, count - 1 - 1e-4)
            for side, step, count in zip(pixels, spacing, nodes, strict=True)
        )
        across = np.maximum(1 - np.abs(np.arange(nodes[-1])[:, None] - columns), 0)
        return cls(
            pixels, nodes, single(spacing), tuple(map(single, places)), single(across), single(across.T)
        )


class Grid(NamedTuple):
    """A basis at one resolution. Fields on the nodes are measured in node spacings."""

    lattice: Lattice
    to_nodes: Tables
    """The basis functions at the nodes."""
    from_nodes: Tables
    """Their transposes."""
    from_nodes_squared: Tables
    unit: np.ndarray
    """Node spacings per unit of velocity, along each axis."""


@lru_cache(maxsize=64)
def grid_of(basis: Basis, depth: int = 0) -> Grid:
    """The tables of `basis` for its images at `depth` in their pyramid."""
    functions = [basis.functions(axis, np.linspace(0, 1, count)) for axis, count in enumerate(basis.nodes)]
    extent = np.divide(basis.shape, np.exp2(halvings(basis.shape, basis.spacing, depth)))
    return Grid(
        Lattice.spanning(extent, basis.nodes),
        tables(functions),
        tables(values.T for values in functions),
        tables(values.T**2 for values in functions),
        single(basis.unit / basis.shape * (np.array(basis.nodes) - 1)),
    )


@kernel(inline="always")
def or_zero(value: np.float32) -> np.float32:
    return ZERO if np.isnan(value) else value


@kernel(inline="always")
def pair(first: int, second: int) -> int:
    """Where a symmetric matrix keeps an entry: 00, 01, 11, 02, 12, 22, and so on."""
    return max(first, second) * (max(first, second) + 1) // 2 + min(first, second)


@kernel
def along_rows(fields: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Each row of each field times `matrix`, as one product."""
    rows = fields.size // len(matrix)
    product = np.empty((rows, matrix.shape[1]), np.float32)
    np.dot(fields.reshape(rows, len(matrix)), matrix, product)
    return product.reshape(len(fields), product.size // len(fields))


@kernel
def transform(fields: np.ndarray, matrices: Tables) -> np.ndarray:
    """Each field, multiplied along each axis by that axis's matrix."""
    result = along_rows(fields, matrices[-1])
    inner = matrices[-1].shape[1]
    for axis in range(len(matrices) - 2, -1, -1):
        matrix = matrices[axis]
        outer = result.size // (matrix.shape[1] * inner)
        slabs = result.reshape(outer, matrix.shape[1], inner)
        product = np.empty((outer, len(matrix), inner), np.float32)
        for i in range(outer):
            np.dot(matrix, slabs[i], product[i])
        result = product.reshape(len(fields), product.size // len(fields))
        inner *= len(matrix)
    return result


@kernel
def enlarge(fields: np.ndarray, lattice: Lattice) -> np.ndarray:
    """Fields on the nodes, interpolated linearly to the pixels."""
    result = along_rows(fields, lattice.across)
    inner = lattice.pixels[-1]
    for axis in range(len(lattice.places) - 1, -1, -1):
        places = lattice.places[axis]
        outer = result.size // (lattice.nodes[axis] * inner)
        coarse = result.reshape(outer, lattice.nodes[axis], inner)
        fine = np.empty((outer, len(places), inner), np.float32)
        for n in range(outer):
            for j in range(len(places)):
                node = int(places[j])
                share = places[j] - np.float32(node)
                for i in range(inner):
                    fine[n, j, i] = coarse[n, node, i] + share * (coarse[n, node + 1, i] - coarse[n, node, i])
        result = fine.reshape(len(fields), fine.size // len(fields))
        inner *= len(places)
    return result


@kernel(inline="always")
def _share_out(fine: np.ndarray, start: int, place: np.float32, coarse: np.ndarray, first: int) -> None:
    """Add a slab of `fine`, from `start` on, to the two slabs of `coarse[first:]` around `place`."""
    node = int(place)
    share = place - np.float32(node)
    for i in range(coarse.shape[1]):
        value = fine[np.uint64(start) + np.uint64(i)]
        coarse[first + node, i] += (ONE - share) * value
        coarse[first + node + 1, i] += share * value


@kernel
def local_products(fields: np.ndarray, last: np.ndarray, weights: np.ndarray, lattice: Lattice) -> np.ndarray:
    """Σ weights · uᵢ uⱼ around each node, for each `pair` of u = (*fields, last). NaN counts for nothing.

    The sum is the transpose of `enlarge`. The products are never held at the size of the image.
    """
    count = pair(len(fields), len(fields)) + 1
    inner = len(last) // lattice.pixels[0]
    sums = np.zeros((count * lattice.nodes[0], inner), np.float32)
    slabs = max(1, BLOCK // inner)
    terms = np.empty(slabs * inner, np.float32)
    places = lattice.places[0]
    for top in range(0, len(places), slabs):
        weight = weights[top * inner : (top + slabs) * inner]
        for b in range(len(fields) + 1):
            second = fields[b, top * inner :] if b < len(fields) else last[top * inner :]
            for a in range(b + 1):
                first = fields[a, top * inner :] if a < b else second
                for i in range(len(weight)):
                    terms[i] = or_zero(weight[i] * first[i] * second[i])
                for j in range(len(weight) // inner):
                    _share_out(terms, j * inner, places[top + j], sums, pair(a, b) * lattice.nodes[0])
    for axis in range(1, len(lattice.places)):
        places = lattice.places[axis]
        inner //= len(places)
        fine = sums.ravel()
        outer = len(sums)
        sums = np.zeros((outer * lattice.nodes[axis], inner), np.float32)
        for n in range(outer):
            for j in range(len(places)):
                _share_out(fine, (n * len(places) + j) * inner, places[j], sums, n * lattice.nodes[axis])
    return along_rows(sums.reshape(count, sums.size // count), lattice.across_t)


@kernel
def to_positions(fields: np.ndarray, shape: Shape, scale: np.ndarray) -> None:
    """Turn the displacement in the first fields into p + scale · displacement(p), in place."""
    inner = fields.shape[1]
    for axis in range(len(shape) - 1):
        inner //= shape[axis]
        slabs = fields[axis].reshape(fields.shape[1] // inner, inner)
        factor = scale[axis]
        for n in range(len(slabs)):
            index = np.float32(n % shape[axis])
            for i in range(inner):
                slabs[n, i] = index + factor * slabs[n, i]
    rows = fields[len(shape) - 1].reshape(fields.shape[1] // inner, inner)
    factor = scale[len(shape) - 1]
    for n in range(len(rows)):
        for i in range(inner):
            rows[n, i] = np.float32(np.int32(i)) + factor * rows[n, i]
