"""Bit operations on floats, as SSE and AVX code uses them: for signs, and for masks."""

from __future__ import annotations

from dataclasses import dataclass

from konrul.einsum import build
from konrul.einsum.expr import Apply, Call, Const, Expr, Op
from konrul.einsum.types import Type


@dataclass(frozen=True, eq=False)
class Reinterpreted(Expr):
    """A value's bits, as another type. No summary may end up with one."""

    type: Type
    value: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.value,)


def reinterpret(value: Expr, kind: Type) -> Expr:
    match value:
        case Apply(Op.CAST, (inner,)) if inner.type.with_sign(value.type.is_signed) is value.type:
            return reinterpret(inner, kind)
        case Reinterpreted(_, inner):
            return build.cast(inner, kind)
        case Const(number) if number == number:
            return Const(kind.unpack(value.type.pack(number)), kind)
    return Reinterpreted(kind, value)


def bitwise(op: Op, left: Expr, right: Expr) -> Expr | None:
    """The operation as one on floats, if it is one."""
    kind = left.type
    for bits, mask in ((left, right), (right, left)):
        if (value := _float(bits)) is None:
            continue
        zero, sign = build.const(0, value.type), 1 << kind.bits - 1
        match op, mask:
            case Op.AND, _ if mask is build.const(sign - 1, kind):
                return Reinterpreted(kind, Call("fabs", (value,), value.type))
            case Op.XOR, _ if mask is build.const(sign, kind):
                return Reinterpreted(kind, build.apply(Op.NEG, value))
            case Op.AND, _ if condition := _condition(mask):
                return Reinterpreted(kind, build.select(condition, value, zero))
            case Op.OR, _ if blended := _blend(value, _float(mask), zero):
                return Reinterpreted(kind, blended)
    return None


def _float(bits: Expr) -> Expr | None:
    return bits.value if isinstance(bits, Reinterpreted) else None


def _condition(mask: Expr) -> Expr | None:
    """When a mask that is all ones or all zeros is all ones."""
    ones, zeros = build.const(-1, mask.type), build.const(0, mask.type)
    match mask:
        case Apply(Op.SELECT, (condition, *sides)) if set(sides) == {ones, zeros}:
            return condition if sides[0] is ones else build.negate(condition)
        case Apply(Op.XOR, (inner, flip)) if flip is ones and (inside := _condition(inner)):
            return build.negate(inside)
        case Apply(Op.AND | Op.OR as op, args):
            first, second = map(_condition, args)
            return first and second and build.apply(op, first, second)
    return None


def _blend(left: Expr, right: Expr | None, zero: Expr) -> Expr | None:
    match left, right:
        case Apply(Op.SELECT, (c, then, nothing)), Apply(Op.SELECT, (d, *sides)) if nothing is zero:
            if c is d and sides[0] is zero:
                return build.select(c, then, sides[1])
            if c is build.negate(d) and sides[1] is zero:
                return build.select(c, then, sides[0])
    return None
