"""Giving a statement's indices short names, and the origin and direction that read best."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence

from konrul.einsum import build
from konrul.einsum.expr import ZERO, Expr, Index, Load, Poly, Range, Reduce, Storage, walk
from konrul.einsum.program import Write
from konrul.einsum.rewrite import rebuild, substitute, substitute_poly
from konrul.einsum.views import natural_view


def letters(taken: Collection[str], first: str = "ijklmnpqrs") -> Iterator[str]:
    names = itertools.chain(first, (f"{first[0]}{number}" for number in itertools.count(1)))
    return (name for name in names if name not in taken)


def tidy_write(write: Write, taken: Collection[str]) -> Write:
    ranges = list(write.ranges)
    if not any(other.index in r.free for r in ranges for other in ranges):
        axes = _subscripts(write.target)
        ranges.sort(
            key=lambda r: next((at for at, s in enumerate(axes) if r.index in s.free), len(axes))
        )
    exprs = [write.target, write.value, write.guard]
    tidied, (target, value, guard) = _rebound(ranges, exprs, set(taken), has_target=True)
    assert isinstance(target, Load)
    return type(write)(target, value, tidied, guard)


def tidy(expr: Expr, taken: Collection[str]) -> Expr:
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            if isinstance(node, Reduce):
                ranges, (body,) = _rebound(node.ranges, [node.body], set(taken), has_target=False)
                done[node] = build.reduction(node.op, ranges, body)
            else:
                done[node] = rebuild(node, list(map(visit, node.children)))
        return done[node]

    return visit(expr)


def _rebound(
    ranges: Sequence[Range], exprs: list[Expr], taken: set[str], has_target: bool
) -> tuple[tuple[Range, ...], list[Expr]]:
    done: list[Range] = []
    rest = list(ranges)
    while rest:
        r, index = rest.pop(0), Index(next(letters(taken)))
        sign, offset = _origin(r, exprs, has_target)
        first, last = (offset + end * sign for end in (r.start, r.stop - 1))
        start, stop = (first, last + 1) if sign > 0 else (last, first + 1)
        done.append(Range(index, *(Poly.of(tidy(bound, taken)) for bound in (start, stop))))
        taken.add(index.name)
        values: dict[Expr, Expr] = {r.index: (Poly.of(index) - offset) * sign}
        rest = [
            Range(o.index, substitute_poly(o.start, values), substitute_poly(o.stop, values))
            for o in rest
        ]
        exprs = [substitute(expr, values) for expr in exprs]
    return tuple(done), [tidy(expr, taken) for expr in exprs]


def _subscripts(load: Load) -> tuple[Poly, ...]:
    if load.array.storage is Storage.TEMPORARY:
        return load.subscripts
    return natural_view(load).from_start().subscripts(load) or load.subscripts


def _origin(r: Range, exprs: Sequence[Expr], has_target: bool) -> tuple[int, Poly]:
    """The sign and offset of the subscript that should become the bare index."""
    target = exprs[0] if has_target else None
    if (
        isinstance(target, Load)
        and target.array.storage is Storage.TEMPORARY
        and Poly.of(r.index) in target.subscripts
    ):
        return 1, ZERO
    outer = frozenset().union(*(e.indices for e in exprs))
    found = []
    for load in (node for node in walk(*exprs) if isinstance(node, Load)):
        for subscript in _subscripts(load):
            split = subscript.linear(r.index)
            if split and split[0].value in (1, -1) and _is_plain(split[1], outer):
                found.append((load is target, (split[0].constant, split[1])))
    origins = [origin for _, origin in found]
    if found and found[0][0] and (origins[0][1].value is not None or origins[0][0] < 0):
        return origins[0]
    if origins and all(sign < 0 for sign, _ in origins):
        return origins[0]
    # A range that shrinks as an outer index grows is the rest of a row.
    if shrinking := [
        t for t in r.extent.terms if t[1] < 0 and len(t[0]) == 1 and isinstance(t[0][0], Index)
    ]:
        return 1, -Poly(tuple(shrinking)) - min(r.extent.constant, 0) - r.start
    if not origins or (1, ZERO) in origins:
        return 1, ZERO
    offset = origins[0][1]
    return origins[0] if len(set(origins)) == 1 or offset.value is not None else (1, ZERO)


def _is_plain(offset: Poly, outer: Collection[Index]) -> bool:
    """Whether it would make a readable bound: a sum of names and loads that are in scope."""
    named = all(index in outer and index.name.isidentifier() for index in offset.indices)
    simple = (
        len(m) < 2 and all(isinstance(a, Index | Load) or not a.indices for a in m)
        for m, _ in offset.terms
    )
    return named and all(simple)
