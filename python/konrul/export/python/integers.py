"""C's integer operations on arrays, in terms of those that the frameworks have."""

from __future__ import annotations

from konrul.einsum import build
from konrul.einsum.expr import COMPARISONS, Apply, Expr, Op, Reduce
from konrul.einsum.types import Type
from konrul.export.plan.bounds import interval

WIDE_UNSIGNED = (Type.U16, Type.U32, Type.U64)


def division(node: Apply, floor_is_fast: bool) -> Expr | None:
    """Division that truncates, where the frameworks' own rounds down."""
    (a, b), kind = node.args, node.type
    if node.op is Op.REM:
        return build.apply(Op.SUB, a, build.apply(Op.MUL, b, build.apply(Op.DIV, a, b)))
    (low, high), divisor = interval(a), build.number(b)
    if isinstance(divisor, int) and divisor > 0 and kind is not Type.INT:
        power = divisor.bit_count() == 1
        if power or floor_is_fast:
            if low < 0:
                sign = build.apply(Op.SHR, a, build.const(kind.bits - 1, kind))
                a = build.apply(
                    Op.ADD, a, build.apply(Op.AND, sign, build.const(divisor - 1, kind))
                )
            if power:
                return Apply(Op.SHR, (a, build.const(divisor.bit_length() - 1, kind)), kind)
            return Apply(Op.FLOORDIV, (a, b), kind)
    # A float quotient has the right whole part while the dividend fits in the mantissa.
    for real, bits in ((Type.F32, 24), (Type.F64, 53)):
        if max(-low, high) < 1 << bits:
            quotient = build.apply(Op.DIV, build.cast(a, real), build.cast(b, real))
            return build.cast(build.cast(quotient, Type.I64 if kind is Type.INT else kind), kind)
    return None


def without_unsigned(node: Expr) -> Expr | None:
    """The same value with no arithmetic on 16-, 32- or 64-bit unsigned integers."""
    match node:
        case Apply(op, args) if op is not Op.CAST and args[-1].type in WIDE_UNSIGNED:
            kind = args[-1].type
        case Reduce(op, ranges, body) if body.type in WIDE_UNSIGNED:
            if op not in (Op.MIN, Op.MAX):
                return build.cast(Reduce(op, ranges, build.cast(body, Type.I64)), body.type)
            # Over no terms, this gives the unsigned type's identity too.
            flipped = Reduce(op, ranges, _flip(build.cast(body, body.type.with_sign(True))))
            return build.cast(_flip(flipped), body.type)
        case _:
            return None
    ordered = op in COMPARISONS or op in (Op.MIN, Op.MAX)
    exact = op in (Op.DIV, Op.REM, Op.SHR)
    carrier = Type.I64 if exact else kind.with_sign(True)
    signed = [build.cast(arg, carrier) if arg.type is kind else arg for arg in args]
    if ordered:
        result = build.apply(op, *map(_flip, signed))
        return result if op in COMPARISONS else build.cast(_flip(result), kind)
    if kind is Type.U64 and op is Op.REM:
        return division(node, False)
    if kind is Type.U64 and exact:
        return build.cast((_shift_right if op is Op.SHR else _quotient)(*signed), kind)
    return Apply(Op.CAST, (build.apply(op, *signed),), kind)  # `build` would move it back inside


def _flip(value: Expr) -> Expr:
    """With the top bit flipped, signed order is unsigned order."""
    return build.apply(Op.XOR, value, build.const(value.type.lowest, value.type))


def _long(value: int) -> Expr:
    return build.const(value, Type.I64)


def _shift_right(value: Expr, count: Expr) -> Expr:
    spread = build.apply(Op.SHL, build.apply(Op.SHR, _long(Type.I64.lowest), count), _long(1))
    return build.apply(
        Op.AND, build.apply(Op.SHR, value, count), build.apply(Op.XOR, spread, _long(-1))
    )


def _quotient(a: Expr, b: Expr) -> Expr:
    """Divide half of `a`, which is not negative; twice that is at most one too small."""
    half = build.apply(Op.DIV, _shift_right(a, _long(1)), b)
    guess = build.select(build.apply(Op.LT, b, _long(0)), _long(0), build.apply(Op.ADD, half, half))
    rest = build.apply(Op.SUB, a, build.apply(Op.MUL, guess, b))
    return build.apply(
        Op.ADD, guess, build.cast(build.apply(Op.LE, _flip(b), _flip(rest)), Type.I64)
    )
