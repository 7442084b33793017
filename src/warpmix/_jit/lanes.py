"""A vector register of floats, for kernels that keep a tile of running sums in registers.

numba vectorises plain loops but does not tile them, and BLAS spends most of a thin product on copying.
Each operation is a plain function on NumPy arrays, which is what runs under NUMBA_DISABLE_JIT=1, and has a
compiled form, which LLVM maps to the processor's vector instructions.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.extending import models, overload, register_model

from warpmix._jit.kernel import kernel

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
Lanes = Any
Triple = tuple[Lanes, Lanes, Lanes]


def load(matrix: np.ndarray, row: int, column: int) -> Lanes:
    """Of a C-contiguous float32 matrix."""
    return matrix[row, column : column + LANES].copy()


def store(matrix: np.ndarray, row: int, column: int, value: Lanes) -> None:
    matrix[row, column : column + LANES] = value


def spread(value: float) -> Lanes:
    """`value` in every lane."""
    return np.full(LANES, value, np.float32)


def multiply_add(total: Lanes, first: Lanes, second: Lanes) -> Lanes:
    return total + first * second


@kernel(no_cpython_wrapper=True)
def aligned_zeros(n_rows: int, n_columns: int) -> np.ndarray:
    """A float32 matrix that starts on a vector's boundary: a load across two cache lines costs double."""
    room = np.zeros(n_rows * n_columns + LANES, np.float32)
    first = -(np.intp(room.ctypes.data) // 4) % LANES
    return room[first : first + n_rows * n_columns].reshape(n_rows, n_columns)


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


# The compiled forms. numba wants each to have the very parameters of its plain function.

intrinsic: Any = extending.intrinsic  # Its callers leave out the first argument.
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INLINED: dict[str, Any] = {"jit_options": {"forceinline": True}, "strict": False}


class _LanesType(types.Type):
    pass


register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_lanes = _LanesType("lanes")


@kernel(forceinline=True, no_cpython_wrapper=True)
def _address(matrix: np.ndarray, row: int, column: int) -> np.intp:
    return np.intp(matrix.ctypes.data) + matrix.strides[0] * row + 4 * column


@intrinsic
def _load(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], _VECTOR.as_pointer()), align=4, typ=_VECTOR)

    return _lanes(types.intp), generate


@intrinsic
def _store(typing: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[1], builder.inttoptr(arguments[0], _VECTOR.as_pointer()), align=4)

    return types.void(types.intp, _lanes), generate


@intrinsic
def _spread(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), generate


@intrinsic
def _multiply_add(typing: Any, total: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[1], arguments[2], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return _lanes(_lanes, _lanes, _lanes), generate


@overload(load, **_INLINED)
def _compiled_load(matrix: Any, row: Any, column: Any) -> Any:
    return lambda matrix, row, column: _load(_address(matrix, row, column))


@overload(store, **_INLINED)
def _compiled_store(matrix: Any, row: Any, column: Any, value: Any) -> Any:
    return lambda matrix, row, column, value: _store(_address(matrix, row, column), value)


@overload(spread, **_INLINED)
def _compiled_spread(value: Any) -> Any:
    return lambda value: _spread(value)


@overload(multiply_add, **_INLINED)
def _compiled_multiply_add(total: Any, first: Any, second: Any) -> Any:
    return lambda total, first, second: _multiply_add(total, first, second)
