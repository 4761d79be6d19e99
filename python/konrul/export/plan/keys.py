"""Telling when two reductions are the same."""

from __future__ import annotations

from collections.abc import Sequence

from konrul.einsum.expr import (
    Expr,
    Index,
    Poly,
    Range,
    Reduce,
    walk,
)
from konrul.einsum.rewrite import substitute, substitute_poly, transform


def key(node: Reduce, kept: Sequence[Range], guard: Expr) -> tuple[object, ...]:
    """The same for equal reductions, whatever their indices are called."""
    values: dict[Expr, Expr] = {r.index: Poly.of(Index(f"#{n}")) for n, r in enumerate(kept)}
    ends = (substitute_poly(end, values) for r in kept for end in (r.start, r.stop))
    return transform(substitute(node, values), _rename), substitute(guard, values), *ends


def _rename(node: Expr) -> Expr:
    if not isinstance(node, Reduce):
        return node
    depth = sum(len(n.ranges) for n in walk(node) if isinstance(n, Reduce))
    names = [Index(f"#{depth}.{at}") for at in range(len(node.ranges))]
    values: dict[Expr, Expr] = {
        r.index: Poly.of(n) for r, n in zip(node.ranges, names, strict=True)
    }
    ranges = (
        Range(name, substitute_poly(r.start, values), substitute_poly(r.stop, values))
        for r, name in zip(node.ranges, names, strict=True)
    )
    return Reduce(node.op, tuple(ranges), substitute(node.body, values))
