"""Vectors of floats for Numba kernels, which let them keep a tile of sums in registers.

LLVM maps them to whatever vectors the processor has. A count of lanes must be a constant. Indices are into
flat float32 arrays and are not checked.
Numba's cache does not notice edits here: delete `__pycache__` after one.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import models, register_model

# Kernels call an intrinsic without its first argument, which a type checker cannot know.
intrinsic: Callable[[Any], Callable[..., Any]] = numba_intrinsic(prefer_literal=True)

LANES = 16


class _Lanes(types.Type):
    def __init__(self, count: int) -> None:
        super().__init__(name=f"Lanes{count}")
        self.vector = ir.VectorType(ir.FloatType(), count)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


@intrinsic
def zeros(_typing: Any) -> Any:
    lanes = _Lanes(LANES)
    return lanes(), lambda *_: ir.Constant(lanes.vector, None)


@intrinsic
def load(_typing: Any, array: Any, _index: Any, count: Any) -> Any:
    lanes = _Lanes(count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, lanes.vector.as_pointer()), align=4, typ=lanes.vector)

    return lanes(array, types.intp, count), generate


@intrinsic
def broadcast(_typing: Any, array: Any, _index: Any, count: Any) -> Any:
    """One element in every lane."""
    lanes = _Lanes(count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, index = builder.load(_address(context, builder, signature, arguments)), ir.IntType(32)
        first = builder.insert_element(ir.Constant(lanes.vector, None), value, index(0))
        return builder.shuffle_vector(
            first, first, ir.Constant(ir.VectorType(index, lanes.vector.count), None)
        )

    return lanes(array, types.intp, count), generate


@intrinsic
def store(_typing: Any, array: Any, _index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, lanes.vector.as_pointer()), align=4)

    return types.none(array, types.intp, lanes), generate


@intrinsic
def multiply_add(_typing: Any, _a: Any, _b: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind, name = (
            ir.FunctionType(lanes.vector, [lanes.vector] * 3),
            f"llvm.fmuladd.v{lanes.vector.count}f32",
        )
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return lanes(lanes, lanes, lanes), generate


@intrinsic
def sum_lanes(_typing: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), lanes.vector])
        name = f"llvm.vector.reduce.fadd.v{lanes.vector.count}f32"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [ir.FloatType()(0), arguments[0]], fastmath=("reassoc",))

    return types.float32(lanes), generate
