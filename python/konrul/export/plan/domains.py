"""Ranges in the form that planning expects: from zero where possible, and never shadowing."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from konrul.einsum import build
from konrul.einsum.expr import ZERO, Apply, Expr, Index, Load, Op, Poly, Range, Reduce
from konrul.einsum.program import If, Loop, Return, Statement, Write
from konrul.einsum.rewrite import rebuild, substitute, substitute_poly, substitute_ranges
from konrul.export.plan.bounds import extreme, follows
from konrul.export.plan.traverse import Body, map_expressions
from konrul.export.plan.views import indices_of


@dataclass(frozen=True)
class Domain:
    """Other ranges for the same points: where `inside` holds, an old index is `values[index]`."""

    ranges: tuple[Range, ...]
    values: dict[Expr, Expr]
    inside: Expr

    def reduction(self, old: Reduce) -> Expr:
        unit = build.identity(old.op, old.type)
        body = build.select(self.inside, substitute(old.body, self.values), unit)
        return build.reduction(old.op, self.ranges, body)

    def write(self, old: Write) -> Write:
        target, value, guard = (
            substitute(expr, self.values) for expr in (old.target, old.value, old.guard)
        )
        assert isinstance(target, Load)
        guard = build.all_of([self.inside, guard])
        return replace(old, target=target, value=value, ranges=self.ranges, guard=guard)


def is_box(ranges: Sequence[Range], outer: Sequence[Range] = ()) -> bool:
    varying = indices_of([*outer, *ranges])
    return all(r.free.isdisjoint(varying) for r in ranges)


def boxed(ranges: Sequence[Range], outer: Sequence[Range] = ()) -> Domain | None:
    """The smallest box around a triangle. There is none where the bounds are data."""
    box: list[Range] = []
    values: dict[Expr, Expr] = {}
    inside = []
    for r in ranges:
        start, stop = substitute_poly(r.start, values), substitute_poly(r.stop, values)
        low, high = extreme(Op.MIN, start, [*outer, *box]), extreme(Op.MAX, stop, [*outer, *box])
        if low is None or high is None:
            return None
        values[r.index] = position = Poly.of(r.index) + low
        box.append(Range(r.index, ZERO, high - low))
        inside += [build.nonnegative(position - start)] * (low is not start)
        inside += [build.nonnegative(stop - position - 1)] * (high is not stop)
    return Domain(tuple(box), values, build.all_of(inside))


def coalesced(ranges: Sequence[Range], exprs: Sequence[Expr], positive: Collection[Poly]) -> Domain:
    """One range for each run of ranges that the expressions only use as one.

    `positive` are extents known to be above zero: two negative ones would make a positive one.
    """
    result: list[Range] = []
    values: dict[Expr, Expr] = {}
    sure = [r.start is ZERO and (r.stop in positive or (r.stop.value or 0) > 0) for r in ranges]
    for at, r in enumerate(ranges):
        if at and sure[at - 1] and sure[at] and is_box(ranges):
            outer = result[-1]
            skew: dict[Expr, Expr] = {r.index: Poly.of(r.index) - Poly.of(outer.index) * r.stop}
            if not any(outer.index in substitute(substitute(e, values), skew).free for e in exprs):
                values[outer.index] = ZERO
                result[-1] = Range(r.index, ZERO, outer.stop * r.stop)
                continue
        result.append(r)
    return Domain(tuple(result), values, build.all_of([]))


def normalise(body: Sequence[Statement], loops: tuple[Index, ...] = ()) -> Body:
    def visit(statement: Statement) -> Statement:
        match statement:
            case If(condition, then, otherwise):
                condition = normalise_expr(condition, loops)
                return If(condition, normalise(then, loops), normalise(otherwise, loops))
            case Loop(r, inner):
                (r,), renamed = substitute_ranges([_normalise_bounds(r, loops, ())], {}, loops)
                inner = map_expressions(inner, lambda expr: substitute(expr, renamed))
                return Loop(r, normalise(inner, (*loops, r.index)))
            case Return(value):
                return Return(normalise_expr(value, loops))
        write = _rebase(statement.ranges, loops, ()).write(statement)
        axes = indices_of(write.ranges)
        return map_expressions([write], lambda expr: normalise_expr(expr, loops, axes))[0]

    return tuple(map(visit, body))


def normalise_expr(expr: Expr, loops: tuple[Index, ...] = (), axes: tuple[Index, ...] = ()) -> Expr:
    """`loops` are the indices of sequential loops, and `axes` the other indices in scope."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            if isinstance(node, Reduce):
                done[node] = _normalise_reduction(node, loops, axes)
            else:
                done[node] = rebuild(node, [visit(child) for child in node.children])
        return done[node]

    return visit(expr)


def _normalise_reduction(node: Reduce, loops: tuple[Index, ...], axes: tuple[Index, ...]) -> Expr:
    result = _rebase(node.ranges, loops, axes).reduction(node)
    if not isinstance(result, Reduce):
        return result
    if len(result.ranges) > len(node.ranges):  # it absorbed the reduction inside it
        return _normalise_reduction(result, loops, axes)
    axes += indices_of(result.ranges)
    ranges = tuple(_normalise_bounds(r, loops, axes) for r in result.ranges)
    return Reduce(result.op, ranges, normalise_expr(result.body, loops, axes))


def _normalise_bounds(r: Range, loops: tuple[Index, ...], axes: tuple[Index, ...]) -> Range:
    return Range(r.index, *(Poly.of(normalise_expr(end, loops, axes)) for end in (r.start, r.stop)))


def _rebase(ranges: Sequence[Range], loops: Collection[Index], axes: Collection[Index]) -> Domain:
    ranges, renamed = substitute_ranges(ranges, {}, {*loops, *axes})
    varying = {*axes, *indices_of(ranges)}
    result, inside = [], []
    values: dict[Expr, Expr] = {}
    for r in ranges:
        start, stop = substitute_poly(r.start, values), substitute_poly(r.stop, values)
        # A window that is clamped at the edges becomes a whole window and a condition.
        starts, stops = _options(Op.MAX, start), _options(Op.MIN, stop)
        windows = [
            (a, b)
            for a in starts
            for b in stops
            if varying.isdisjoint((b - a).free) and not varying.isdisjoint(a.free)
        ]
        first, last = windows[0] if windows else (start, stop)
        moves = not varying.isdisjoint(first.free)
        origin = ZERO if moves and not windows else first
        position = Poly.of(r.index) + origin
        if origin is not ZERO:
            values[r.index] = position
        result.append(Range(r.index, first - origin, last - origin))
        if windows:
            inside += [build.nonnegative(position - a) for a in starts if a is not first]
            inside += [build.nonnegative(b - position - 1) for b in stops if b is not last]
    values |= {old: substitute(new, values) for old, new in renamed.items()}
    condition = build.all_of(part for part in inside if not follows(part, ()))
    return Domain(tuple(result), values, condition)


def _options(op: Op, bound: Poly) -> list[Poly]:
    """The values of which a bound is the least (MIN) or the greatest (MAX)."""
    for atoms, factor in bound.terms:
        match atoms:
            case (Apply(Op.MIN | Op.MAX as inner, args) as atom,) if atom.type is bound.type:
                if (inner is op) == (factor > 0):
                    choices = (bound.replace({atom: arg}) for arg in args)
                    return [option for choice in choices for option in _options(op, choice)]
    return [bound]
