"""Vector arithmetic for kernels.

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
LEADERS = 16
"""How many keys, with their places, can be kept in order in registers."""

_INT32 = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    """Eight float32 values in one register."""


_LANES = _Lanes("fairrec_lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


class _Leaders(types.Type):  # type: ignore[misc]
    """The int32 places of the highest float64 keys so far, and those keys, from the highest down."""


_LEADERS = _Leaders("fairrec_leaders")
_PLACES_AND_KEYS = ir.LiteralStructType([ir.VectorType(_INT32, LEADERS), ir.VectorType(ir.DoubleType(), LEADERS)])
register_model(_Leaders)(lambda manager, kind: models.PrimitiveModel(manager, kind, _PLACES_AND_KEYS))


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
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT32, len(order)), order))


def _broadcast(builder: Any, value: Any, lanes: int = LANES) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, value, _INT32(0)), empty, [0] * lanes)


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


@_instruction(_LEADERS)
def no_leaders(builder: Any, key: Any) -> Any:
    """Leaders that all have this key, and the place 0."""
    return builder.insert_value(ir.Constant(_PLACES_AND_KEYS, None), _broadcast(builder, key, LEADERS), 1)


@_instruction(_LEADERS)
def with_entry(builder: Any, leaders: Any, place: Any, key: Any) -> Any:
    """The leaders, with an int32 place put after all whose key is as high. The last drops out, and NaN never enters.

    Each lane that the newcomer beats takes the entry above it, or the newcomer if that entry is not beaten. So there
    is no branch, whereas an insertion sort spends most of its time on branches that were wrongly foreseen.
    """
    places, keys = (builder.extract_value(leaders, part) for part in range(2))
    place, key = _broadcast(builder, place, LEADERS), _broadcast(builder, key, LEADERS)
    one_down = [LEADERS, *range(LEADERS - 1)]
    places_above, keys_above = _shuffle(builder, places, place, one_down), _shuffle(builder, keys, key, one_down)
    beats_above = builder.fcmp_ordered(">", key, keys_above)
    next_keys = builder.select(beats_above, keys_above, key)
    next_places = builder.select(beats_above, places_above, place)
    places = builder.select(builder.fcmp_ordered(">", key, keys), next_places, places)
    keys = builder.select(builder.fcmp_ordered(">", next_keys, keys), next_keys, keys)
    return builder.insert_value(builder.insert_value(leaders, places, 0), keys, 1)


@_instruction(types.none)
def store_leaders(builder: Any, leaders: Any, places: Any, keys: Any) -> None:
    """`places[:16], keys[:16] = leaders`, for an int32 and a float64 array."""
    for part, data in enumerate((places, keys)):
        values = builder.extract_value(leaders, part)
        builder.store(values, _address(builder, data, _INT32(0), values.type), align=4)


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
