"""Eight floats in a vector register, for kernels that keep a tile of running sums in registers.

numba vectorises plain loops but does not tile them, and BLAS spends most of a thin product on
copying. LLVM maps these operations to whatever vector instructions the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

from warpmix._jit.kernel import kernel

intrinsic: Any = extending.intrinsic  # Its callers leave out the first argument.
LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
Lanes = Any
Triple = tuple[Lanes, Lanes, Lanes]


class _LanesType(types.Type):
    pass


register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_lanes = _LanesType("lanes")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, arguments[0])
    item = cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3])
    return builder.bitcast(item, _VECTOR.as_pointer())


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES] of a C-contiguous float32 matrix."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return _lanes(matrix, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.void(matrix, types.intp, types.intp, _lanes), generate


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """`value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), generate


@intrinsic
def multiply_add(typing: Any, total: Any, first: Any, second: Any) -> Any:
    """total + first * second."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[1], arguments[2], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return _lanes(_lanes, _lanes, _lanes), generate


@kernel(forceinline=True, no_cpython_wrapper=True)
def load_three(matrix: Any, row: int, column: int) -> Triple:
    return load(matrix, row, column), load(matrix, row, column + LANES), load(matrix, row, column + 2 * LANES)


@kernel(forceinline=True, no_cpython_wrapper=True)
def store_three(matrix: Any, row: int, column: int, values: Triple) -> None:
    store(matrix, row, column, values[0])
    store(matrix, row, column + LANES, values[1])
    store(matrix, row, column + 2 * LANES, values[2])


@kernel(forceinline=True, no_cpython_wrapper=True)
def add_three(totals: Triple, factor: Lanes, terms: Triple) -> Triple:
    """totals + factor * terms."""
    return (
        multiply_add(totals[0], factor, terms[0]),
        multiply_add(totals[1], factor, terms[1]),
        multiply_add(totals[2], factor, terms[2]),
    )
