"""How each framework spells the same thing. The base class is NumPy."""

from __future__ import annotations

import math
from collections.abc import Sequence

from konrul.einsum import libm
from konrul.einsum.expr import BITWISE, Op
from konrul.einsum.program import Table
from konrul.einsum.types import Number, Type
from konrul.export.python.code import Code, call, group, infix, numbers, quoted, suffix, text
from konrul.export.wording import shortest

DEVICE = text("device")


class NumPy:
    name = "numpy"
    module = "np"
    transpose = "transpose"
    decorator = '@np.errstate(all="ignore")'
    copy = ".copy()"
    has_unsigned = True
    has_negative_strides = True
    has_fast_gemv = True
    has_threads = False
    multiply_add = ""
    narrowest: tuple[Type, ...] = (Type.U16, Type.I16, Type.I32)
    device: Code | None = None

    def stored(self, kind: Type) -> Code:
        return text(f"{self.module}.{kind.dtype}")

    def literal(self, value: Number, kind: Type) -> Code:
        value = kind.convert(value)
        if kind is Type.BOOL:
            return text(str(bool(value)))
        if not math.isfinite(value):
            return text(f"{'-' * (value < 0)}{self.module}.{abs(value)}")
        return text(repr(shortest(value, kind)))

    def scalar(self, number: Code, kind: Type) -> Code:
        """A Python number as one of the framework's own."""
        return call(self.stored(kind).template, number)

    def convert(self, array: Code, kind: Type) -> Code:
        return suffix(array, ".astype({})", self.stored(kind))

    def to_store(self, array: Code) -> Code:
        """Without a last conversion, where an assignment would make it on the way."""
        return array

    def function(self, name: str, *args: Code) -> Code:
        """An element-wise function, by NumPy's name for it."""
        return call(self.spell(name), *args).but(into=self.spell(name))

    def spell(self, name: str) -> str:
        return f"{self.module}.{name}"

    def libm(self, name: str, *args: Code) -> Code:
        spelling = libm.FUNCTIONS[name].numpy
        return self.function(spelling, *args) if spelling else call(f"_{name}", *args)

    def where(self, condition: Code, then: Code, otherwise: Code) -> Code:
        return call("_where", condition, then, otherwise)

    def arange(self, *bounds: Code) -> Code:
        return call(self.spell("arange"), *bounds)

    def zeros(self, shape: Code, kind: Type) -> Code:
        return call(self.spell("zeros"), shape, self.stored(kind))

    def table(self, table: Table) -> Code:
        kind = table.array.type
        return self.array(
            group((NumPy.literal(self, value, kind) for value in table.values), "[]"), kind
        )

    def array(self, values: Code, kind: Type) -> Code:
        return call(self.spell("array"), values, self.stored(kind))

    def broadcast(self, array: Code, shape: Sequence[Code]) -> Code:
        return call(self.spell("broadcast_to"), array, group(shape))

    def reduce(self, op: Op, kind: Type, array: Code, dims: Sequence[int]) -> Code:
        axis = text(dims[0]) if len(dims) == 1 else numbers(dims)
        if kind is Type.BOOL:
            return suffix(array, ".any({})" if op in (Op.ADD, Op.MAX) else ".all({})", axis)
        if op in BITWISE:
            return call("_reduce", quoted(REDUCTIONS[op]), array, axis)
        return call(f"_{REDUCTIONS[op]}", array, axis)

    def divide(self, left: Code, right: Code) -> Code:
        return infix("/", left, right, into=self.spell("divide"))

    def finite(self, array: Code) -> Code:
        return suffix(call(self.spell("isfinite"), array), ".all()")


class Torch(NumPy):
    name = module = "torch"
    transpose = "permute"
    decorator = "@torch.no_grad()"
    copy = ".clone()"
    has_unsigned = False
    has_negative_strides = False
    has_fast_gemv = False
    has_threads = True
    multiply_add = "addcmul"
    narrowest = (Type.I16, Type.I32)
    device = DEVICE

    def scalar(self, number: Code, kind: Type) -> Code:
        if kind is Type.U64:
            signed = self.scalar(call("_wrap", number, text(64)), Type.I64)
            return self.convert(signed, kind)
        return call("torch.as_tensor", number, dtype=self.stored(kind), device=DEVICE)

    def convert(self, array: Code, kind: Type) -> Code:
        return suffix(array, ".to({})", self.stored(kind))

    def to_store(self, array: Code) -> Code:
        return array.args[0] if array.template == self.convert(array, Type.I32).template else array

    def spell(self, name: str) -> str:
        return f"torch.{_TORCH_NAMES.get(name, name)}"

    def libm(self, name: str, *args: Code) -> Code:
        spelling = libm.FUNCTIONS[name].torch
        return self.function(spelling, *args) if spelling else call(f"_{name}", *args)

    def arange(self, *bounds: Code) -> Code:
        return call("torch.arange", *bounds, device=DEVICE)

    def zeros(self, shape: Code, kind: Type) -> Code:
        return call("torch.zeros", shape, dtype=self.stored(kind), device=DEVICE)

    def array(self, values: Code, kind: Type) -> Code:
        return call("torch.tensor", values, dtype=self.stored(kind), device=DEVICE)


class TracedTorch(Torch):
    """For pure functions, which leave the blocking of products to the compiler."""

    has_fast_gemv = True
    multiply_add = ""

    def where(self, condition: Code, then: Code, otherwise: Code) -> Code:
        return call("torch.where", condition, then, otherwise)


class Jax(NumPy):
    name = "jax"
    module = "jnp"
    copy = ""

    def where(self, condition: Code, then: Code, otherwise: Code) -> Code:
        return call("jnp.where", condition, then, otherwise)

    def divide(self, left: Code, right: Code) -> Code:
        return call("_over", left, right)

    def literal(self, value: Number, kind: Type) -> Code:
        number = super().literal(value, kind)
        if kind is Type.U64 and value > Type.I64.highest:
            return self.scalar(number, kind)
        # XLA would regroup constants.
        if kind.is_float:
            return call("_opaque", number, self.stored(kind))
        return number


REDUCTIONS = {
    Op.ADD: "sum",
    Op.MUL: "product",
    Op.MIN: "least",
    Op.MAX: "greatest",
    Op.AND: "bitwise_and",
    Op.OR: "bitwise_or",
    Op.XOR: "bitwise_xor",
}
_TORCH_NAMES = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "negative": "neg",
    "left_shift": "bitwise_left_shift",
    "right_shift": "bitwise_right_shift",
}
