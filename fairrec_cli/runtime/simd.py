"""Eight-lane vector arithmetic for kernels.

LLVM does not vectorise loops as short as a row of factors, nor loops that branch. These few instructions
do it explicitly, in LLVM's portable vector types, so they compile for any processor.

They are written with `llvmlite.ir`, `numba.extending` and Numba's `cgutils`, which is not a stable interface.
The kernels' tests compare every instruction's user with plain NumPy.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 8

_INT32 = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    """Eight float32 values in one register."""


_LANES = _Lanes("fairrec_lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(builder, *arguments)` callable in kernels. An array arrives as a pointer to its data."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True)
            ]
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.none else emitted

        def typed(context: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), generate

        return cast(Callable[..., Any], intrinsic(typed))

    return define


def _address(builder: Any, data: Any, index: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT32, LANES), order))


def _broadcast(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, value, _INT32(0)), empty, [0] * LANES)


@_instruction(_LANES)
def load(builder: Any, data: Any, index: Any) -> Any:
    """`array.flat[index : index + 8]` of a contiguous float32 array."""
    return builder.load(_address(builder, data, index, _VECTOR), align=4)


@_instruction(types.none)
def store(builder: Any, data: Any, index: Any, lanes: Any) -> None:
    """`array.flat[index : index + 8] = lanes`."""
    builder.store(lanes, _address(builder, data, index, _VECTOR), align=4)


@_instruction(_LANES)
def splat(builder: Any, value: Any) -> Any:
    """A float32 in every lane."""
    return _broadcast(builder, value)


@_instruction(_LANES)
def with_first(builder: Any, lanes: Any, value: Any) -> Any:
    """The same lanes, but for a float32 in the first."""
    return builder.insert_element(lanes, value, _INT32(0))


@_instruction(_LANES)
def multiply(builder: Any, left: Any, right: Any) -> Any:
    """`left * right`."""
    return builder.fmul(left, right)


@_instruction(_LANES)
def multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`."""
    return builder.fadd(builder.fmul(left, right, flags=["contract"]), addend, flags=["contract"])


@_instruction(types.float32)
def total(builder: Any, lanes: Any) -> Any:
    """The sum of the lanes."""
    for half in (4, 2, 1):
        lanes = builder.fadd(lanes, _shuffle(builder, lanes, lanes, [lane ^ half for lane in range(LANES)]))
    return builder.extract_element(lanes, _INT32(0))


@_instruction(types.int64)
def products_reaching(builder: Any, left: Any, right: Any, index: Any, floor: Any) -> Any:
    """A bit for each of the 8 float64 products `left * right` from `index` on that is at least `floor`."""
    vector = ir.VectorType(ir.DoubleType(), LANES)
    first, second = (builder.load(_address(builder, data, index, vector), align=8) for data in (left, right))
    reached = builder.fcmp_ordered(">=", builder.fmul(first, second), _broadcast(builder, floor))
    return builder.zext(builder.bitcast(reached, ir.IntType(LANES)), ir.IntType(64))


@_instruction(types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The place of the lowest set bit of a non-zero int64."""
    return builder.cttz(bits, ir.IntType(1)(1))


@_instruction(types.none)
def prefetch(builder: Any, data: Any, index: Any) -> None:
    """Ask for `array.flat[index]` to be brought into the cache."""
    address = _address(builder, data, index, ir.IntType(8))
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])
