"""Closed forms for a value that a loop carries from one iteration to the next."""

from __future__ import annotations

from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import BITWISE, ZERO, Apply, Call, Const, Expr, Op, Poly, Range
from konrul.einsum.rewrite import fresh
from konrul.einsum.types import Type
from konrul.summary.carried import Recurrence, Solution, assignments
from konrul.summary.facts import Carried
from konrul.summary.flags import any_or_all, one_bit, toggle
from konrul.summary.records import extremum, extremum_after_nan, narrowed, own_record


def solve(recurrence: Recurrence) -> Solution | None:
    """The update may use no other carried value."""
    if recurrence.variable not in recurrence.update.free:
        return lambda n: build.select(
            build.nonnegative(n - 1), recurrence.at(recurrence.update, n - 1), recurrence.start
        )
    recurrence = replace(recurrence, update=narrowed(recurrence.update))
    rules = (
        any_or_all,
        _reduction,
        extremum,
        extremum_after_nan,
        own_record,
        one_bit,
        _last_assignment,
        toggle,
    )
    return next(filter(None, (rule(recurrence) for rule in rules)), None)


def _reduction(recurrence: Recurrence) -> Solution | None:
    kind = recurrence.variable.type
    for op in (Op.ADD, Op.MUL, Op.MAX, Op.MIN, *BITWISE):
        if kind is Type.BOOL or (term := _term(op, recurrence.update, recurrence.variable)) is None:
            continue
        if not kind.is_float or op in (Op.MAX, Op.MIN):
            term = build.cast(term, kind)
        elif _cancels(build.parts(op, term)):
            return None  # `s + big - big` is there to round, and is no sum
        outer = op
        if op is Op.ADD and isinstance(term, Apply) and term.op is Op.NEG:
            outer, term = Op.SUB, term.args[0]

        def solution(n: Poly, op: Op = op, outer: Op = outer, term: Expr = term) -> Expr:
            start = build.cast(recurrence.start, term.type)
            return build.cast(build.apply(outer, start, recurrence.over(op, term, n)), kind)

        return solution
    return None


def _cancels(terms: list[Expr]) -> bool:
    return not {build.apply(Op.NEG, term) for term in terms}.isdisjoint(terms)


def _term(op: Op, update: Expr, variable: Carried) -> Expr | None:
    """`term`, where the update is `variable op term` once it is regrouped."""

    def joined(first: Expr | None, second: Expr) -> Expr | None:
        if first is None or variable in second.free:
            return None
        if first is build.identity(op, first.type):
            return second
        kind = max(first.type, second.type, key=lambda each: each.bits)
        return build.apply(op, build.cast(first, kind), build.cast(second, kind))

    if update is variable:
        return build.identity(op, variable.type)
    kind = update.type
    if kind.is_float != variable.type.is_float or kind.bits < variable.type.bits:
        return None
    match update:
        case Apply(found, (left, right)) if found is op:
            inner, other = (left, right) if variable in left.free else (right, left)
            return joined(_term(op, inner, variable), other)
        case Apply(Op.SUB, (left, right)) if op is Op.ADD:
            return joined(_term(op, left, variable), build.apply(Op.NEG, right))
        case Call("fma", (a, b, rest)) if op is Op.ADD:
            return joined(_term(op, rest, variable), build.apply(Op.MUL, a, b))
        # The low bits of a result come from its operands' low bits, and rounding keeps order.
        case Apply(Op.CAST, (inner,)) if kind.is_float or op not in (Op.MAX, Op.MIN):
            return _term(op, inner, variable)
        case Apply(Op.SELECT, (condition, *sides)) if variable not in condition.free:
            then, otherwise = (_term(op, side, variable) for side in sides)
            if then is not None and otherwise is not None:
                kind = max(then.type, otherwise.type, key=lambda each: each.bits)
                return build.select(condition, build.cast(then, kind), build.cast(otherwise, kind))
    return None


def horner(recurrence: Recurrence) -> Solution | None:
    """`h = h * 31 + x` and `h = h << 2 | x`, on integers, whose operations distribute exactly.

    Each of its values is a reduction of its own, so it only suits a loop that uses just the last.
    """
    variable, kind = recurrence.variable, recurrence.variable.type
    update = _uncast(recurrence.update, kind)
    if not (kind.is_integer and isinstance(update, Apply) and update.op in (Op.ADD, Op.OR, Op.XOR)):
        return None
    op, wide = update.op, update.type.with_sign(False)
    scaled, term = sorted(update.args, key=lambda side: variable not in side.free)
    match _uncast(scaled, kind):
        case Apply(Op.MUL, sides) if op is Op.ADD:
            how, (own, by) = Op.MUL, sorted(sides, key=lambda side: variable not in side.free)
        case Apply(Op.SHL, (own, Const(int(places)) as by)) if 0 < places < kind.bits:
            how = Op.SHL
        case _:
            return None
    if _uncast(own, kind) is not variable or variable in term.free | by.free:
        return None
    if recurrence.index in by.free:
        return None

    def after(value: Expr, steps: Poly) -> Expr:
        value, factor = build.cast(value, wide), build.cast(by, wide)
        if how is Op.MUL:
            step = Range(fresh("step", value.free | steps.free | by.free), ZERO, steps)
            return build.apply(how, value, build.reduction(how, [step], factor))
        places = steps * Poly.of(by)
        shifted = build.apply(how, value, build.cast(places, wide))
        return build.select(
            build.nonnegative(-places + wide.bits - 1), shifted, build.const(0, wide)
        )

    def solution(n: Poly) -> Expr:
        terms = recurrence.over(op, after(term, n - Poly.of(recurrence.index) - 1), n)
        start = recurrence.start
        first = after(start, build.maximum(n)) if build.number(start) != 0 else build.const(0, wide)
        return build.cast(build.apply(op, first, terms), kind)

    return solution


def _uncast(value: Expr, kind: Type) -> Expr:
    """Without the conversions that leave as many low bits alone as the type has."""
    match value:
        case Apply(Op.CAST, (inner,)) if inner.type.is_integer and inner.type.bits >= kind.bits:
            return _uncast(inner, kind)
    return value


def _last_assignment(recurrence: Recurrence) -> Solution | None:
    """`if (condition) variable = value`."""
    for condition, chosen in assignments(recurrence):
        if recurrence.variable not in condition.free:

            def solution(n: Poly, condition: Expr = condition, chosen: Expr = chosen) -> Expr:
                last = recurrence.position(Op.MAX, condition, n)
                value = recurrence.at(chosen, last)
                return build.select(build.nonnegative(last), value, recurrence.start)

            return solution
    return None
