"""Closed forms for a value that a loop carries from one iteration to the next."""

from __future__ import annotations

from konrul.einsum import build
from konrul.einsum.expr import FALSE, TRUE, Apply, Call, Expr, Op, Poly
from konrul.einsum.rewrite import substitute
from konrul.einsum.types import Type
from konrul.summary.carried import Recurrence, Solution, assignments
from konrul.summary.facts import Carried
from konrul.summary.records import extremum, extremum_after_nan, own_record


def solve(recurrence: Recurrence) -> Solution | None:
    """The update may use no other carried value."""
    if recurrence.variable not in recurrence.update.free:
        return lambda n: build.select(
            build.nonnegative(n - 1), recurrence.at(recurrence.update, n - 1), recurrence.start
        )
    rules = (_reduction, extremum, extremum_after_nan, _any_or_all, own_record, _last_assignment)
    return next(filter(None, (rule(recurrence) for rule in rules)), None)


def _reduction(recurrence: Recurrence) -> Solution | None:
    kind = recurrence.variable.type
    for op in (Op.ADD, Op.MUL, Op.MAX, Op.MIN):
        if kind is Type.BOOL or (term := _term(op, recurrence.update, recurrence.variable)) is None:
            continue
        if not kind.is_float:
            term = build.cast(term, kind)
        elif any(
            build.apply(Op.NEG, part) in build.parts(op, term) for part in build.parts(op, term)
        ):
            return None  # `s + big - big` is there to round, and is no sum
        outer = op
        if op is Op.ADD and isinstance(term, Apply) and term.op is Op.NEG:
            outer, term = Op.SUB, term.args[0]

        def solution(n: Poly, op: Op = op, outer: Op = outer, term: Expr = term) -> Expr:
            start = build.cast(recurrence.start, term.type)
            return build.cast(build.apply(outer, start, recurrence.over(op, term, n)), kind)

        return solution
    return None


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
        case Apply(Op.CAST, (inner,)) if op in (Op.ADD, Op.MUL):
            return _term(op, inner, variable)
        case Apply(Op.SELECT, (condition, *sides)) if variable not in condition.free:
            then, otherwise = (_term(op, side, variable) for side in sides)
            if then is not None and otherwise is not None:
                kind = max(then.type, otherwise.type, key=lambda each: each.bits)
                return build.select(condition, build.cast(then, kind), build.cast(otherwise, kind))
    return None


def _any_or_all(recurrence: Recurrence) -> Solution | None:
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
                each = recurrence.over(
                    Op.MAX if op is Op.OR else Op.MIN, build.cast(test, Type.U8), n
                )
                holds = build.apply(Op.NE, each, build.const(0, Type.U8))
                total = build.cast(build.apply(op, substitute(own, {flag: start}), holds), kind)
                return build.select(build.nonnegative(n - 1), total, start)

            return solution
    return None


def _is_truth(test: Expr, flag: Carried) -> bool:
    """Whether the test holds of 1 and not of 0."""
    return [substitute(test, {flag: build.const(bit, flag.type)}) for bit in (0, 1)] == [
        FALSE,
        TRUE,
    ]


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
