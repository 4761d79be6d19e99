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
        sign, offset = _origin(r.index, exprs, has_target)
        if shrinking := [
            t for t in r.extent.terms if t[1] < 0 and any(isinstance(a, Index) for a in t[0])
        ]:
            sign, offset = (
                1,
                -Poly(tuple(shrinking)) - min(r.extent.constant, 0) - r.start,
            )  # the rest of a row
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


def _origin(index: Index, exprs: Sequence[Expr], has_target: bool) -> tuple[int, Poly]:
    """The sign and offset of the subscript that should become the bare index."""
    found = []
    for load in (node for node in walk(*exprs) if isinstance(node, Load)):
        for subscript in _subscripts(load):
            split = subscript.linear(index)
            if split and split[0].value in (1, -1):
                outside = split[1].indices <= frozenset().union(*(e.indices for e in exprs))
                later = any("%" in other.name or "'" in other.name for other in split[1].indices)
                quotients = any(
                    a.indices and not isinstance(a, Index | Load) for a in split[1].children
                )
                if outside and not later and not quotients:
                    found.append((load is exprs[0] and has_target, split[0].constant, split[1]))
    origins = [(sign, offset) for _, sign, offset in found]
    if not origins:
        return 1, ZERO
    is_target, sign, offset = found[0]
    if is_target and (offset.value is not None or offset.indices or sign < 0):
        return sign, offset
    if (1, ZERO) in origins:
        return 1, ZERO
    return (
        (sign, offset)
        if len(set(origins)) == 1 or offset.value is not None or offset.indices or sign < 0
        else (1, ZERO)
    )
