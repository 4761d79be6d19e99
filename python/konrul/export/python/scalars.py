"""Integers and conditions with no axes, which are Python's own `int` and `bool`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from konrul.einsum.expr import Apply, Expr, Op, Poly
from konrul.einsum.types import Type
from konrul.export.plan.bounds import interval, never_wraps
from konrul.export.python.code import Code, call, infix, prefix, text


def operation(node: Apply, args: Sequence[Code]) -> Code:
    op, kind = node.op, node.type
    match op:
        case Op.AND | Op.OR if kind is Type.BOOL:
            return infix(op.name.lower(), *args, cheap=True)
        case Op.NOT:
            return prefix("not ", args[0], cheap=True)
        case Op.MIN | Op.MAX:
            return call(op.value, *args).but(cheap=True)
        case Op.DIV | Op.FLOORDIV | Op.REM:
            return _divide(node, *args)
        case Op.NEG:
            result = prefix("-", args[0], cheap=True)
        case Op.CAST:
            result = call("int", args[0]) if node.args[0].type is Type.BOOL else args[0]
        case Op.SHL | Op.SHR:
            low, high = interval(node.args[1])
            count = args[1] if low >= 0 and high < 64 else infix("&", args[1], text(63))
            result = infix(op.value, args[0], count, cheap=True)
        case _:
            result = infix(op.value, *args, cheap=True)
    return result if kind in (Type.INT, Type.BOOL) or never_wraps(node) else wrap(result, kind)


def wrap(number: Code, kind: Type) -> Code:
    if kind.is_signed:
        return call("_wrap", number, text(kind.bits))
    return infix("&", number, text(hex(kind.highest)))


def _divide(node: Apply, a: Code, b: Code) -> Code:
    rounds_down = node.op is Op.FLOORDIV or interval(node.args[0])[0] >= 0
    if rounds_down and interval(node.args[1])[0] > 0:
        return infix("%" if node.op is Op.REM else "//", a, b, cheap=True)
    if node.op is Op.FLOORDIV:  # a divisor is zero only where the result is not used
        return infix("//", a, infix("or", b, text(1)))
    if node.op is Op.REM:
        return infix("-", a, infix("*", b, call("_quotient", a, b)))
    result = call("_quotient", a, b)
    return result if node.type is Type.INT or never_wraps(node) else wrap(result, node.type)


def polynomial(poly: Poly, atom: Callable[[Expr], Code], cheap: bool = True) -> Code:
    total = None
    for atoms, factor in sorted(poly.terms, key=lambda term: term[1] < 0):
        parts = [text(abs(factor))] * (abs(factor) != 1 or not atoms) + [*map(atom, atoms)]
        term = reduce(lambda a, b: infix("*", a, b, cheap=cheap), parts)
        if total is None:
            total = prefix("-", term, cheap=cheap) if factor < 0 else term
        else:
            total = infix("-" if factor < 0 else "+", total, term, cheap=cheap)
    return total or text(0)
