"""Closed forms for a running maximum or minimum, and for where it is reached."""

from __future__ import annotations

from dataclasses import dataclass, replace

from konrul.einsum import build
from konrul.einsum.expr import Apply, Expr, Index, Op, Poly
from konrul.einsum.rewrite import substitute, transform
from konrul.einsum.types import Type
from konrul.summary.carried import Recurrence, Solution, assignments, choices
from konrul.summary.facts import Carried
from konrul.summary.integers import Exact
from konrul.summary.normal import normal


@dataclass(frozen=True)
class Record:
    """A test for a new largest or smallest value: `best < value`, or one of its like."""

    op: Op
    best: Expr
    value: Expr
    strict: bool


def solve_follower(follower: Recurrence, leader: Recurrence) -> Solution | None:
    """A value that is set whenever the leader sets a record, as an argmax is."""
    best, kind = leader.variable, leader.variable.type
    for condition, chosen in assignments(follower):
        *guards, test = build.parts(Op.AND, condition)
        guard = build.all_of(guards)
        for record in _records(test, best):
            unknown = {follower.variable, best} & (chosen.free | record.value.free | guard.free)
            updates = [build.select(condition, record.value, best)]
            updates += [build.apply(record.op, best, record.value)] * (
                not (kind.is_float or guards)
            )
            own = [leader.update, *(build.select(c, new, best) for c, new in assignments(leader))]
            same = not set(map(normal, own)).isdisjoint(map(normal, updates))
            # Where the guard fails the identity stands in, which must not count as a tie.
            ties = guards and not (record.strict or kind.is_float)
            if record.best is best and same and not (unknown or ties):
                value = build.select(guard, record.value, build.identity(record.op, kind))
                return _at_record(follower, replace(record, value=value), leader.start, chosen)
    return None


def _records(condition: Expr, variable: Carried) -> list[Record]:
    match condition:
        case Apply(Op.LT | Op.LE as op, (low, high)) if low.type is not Type.INT:
            both = (Record(Op.MAX, low, high, op is Op.LT), Record(Op.MIN, high, low, op is Op.LT))
            return [r for r in both if variable in r.best.free and variable not in r.value.free]
    return []


def _beats(record: Record, value: Expr, best: Expr) -> Expr:
    low, high = (best, value) if record.op is Op.MAX else (value, best)
    return build.apply(Op.LT if record.strict else Op.LE, low, high)


def narrowed(update: Expr) -> Expr:
    """A choice of the larger or smaller of two, compared in the narrow type that keeps it.

    Rounding keeps order, so the test changes only where the two floats are equal. An integer has
    to fit, and keep its sign. No other variable may go by the new test.
    """
    kind = update.type
    match update:
        case Apply(Op.CAST, (Apply(Op.SELECT, (test, *sides), Type.F64),), Type.F32):
            update = build.select(test, *(build.cast(side, kind) for side in sides))
    match update:
        case Apply(Op.SELECT, (Apply(Op.LT | Op.LE as op, wide), *sides)) if (
            wide[0].type.is_float == kind.is_float and wide[0].type.bits > kind.bits
        ):
            narrow = [build.cast(side, kind) for side in wide]
            fit = (normal(build.cast(build.cast(w, kind), w.type)) is normal(w) for w in wide)
            in_order = wide[0].type.holds(kind) and all(fit)
            if set(narrow) == set(sides) and (kind.is_float or in_order):
                return build.select(build.apply(op, *narrow), *sides)
    return update


def extremum(recurrence: Recurrence) -> Solution | None:
    """`if (x > best) best = x`, which passes over a NaN in the data and keeps one in `best`."""
    for op in (Op.MAX, Op.MIN):
        if (value := _contender(op, recurrence.update, recurrence.variable)) is not None:
            record, start = Record(op, recurrence.variable, value, True), recurrence.start

            def solution(n: Poly, record: Record = record, start: Expr = start) -> Expr:
                top = recurrence.over(record.op, record.value, n)
                return build.select(_beats(record, top, start), top, start)

            return solution
    return None


