"""Making one expression from another."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence

from konrul.einsum import build
from konrul.einsum.expr import Apply, Call, Expr, Index, Load, Node, Op, Poly, Range, Reduce


def rebuild(expr: Expr, children: Sequence[Expr]) -> Expr:
    """The same operation on other children."""
    if tuple(children) == expr.children:
        return expr
    match expr:
        case Poly():
            changed = zip(expr.children, children, strict=True)
            return expr.replace({old: new for old, new in changed if old is not new})
        case Load(array):
            return Load(array, tuple(map(Poly.of, children)))
        case Apply(Op.CAST):
            return build.cast(children[0], expr.type)
        case Apply(op):
            return build.apply(op, *children)
        case Call(function):
            return build.call(function, children, expr.type)
        case Reduce(op, ranges):
            bounds = map(Poly.of, children[:-1])
            ranges = tuple(Range(r.index, next(bounds), next(bounds)) for r in ranges)
            return build.reduction(op, ranges, children[-1])
    return type(expr)(*expr.fields[: -len(children)], *children)


def transform(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Apply `change` to every subexpression, children first."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            done[node] = change(rebuild(node, [visit(child) for child in node.children]))
        return done[node]

    return visit(expr)


def substitute(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """Replace free indices and scalars, renaming bound indices that would capture a value's."""
    done: dict[Expr, Expr] = dict(values)
    names = frozenset(values)

    def visit(node: Expr) -> Expr:
        if names.isdisjoint(node.free):
            return node
        if node not in done:
            if isinstance(node, Reduce):
                ranges, inner = substitute_ranges(node.ranges, values, node.free)
                done[node] = build.reduction(node.op, ranges, substitute(node.body, inner))
            else:
                done[node] = rebuild(node, [visit(child) for child in node.children])
        return done[node]

    return visit(expr)


def substitute_poly(poly: Poly, values: Mapping[Expr, Expr]) -> Poly:
    return Poly.of(substitute(poly, values))


def substitute_ranges(
    ranges: Sequence[Range], values: Mapping[Expr, Expr], taken: Collection[Node]
) -> tuple[tuple[Range, ...], dict[Expr, Expr]]:
    """Substitute in nested ranges, whose indices avoid `taken`; and what to substitute inside."""
    inner = dict(values)
    taken = {*taken, *(index for value in values.values() for index in value.indices)}
    result = []
    for r in ranges:
        start, stop = substitute_poly(r.start, inner), substitute_poly(r.stop, inner)
        index = r.index
        inner.pop(index, None)
        if index in taken:
            index = fresh(index.name, taken | {other.index for other in ranges})
            inner[r.index] = Poly.of(index)
        taken.add(index)
        result.append(Range(index, start, stop))
    return tuple(result), inner


def fresh(stem: str, taken: Collection[Node]) -> Index:
    names = (f"{stem}'{number}" for number in itertools.count())
    return next(index for index in map(Index, names) if index not in taken)
