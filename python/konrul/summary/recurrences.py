"""Closed forms for a value that a loop carries from one iteration to the next."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from konrul.einsum import build
from konrul.einsum.expr import FALSE, TRUE, ZERO, Apply, Call, Expr, Index, Op, Poly, Range
from konrul.einsum.rewrite import fresh, substitute, transform
from konrul.einsum.types import Type
from konrul.summary.facts import Carried
from konrul.summary.integers import Exact
from konrul.summary.normal import normal

Solution = Callable[[Poly], Expr]  # the value after so many iterations


@dataclass(frozen=True)
class Recurrence:
    """`variable` is `start` at first, and iteration `index` makes it `update`."""

    variable: Carried
    start: Expr
    update: Expr
    index: Index

    def at(self, value: Expr, iteration: Poly) -> Expr:
        return substitute(value, {self.index: iteration})

    def over(self, op: Op, body: Expr, iterations: Poly) -> Expr:
        own = self.index
        if own in iterations.free:
            own = fresh(own.name, body.free | iterations.free)
        return build.reduction(op, [Range(own, ZERO, iterations)], self.at(body, Poly.of(own)))

    def position(self, op: Op, condition: Expr, iterations: Poly) -> Poly:
        """The first (MIN) or last (MAX) iteration in which the condition holds, if one does."""
        never = build.identity(op, Type.I64)
        here = build.cast(Poly.of(self.index), Type.I64)
        return Poly.of(self.over(op, build.select(condition, here, never), iterations))


@dataclass(frozen=True)
class Record:
    """A test for a new largest or smallest value: `best < value`, or one of its like."""

    op: Op
    best: Expr
    value: Expr
    strict: bool


def solve(recurrence: Recurrence) -> Solution | None:
    """The update may use no other carried value."""
    if recurrence.variable not in recurrence.update.free:
        return lambda n: build.select(
            build.nonnegative(n - 1), recurrence.at(recurrence.update, n - 1), recurrence.start
        )
    rules = (_reduction, _extremum, _extremum_after_nan, _any_or_all, _own_record, _last_assignment)
    return next(filter(None, (rule(recurrence) for rule in rules)), None)


def solve_follower(follower: Recurrence, leader: Recurrence) -> Solution | None:
    """A value that is set whenever the leader sets a record, as an argmax is."""
    for condition, chosen in _assignments(follower):
        for record in _records(condition, leader.variable):
            unknown = {follower.variable, leader.variable} & (chosen.free | record.value.free)
            updates = (
                build.select(condition, record.value, leader.variable),
                build.apply(record.op, leader.variable, record.value),
            )
            same = normal(leader.update) in map(normal, updates[: 2 - leader.start.type.is_float])
            if record.best is leader.variable and same and not unknown:
                return _at_record(follower, record, leader.start, chosen)
    return None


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


def _records(condition: Expr, variable: Carried) -> list[Record]:
    match condition:
        case Apply(Op.LT | Op.LE as op, (low, high)) if low.type is not Type.INT:
            both = (Record(Op.MAX, low, high, op is Op.LT), Record(Op.MIN, high, low, op is Op.LT))
            return [r for r in both if variable in r.best.free and variable not in r.value.free]
    return []


def _choices(update: Expr) -> list[tuple[Expr, Expr, Expr]]:
    """A select, read both ways round: the condition, what it picks, and what it does not."""
    match update:
        case Apply(Op.SELECT, (condition, then, otherwise)):
            return [(condition, then, otherwise), (build.negate(condition), otherwise, then)]
    return []


def _assignments(recurrence: Recurrence) -> list[tuple[Expr, Expr]]:
    return [
        (condition, chosen)
        for condition, chosen, kept in _choices(recurrence.update)
        if kept is recurrence.variable and kept not in chosen.free
    ]


def _beats(record: Record, value: Expr, best: Expr) -> Expr:
    low, high = (best, value) if record.op is Op.MAX else (value, best)
    return build.apply(Op.LT if record.strict else Op.LE, low, high)


def _extremum(recurrence: Recurrence) -> Solution | None:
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
    for condition, chosen, kept in _choices(update):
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


def _extremum_after_nan(recurrence: Recurrence) -> Solution | None:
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
    for condition, kept, value in _choices(recurrence.update):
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


# Stands for a value that must not be renamed along with the loop's index.
_HOLE = Carried("hole", Type.I64)


def _own_record(recurrence: Recurrence) -> Solution | None:
    """`if (x[i] > x[best]) best = i`."""
    variable = recurrence.variable
    for condition, chosen in _assignments(recurrence):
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


def _last_assignment(recurrence: Recurrence) -> Solution | None:
    """`if (condition) variable = value`."""
    for condition, chosen in _assignments(recurrence):
        if recurrence.variable not in condition.free:

            def solution(n: Poly, condition: Expr = condition, chosen: Expr = chosen) -> Expr:
                last = recurrence.position(Op.MAX, condition, n)
                value = recurrence.at(chosen, last)
                return build.select(build.nonnegative(last), value, recurrence.start)

            return solution
    return None
