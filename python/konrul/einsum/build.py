"""Constructors for expressions. Every simplification made here keeps the value exactly."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce

from konrul.einsum.arithmetic import compute
from konrul.einsum.expr import (
    BITWISE,
    COMPARISONS,
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Apply,
    Call,
    Const,
    Expr,
    Op,
    Poly,
    Range,
    Reduce,
)
from konrul.einsum.types import Number, Type

_UNROUNDED = ("fabs", "floor", "ceil", "trunc", "round", "rint", "copysign")


def const(value: Number, kind: Type) -> Expr:
    return Poly.of(int(value)) if kind is Type.INT else Const(kind.convert(value), kind)


def number(expr: Expr) -> Number | None:
    return expr.value if isinstance(expr, Const | Poly) else None


def identity(op: Op, kind: Type) -> Expr:
    """The value of a reduction over no terms."""
    if op in (Op.ADD, Op.MUL):
        return const(int(op is Op.MUL), kind)
    if op in BITWISE:
        return const(-int(op is Op.AND), kind)
    return const(math.nan if kind.is_float else kind.highest if op is Op.MIN else kind.lowest, kind)


def apply(op: Op, *args: Expr) -> Expr:
    """Any operator but CAST, on operands that already have the types it asks for."""
    kind = args[-1].type
    if op is Op.SELECT:
        return select(*args)
    if kind is Type.INT:
        return _on_polys(op, *map(Poly.of, args))
    if kind is Type.BOOL and op in (Op.AND, Op.OR, Op.NOT):
        return negate(*args) if op is Op.NOT else _connect(op, args)
    result = Type.BOOL if op in COMPARISONS else kind
    values = [arg.value for arg in args if isinstance(arg, Const)]
    if len(values) == len(args) and (kind.is_float or op not in (Op.DIV, Op.REM) or values[1]):
        return Const(compute(op, result, *values), result)
    if (op in COMPARISONS or op in (Op.MIN, Op.MAX)) and (floats := _as_floats(args)):
        return cast(apply(op, *floats), result)
    match op, args:
        case (Op.EQ | Op.NE, (Apply(Op.CAST, (flag,)), Const(value))) if flag.type is Type.BOOL:
            equal = select(flag, const(value == 1, Type.BOOL), const(value == 0, Type.BOOL))
            return equal if op is Op.EQ else negate(equal)
        case Op.NEG, (Apply(Op.NEG, (inner,)),):
            return inner
        case (Op.MUL | Op.DIV, (kept, Const(1))) | (Op.MUL, (Const(1), kept)):
            return kept
        case (Op.XOR, (kept, Const(0))) | (Op.XOR, (Const(0), kept)):
            return kept
        case (Op.ADD | Op.SUB | Op.OR, (kept, Const(0))) | (Op.ADD | Op.OR, (Const(0), kept)) if (
            kind.is_integer or (isinstance(kept, Reduce) and kept.op is Op.ADD)
        ):
            return kept  # the sign of a zero sum is not kept
    return Apply(op, args, result)


def call(function: str, args: Sequence[Expr], kind: Type) -> Expr:
    if function in _UNROUNDED and (floats := _as_floats(args)):
        return cast(Call(function, tuple(floats), Type.F32), kind)
    return Call(function, tuple(args), kind)


def _as_floats(values: Sequence[Expr]) -> list[Expr] | None:
    """Doubles that C has widened from floats, as those floats."""
    floats = []
    for value in values:
        match value:
            case Apply(Op.CAST, (inner,), Type.F64) if inner.type is Type.F32:
                floats.append(inner)
            case Const(known, Type.F64) if Type.F32.convert(known) == known:
                floats.append(const(known, Type.F32))
            case _:
                return None
    return None if all(isinstance(value, Const) for value in floats) else floats


def cast(value: Expr, kind: Type) -> Expr:
    if value.type is kind:
        return value
    if (known := number(value)) is not None and (kind.is_float or math.isfinite(known)):
        return const(known, kind)
    if kind is Type.INT:
        return Poly.of(value)
    match value:
        case Poly() if (atom := value.atom) is not None and atom.type is not Type.INT:
            return cast(atom, kind)
        case Apply(Op.SELECT, (condition, *sides), same) if same.with_sign(kind.is_signed) is kind:
            return select(condition, *(cast(side, kind) for side in sides))
        case Apply(Op.CAST, (inner,), middle):
            widened = middle.holds(inner.type) or (inner.type, middle) == (Type.F32, Type.F64)
            integers = middle.is_integer and kind.is_integer and not inner.type.is_float
            if widened or (integers and kind.bits <= middle.bits):
                return cast(inner, kind)
    return Apply(Op.CAST, (value,), kind)


def select(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    match condition:
        case Const(value):
            return then if value else otherwise
        case Apply(Op.NOT, (inner,)):
            return select(inner, otherwise, then)
    if isinstance(then, Apply) and then.op is Op.SELECT and then.args[0] is condition:
        then = then.args[1]
    if (
        isinstance(otherwise, Apply)
        and otherwise.op is Op.SELECT
        and otherwise.args[0] is condition
    ):
        otherwise = otherwise.args[2]
    if then is otherwise:
        return then
    if then.type is Type.BOOL:
        return any_of([all_of([condition, then]), all_of([negate(condition), otherwise])])
    node = Apply(Op.SELECT, (condition, then, otherwise), then.type)
    if isinstance(then, Poly) and isinstance(otherwise, Poly):
        for op, gap in ((Op.MAX, then - otherwise), (Op.MIN, otherwise - then)):
            if condition in (nonnegative(gap), nonnegative(gap - 1)):
                return apply(op, then, otherwise)
        return Poly.of(node)
    return node


def reduction(op: Op, ranges: Sequence[Range], body: Expr) -> Expr:
    if not ranges:
        return body
    empty = any(r.extent.value is not None and r.extent.constant <= 0 for r in ranges)
    if empty or body is identity(op, body.type):
        return identity(op, body.type)
    bound = {r.index for r in ranges}
    if (
        isinstance(body, Reduce)
        and body.op is op
        and bound.isdisjoint(r.index for r in body.ranges)
    ):
        return Reduce(op, (*ranges, *body.ranges), body.body)
    return Reduce(op, tuple(ranges), body)


def somewhere(ranges: Sequence[Range], condition: Expr) -> Expr:
    """Whether the condition holds at any point of the ranges."""
    return apply(Op.NE, reduction(Op.MAX, ranges, cast(condition, Type.U8)), const(0, Type.U8))


def position(op: Op, over: Range, condition: Expr) -> Poly:
    """The first (MIN) or last (MAX) index at which the condition holds, or else the identity."""
    here = select(condition, cast(Poly.of(over.index), Type.I64), identity(op, Type.I64))
    return Poly.of(reduction(op, [over], here))


def addend(value: Expr, current: Expr) -> Expr | None:
    """`x`, where the value is `current + x`."""
    kind = value.type
    if kind.is_integer and isinstance(value, Apply) and value.op is Op.CAST:
        value = value.args[0]
        if not value.type.is_integer or value.type.bits < kind.bits:
            return None
    current = cast(current, value.type)
    match value:
        case Apply(Op.ADD, (left, right)) if current in (left, right):
            return cast(right if left is current else left, kind)
        case Apply(Op.SUB, (left, right)) if left is current:
            return apply(Op.NEG, cast(right, kind))
    return None


def _on_polys(op: Op, a: Poly, b: Poly = ZERO) -> Expr:
    match op:
        case Op.ADD:
            return a + b
        case Op.SUB | Op.NEG:
            return a - b if op is Op.SUB else -a
        case Op.MUL:
            return a * b
        case Op.LT | Op.LE:
            return nonnegative(b - a - int(op is Op.LT))
        case Op.EQ | Op.NE:
            return is_zero(a - b) if op is Op.EQ else negate(is_zero(a - b))
        case Op.FLOORDIV:
            return floordiv(a, b)
        case Op.MIN | Op.MAX:
            return minimum(a, b) if op is Op.MIN else maximum(a, b)
        case Op.REM:
            return a - b * Poly.of(_on_polys(Op.DIV, a, b))
    assert op is Op.DIV, f"{op} needs a machine integer"
    if a.value is not None and b.value:
        return const(compute(op, Type.INT, a.value, b.value), Type.INT)
    if b.value and (parts := a.divide(b))[1] is ZERO:
        return parts[0]
    return Poly.of(Apply(op, (a, b), Type.INT))


def floordiv(a: Poly, b: Poly | int) -> Poly:
    b = Poly.of(b)
    if b.value is None or b.value == 0:
        return Poly.of(Apply(Op.FLOORDIV, (a, b), Type.INT))
    if b.value < 0:
        return floordiv(-a, -b)
    whole, rest = a.divide(b)
    carry = rest.constant // b.value
    whole, rest = whole + carry, rest - carry * b.value
    if rest.value is not None:
        return whole
    shared = math.gcd(b.value, *(factor for monomial, factor in rest.terms if monomial))
    rest = Poly.sum((monomial, factor // shared) for monomial, factor in rest.terms)
    return whole + Poly.of(Apply(Op.FLOORDIV, (rest, Poly.of(b.value // shared)), Type.INT))


def maximum(a: Poly, b: Poly = ZERO) -> Poly:
    return _extreme(Op.MAX, a, b)


def minimum(a: Poly, b: Poly) -> Poly:
    return _extreme(Op.MIN, a, b)


def _extreme(op: Op, a: Poly, b: Poly) -> Poly:
    if (gap := (a - b).value) is not None:
        return a if (gap >= 0) == (op is Op.MAX) else b
    a, b = sorted((a, b), key=lambda side: (side.value is not None, side.order))
    if isinstance(a.atom, Apply) and a.atom.op is op and b in a.atom.args:
        return a
    return Poly.of(Apply(op, (a, b), Type.INT))


@lru_cache(maxsize=1 << 16)
def nonnegative(value: Poly) -> Expr:
    """`0 <= value`, the form of every inequality between unbounded integers."""
    if value.value is not None:
        return TRUE if value.value >= 0 else FALSE
    shared = math.gcd(*(factor for monomial, factor in value.terms if monomial))
    reduced = Poly.sum((monomial, factor // shared) for monomial, factor in value.terms)
    return Apply(Op.LE, (ZERO, reduced), Type.BOOL)


def is_zero(value: Poly) -> Expr:
    """`0 == value`, the form of every equation between unbounded integers."""
    if value.value is not None:
        return FALSE if value.value else TRUE
    shared = math.gcd(*(factor for monomial, factor in value.terms if monomial))
    if value.constant % shared:
        return FALSE
    shared *= 1 if value.terms[0][1] > 0 else -1
    reduced = Poly(tuple((monomial, factor // shared) for monomial, factor in value.terms))
    return Apply(Op.EQ, (ZERO, reduced), Type.BOOL)


def within(value: Poly, start: Poly, stop: Poly) -> Expr:
    return all_of([nonnegative(value - start), nonnegative(stop - value - ONE)])


@lru_cache(maxsize=1 << 16)
def negate(condition: Expr) -> Expr:
    match condition:
        case Const(value):
            return FALSE if value else TRUE
        case Apply(Op.NOT, (inner,)):
            return inner
        case Apply(Op.LE, (_, Poly() as value)):
            return nonnegative(-value - 1)
        case Apply(Op.EQ | Op.NE as op, args):
            return Apply(Op.NE if op is Op.EQ else Op.EQ, args, Type.BOOL)
        case Apply(Op.LT | Op.LE as op, (a, b)) if not a.type.is_float:
            return Apply(Op.LE if op is Op.LT else Op.LT, (b, a), Type.BOOL)
        case Apply(Op.AND | Op.OR as op, args):
            return _connect(Op.OR if op is Op.AND else Op.AND, map(negate, args))
    return Apply(Op.NOT, (condition,), Type.BOOL)


def all_of(conditions: Iterable[Expr]) -> Expr:
    return _connect(Op.AND, conditions)


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _connect(Op.OR, conditions)


def parts(op: Op, expr: Expr) -> list[Expr]:
    """The operands of a tree of one associative operator, from left to right."""
    if isinstance(expr, Apply) and expr.op is op:
        return [part for arg in expr.args for part in parts(op, arg)]
    return [] if (op, expr) in ((Op.AND, TRUE), (Op.OR, FALSE)) else [expr]


def _connect(op: Op, conditions: Iterable[Expr]) -> Expr:
    unit, decisive, dual = (TRUE, FALSE, Op.OR) if op is Op.AND else (FALSE, TRUE, Op.AND)
    kept: dict[Expr, None] = {}
    opposites: set[Expr] = set()
    for part in (part for condition in conditions for part in parts(op, condition)):
        if isinstance(part, Apply) and part.op is dual:  # a & (!a | b) is a & b
            options = parts(dual, part)
            if not kept.keys().isdisjoint(options):
                continue
            if not opposites.isdisjoint(options):
                part = _connect(dual, (option for option in options if option not in opposites))
        elif part not in kept:
            opposites.add(negate(part))
        if part is decisive or part in opposites:
            return decisive
        kept.update(dict.fromkeys(parts(op, part)))
    return reduce(lambda a, b: Apply(op, (a, b), Type.BOOL), kept) if kept else unit