def _contender(op: Op, update: Expr, variable: Carried) -> Expr | None:
    nothing = build.identity(op, variable.type)
    if update is variable:
        return nothing
    for condition, chosen, kept in choices(update):
        *guards, test = build.parts(Op.AND, condition)
        guard = build.all_of(guards)
        for record in _records(test, variable):
            if (record.op, record.best, record.value) == (op, kept, chosen):
                before = _contender(op, kept, variable)
                if before is None or variable in guard.free:
                    return None
                value = build.select(guard, chosen, nothing)
                return value if before is nothing else build.apply(op, before, value)
        if variable not in condition.free:
            then, otherwise = _contender(op, chosen, variable), _contender(op, kept, variable)
            return then and otherwise and build.select(condition, then, otherwise)
    return None


def extremum_after_nan(recurrence: Recurrence) -> Solution | None:
    """`best = best > x ? best : x`, which forgets everything up to the last NaN in the data."""
    if not recurrence.variable.type.is_float or (found := _forgetful(recurrence)) is None:
        return None
    op, forgets, value = found

    def solution(n: Poly) -> Expr:
        nan, last = build.identity(op, value.type), recurrence.position(Op.MAX, forgets, n)
        since = build.nonnegative(Poly.of(recurrence.index) - Poly.of(_HOLE))
        top = recurrence.over(op, build.select(since, value, nan), n)
        start = build.select(build.nonnegative(last), nan, recurrence.start)
        return build.apply(op, start, substitute(top, {_HOLE: last}))

    return solution


def _forgetful(recurrence: Recurrence) -> tuple[Op, Expr, Expr] | None:
    """The update as `op(forgets ? NaN : best, value)`, which is also the form of its solution."""
    best = recurrence.variable
    for condition, kept, value in choices(recurrence.update):
        for record in _records(condition, best):
            if record.best is kept is best and record.value is value:
                return (
                    Op.MIN if record.op is Op.MAX else Op.MAX,
                    build.apply(Op.NE, value, value),
                    value,
                )
    match recurrence.update:
        case Apply(Op.MIN | Op.MAX as op, (Apply(Op.SELECT, (forgets, nan, kept)), value)):
            plain = kept is best and nan is build.identity(op, best.type)
            return (op, forgets, value) if plain and best not in forgets.free | value.free else None
    return None


# Stands for a value that must not be renamed along with the loop's index.
_HOLE = Carried("hole", Type.I64)


def own_record(recurrence: Recurrence) -> Solution | None:
    """`if (x[i] > x[best]) best = i`."""
    variable = recurrence.variable
    for condition, chosen in assignments(recurrence):
        for record in _records(condition, variable):
            becomes = _plain_indices(substitute(record.best, {variable: chosen}))
            if recurrence.index not in record.best.free and normal(becomes) is normal(record.value):
                first = substitute(record.best, {variable: recurrence.start})
                return _at_record(recurrence, record, first, chosen)
    return None


def _plain_indices(expr: Expr) -> Expr:
    return transform(expr, lambda e: e.value if isinstance(e, Exact) else e)


def _at_record(recurrence: Recurrence, record: Record, first: Expr, chosen: Expr) -> Solution:
    def solution(n: Poly) -> Expr:
        top = recurrence.over(record.op, record.value, n)
        hole = Carried("record", top.type)
        reached = build.apply(Op.EQ, record.value, hole)
        op = Op.MIN if record.strict else Op.MAX
        if _is_rising(chosen, recurrence.index):
            found = build.select(reached, chosen, build.identity(op, chosen.type))
            value = substitute(recurrence.over(op, found, n), {hole: top})
        else:
            where = substitute(recurrence.position(op, reached, n), {hole: top})
            value = recurrence.at(chosen, Poly.of(where))
        some = build.nonnegative(n - 1) if not (record.strict or top.type.is_float) else None
        wins = build.all_of(filter(None, [some, _beats(record, top, first)]))
        return build.select(wins, value, recurrence.start)

    return solution


def _is_rising(value: Expr, index: Index) -> bool:
    split = value.value.linear(index) if isinstance(value, Exact) else None
    return split is not None and (split[0].value or 0) > 0
