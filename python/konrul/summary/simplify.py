"""Rewriting expressions with the facts that hold at each of their parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from konrul.einsum import build
from konrul.einsum.expr import (
    FALSE,
    ZERO,
    Apply,
    Const,
    Expr,
    Load,
    Op,
    Poly,
    Range,
    Reduce,
    is_total,
)
from konrul.einsum.program import Write
from konrul.einsum.rewrite import rebuild, substitute, substitute_ranges
from konrul.einsum.types import Type
from konrul.summary import smt
from konrul.summary.facts import Facts
from konrul.summary.integers import Exact


class Rewriter:
    """Applies `change`, children first, to the subexpressions that `matters` does not rule out."""

    def __init__(
        self, change: Callable[[Expr, Facts], Expr], matters: Callable[[Expr], bool]
    ) -> None:
        self.change = change
        self.matters = matters
        self.done: dict[tuple[tuple[Range, ...], tuple[Expr, ...]], dict[Expr, Expr]] = {}

    def expr(self, node: Expr, facts: Facts) -> Expr:
        if not self.matters(node):
            return node
        done = self.remembered(facts)
        if node not in done:
            done[node] = self.change(self._children(node, facts), facts)
        return done[node]

    def remembered(self, facts: Facts) -> dict[Expr, Expr]:
        return self.done.setdefault((facts.ranges, facts.conditions), {})

    def ranges(self, ranges: Sequence[Range], facts: Facts) -> tuple[Range, ...]:
        done: list[Range] = []
        for r in ranges:
            start, stop = (Poly.of(self.expr(b, facts.inside(done))) for b in (r.start, r.stop))
            done.append(Range(r.index, start, stop))
        return tuple(done)

    def write(self, write: Write, facts: Facts) -> Write:
        write = renamed(write, facts)
        ranges = self.ranges(write.ranges, facts)
        guard = self.expr(write.guard, facts.inside(ranges))
        facts = facts.inside(ranges).given(guard)
        subscripts = tuple(Poly.of(self.expr(s, facts)) for s in write.target.subscripts)
        target = Load(write.target.array, subscripts)
        return type(write)(target, self.expr(write.value, facts), ranges, guard)

    def _children(self, node: Expr, facts: Facts) -> Expr:
        match node:
            case Reduce(op, ranges, body):
                ranges, names = substitute_ranges(ranges, {}, facts.indices)
                ranges = self.ranges(ranges, facts)
                body = self.expr(substitute(body, names), facts.inside(ranges))
                return build.reduction(op, ranges, body)
            case Apply(Op.SELECT, (condition, then, otherwise)):
                condition = self.expr(condition, facts)
                if isinstance(condition, Const):
                    return self.expr(then if condition.value else otherwise, facts)
                return build.select(
                    condition,
                    self._given(then, facts, condition),
                    self._given(otherwise, facts, build.negate(condition)),
                )
            case Apply(Op.AND | Op.OR as op, (left, right), Type.BOOL):
                left = self.expr(left, facts)
                known = left if op is Op.AND else build.negate(left)
                return build.apply(op, left, self._given(right, facts, known))
        return rebuild(node, [self.expr(child, facts) for child in node.children])

    def _given(self, node: Expr, facts: Facts, condition: Expr) -> Expr:
        """Conditions on data, and on whatever it does not use, are left out.

        They would make a shared term differ at each use.
        """
        if not self.matters(node):
            return node

        def bears(unknown: Expr) -> bool:
            if unknown.type is Type.BOOL:
                return unknown in _tests_in(node)
            return not (unknown.free.isdisjoint(node.free) and unknown.free.isdisjoint(facts.sizes))

        tests = filter(smt.is_interpreted, build.parts(Op.AND, condition))
        # Flags that it does not use may still settle it, through what is known of them together.
        of_flags = node.type is Type.BOOL and facts.assumed.is_setting(node)
        near = (test for test in tests if of_flags or any(map(bears, smt.unknowns(test))))
        return self.expr(node, facts.given(build.all_of(near)))


class _Simplifier(Rewriter):
    def remembered(self, facts: Facts) -> dict[Expr, Expr]:
        return facts.simplified


def renamed(write: Write, facts: Facts) -> Write:
    """The same write, with indices that are not in use."""
    if facts.indices.isdisjoint(r.index for r in write.ranges):
        return write
    return substitute_write(write, {}, facts)


def substitute_write(write: Write, values: dict[Expr, Expr], facts: Facts) -> Write:
    ranges, inner = substitute_ranges(write.ranges, values, facts.indices)
    target = substitute(write.target, inner)
    assert isinstance(target, Load)
    value, guard = substitute(write.value, inner), substitute(write.guard, inner)
    return replace(write, target=target, value=value, ranges=ranges, guard=guard)


def simplify(expr: Expr, facts: Facts) -> Expr:
    return simplifier().expr(expr, facts)


def simplify_poly(poly: Poly, facts: Facts) -> Poly:
    return Poly.of(simplify(poly, facts))


def simplifier() -> Rewriter:
    return _Simplifier(_settle, _has_cases)


def count(extent: Poly, facts: Facts) -> Poly:
    """How many points a range of this extent has."""
    return simplify_poly(build.maximum(extent), facts)


@lru_cache(maxsize=1 << 16)
def _has_cases(expr: Expr) -> bool:
    if expr.type is Type.BOOL or isinstance(expr, Exact):
        return True
    return (isinstance(expr, Apply) and expr.type is Type.INT) or any(
        map(_has_cases, expr.children)
    )


@lru_cache(maxsize=1 << 14)
def _tests_in(expr: Expr) -> frozenset[Expr]:
    own = smt.unknowns(expr) if expr.type is Type.BOOL else frozenset()
    return own.union(*map(_tests_in, expr.children))


def _settle(expr: Expr, facts: Facts) -> Expr:
    match expr:
        case Exact(kind, value):
            return build.cast(value, kind)
        case Poly(atom=Apply() as atom) if atom.type is Type.INT:
            settled = _settle_atom(atom, facts)
            return expr if settled is None else settled
        case Apply(Op.AND | Op.OR as op, _, Type.BOOL):
            return _essential(op, build.parts(op, expr), facts)
        case _ if expr.type is Type.BOOL:
            return facts.decide(expr)
        case Apply(type=Type.INT):
            return _settle(Poly.of(expr), facts)
    return expr


def _essential(op: Op, parts: list[Expr], facts: Facts) -> Expr:
    """Without the tests that later ones make pointless. A test that may protect another stays."""
    if op is Op.OR:
        return build.negate(_essential(Op.AND, list(map(build.negate, parts)), facts))
    if all(map(is_total, parts)):
        for part in parts[:-1]:
            rest = [other for other in parts if other is not part]
            related = any(smt.unknowns(part) & smt.unknowns(other) for other in rest)
            if related and facts.given(build.all_of(rest)).proves(part):
                parts = rest
    return build.all_of(parts)


def _settle_atom(atom: Apply, facts: Facts) -> Poly | None:
    if atom.op is Op.SELECT:
        return None
    a, b = map(Poly.of, atom.args)
    if atom.op in (Op.MIN, Op.MAX):
        for holds in (facts.shows, facts.proves):
            for larger, smaller in ((a, b), (b, a)):
                if holds(build.nonnegative(larger - smaller)):
                    return larger if atom.op is Op.MAX else smaller
        return None
    if not facts.proves(build.nonnegative(b - 1)):
        return None
    if atom.op is Op.DIV and not facts.proves(build.nonnegative(a)):
        return None
    quotient, rest = a.divide(b)
    if b.value is None or quotient is not ZERO or a.indices:
        for step in (0, -1):
            if facts.proves(build.within(rest - b * step, ZERO, b)):
                return quotient + step
    if b.value is None and quotient is not ZERO and not rest.children:
        return None
    return build.floordiv(a, b) if b.value else quotient + build.floordiv(rest, b)


def is_void(write: Write, facts: Facts) -> bool:
    """Whether it is plain that it writes nothing."""
    empty = (facts.shows(build.nonnegative(-r.extent)) for r in write.ranges)
    return write.guard is FALSE or any(empty)
