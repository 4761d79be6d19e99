"""Closed forms for a carried value that has few states: a flag, a toggle or a sign."""

from __future__ import annotations

from functools import partial

from konrul.einsum import build
from konrul.einsum.expr import FALSE, TRUE, Apply, Const, Expr, Op, Poly
from konrul.einsum.rewrite import substitute
from konrul.einsum.types import Type
from konrul.summary.carried import Recurrence, Solution, choices
from konrul.summary.facts import Assumptions, Carried, Facts
from konrul.summary.normal import normal


def any_or_all(recurrence: Recurrence) -> Solution | None:
    """`found |= test`, `found = found || test` and `ok = ok && test`."""
    flag, start, kind = recurrence.variable, recurrence.start, recurrence.variable.type
    match recurrence.update:
        case Apply(Op.OR, (left, Apply(Op.CAST, (test,), _))) if (
            left is flag and test.type is Type.BOOL
        ):
            bit = build.cast(test, Type.U8)
            if flag not in test.free:
                return lambda n: build.apply(
                    Op.OR, start, build.cast(recurrence.over(Op.MAX, bit, n), kind)
                )
        case Apply(Op.CAST, (Apply(Op.AND | Op.OR as op, (own, test), Type.BOOL),)):
            if own.free != {flag} or flag in test.free or not _is_truth(own, flag):
                return None

            def solution(n: Poly) -> Expr:
                holds = _combined(recurrence, Op.MAX if op is Op.OR else Op.MIN, test, n)
                total = build.cast(build.apply(op, substitute(own, {flag: start}), holds), kind)
                return build.select(build.nonnegative(n - 1), total, start)

            return solution
    return None


def _combined(recurrence: Recurrence, op: Op, test: Expr, n: Poly) -> Expr:
    """Whether it holds in any (MAX), in all (MIN) or in an odd number (XOR) of the iterations."""
    total = recurrence.over(op, build.cast(test, Type.U8), n)
    return build.apply(Op.NE, total, build.const(0, Type.U8))


def _is_truth(test: Expr, flag: Carried) -> bool:
    """Whether the test holds of 1 and not of 0."""
    return [substitute(test, {flag: build.const(bit, flag.type)}) for bit in (0, 1)] == [
        FALSE,
        TRUE,
    ]


def one_bit(recurrence: Recurrence) -> Solution | None:
    """A variable that starts as 0 or 1, and that each iteration can only set, clear or flip.

    It stays 0 or 1 by induction, so the update at those two values is all that there is to it.
    """
    flag = recurrence.variable
    start = _as_condition(recurrence.start)
    from_0, from_1 = (
        _as_condition(substitute(recurrence.update, {flag: build.const(bit, flag.type)}))
        for bit in (0, 1)
    )
    if start is None or from_0 is None or from_1 is None:
        return None
    proves = Facts(Assumptions()).proves

    ever = partial(_combined, recurrence)
    if proves(from_1):
        return lambda n: build.cast(build.any_of([start, ever(Op.MAX, from_0, n)]), flag.type)
    if proves(cleared := build.negate(from_0)):
        return lambda n: build.cast(build.all_of([start, ever(Op.MIN, from_1, n)]), flag.type)
    if proves(build.select(from_1, cleared, from_0)):
        return lambda n: build.cast(
            build.select(ever(Op.XOR, from_0, n), build.negate(start), start), flag.type
        )
    return None


def _as_condition(value: Expr) -> Expr | None:
    """When it is 1, if it can only be 0 or 1."""
    match value:
        case Apply(Op.NE, (inner, Const(0))) if inner.type.is_integer:
            return _as_condition(inner) or value
        case _ if value.type is Type.BOOL:
            return value
        case Const(int(bit)) if bit in (0, 1):
            return TRUE if bit else FALSE
        case Apply(Op.CAST, (inner,), kind) if kind.is_integer:
            return _as_condition(inner)
        case Apply(Op.SELECT, (condition, *sides)):
            then, otherwise = map(_as_condition, sides)
            return then and otherwise and build.select(condition, then, otherwise)
        case Apply(Op.AND | Op.OR | Op.XOR as op, sides):
            left, right = map(_as_condition, sides)
            if left and right:
                flipped = build.select(left, build.negate(right), right)
                return flipped if op is Op.XOR else build.apply(op, left, right)
    return None


def toggle(recurrence: Recurrence) -> Solution | None:
    """`sign = -sign` or `if (test) on = !on`: a change that is the same thrice as once."""
    variable, start = recurrence.variable, recurrence.start
    guarded = [(when, new) for when, new, kept in choices(recurrence.update) if kept is variable]
    when, change = next(iter(guarded), (TRUE, recurrence.update))
    if variable in when.free or recurrence.index in change.free:
        return None

    def after(times: int, value: Expr) -> Expr:
        return substitute(change, {variable: after(times - 1, value)}) if times else value

    if normal(after(3, variable)) is not normal(change):
        return None

    def solution(n: Poly) -> Expr:
        if when is TRUE:
            ever = build.nonnegative(n - 1)
            odd = build.all_of([ever, build.negate(build.is_zero(n - build.floordiv(n, 2) * 2))])
        else:
            ever, odd = (_combined(recurrence, op, when, n) for op in (Op.MAX, Op.XOR))
        return build.select(odd, after(1, start), build.select(ever, after(2, start), start))

    return solution
