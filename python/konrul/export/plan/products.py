"""Sums of products as matrix products."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from konrul.einsum import build
from konrul.einsum.expr import ONE, Apply, Expr, Load, Op, Poly, Range, Reduce, walk
from konrul.export.plan.domains import is_box
from konrul.export.plan.views import View, indices_of, pitch, strided, volume

MOST_FACTORS = 8  # every way of splitting them is tried


@dataclass(frozen=True)
class Product:
    """`sum(inner, left[batch, rows, inner] * right[batch, inner, columns])`."""

    left: Expr
    right: Expr
    batch: tuple[Range, ...]
    rows: tuple[Range, ...]
    columns: tuple[Range, ...]
    inner: tuple[Range, ...]

    @property
    def is_matrix(self) -> bool:
        """Whether each operand is used many times over, so that arithmetic outweighs memory."""
        return bool(self.rows and self.columns)


def factors(term: Expr) -> list[Expr]:
    match term:
        case Apply(Op.MUL, args):
            return [factor for arg in args for factor in factors(arg)]
        case Apply(Op.NEG, (inner,)):
            return [build.const(-1, term.type), *factors(inner)]
    return [term]


def used(ranges: Sequence[Range], *exprs: Expr) -> tuple[Range, ...]:
    return tuple(r for r in ranges if any(r.index in expr.free for expr in exprs))


def multiply(terms: Collection[Expr], ranges: Sequence[Range]) -> Expr:
    """Small factors first, so that few multiplications are at full size."""
    ordered = sorted(terms, key=lambda term: volume(used(ranges, term)))
    return reduce(lambda a, b: build.apply(Op.MUL, a, b), ordered)


def as_product(node: Expr, outer: Sequence[Range]) -> Product | None:
    """The cheapest grouping of a sum's factors into two. No factor leaves the sum."""
    if not (isinstance(node, Reduce) and node.op is Op.ADD and is_box(node.ranges, outer)):
        return None
    ranges = (*outer, *node.ranges)
    options = [
        pair
        for pair in _halves(factors(node.body))
        if all(used(node.ranges, *side) == node.ranges for side in pair)
    ]
    if not options:
        return None
    best = min(options, key=lambda pair: sum(_cost(side, ranges) for side in pair))
    left, right = (multiply(side, ranges) for side in best)
    own = [r for r in outer if (r.index in left.free) != (r.index in right.free)]
    if own and own[-1].index in left.free:  # the result's innermost axis is a column
        left, right = right, left
    larger = max(left, right, key=lambda side: volume(used(ranges, side)))
    return Product(
        left,
        right,
        batch=tuple(r for r in used(outer, left) if r not in own),
        rows=in_memory_order(used(own, left), left),
        columns=in_memory_order(used(own, right), right),
        inner=in_memory_order(node.ranges, larger),
    )


def _halves(terms: Sequence[Expr]) -> Iterator[tuple[list[Expr], list[Expr]]]:
    if len(terms) <= MOST_FACTORS:
        for choice in itertools.product((0, 1), repeat=len(terms) - 1):
            sides: tuple[list[Expr], list[Expr]] = ([terms[0]], [])
            for side, term in zip(choice, terms[1:], strict=True):
                sides[side].append(term)
            yield sides


def _cost(terms: Sequence[Expr], ranges: Sequence[Range]) -> int:
    ordered = sorted(terms, key=lambda term: volume(used(ranges, term)))
    return sum(volume(used(ranges, *ordered[:stop])) for stop in range(2, len(terms) + 1))


def in_memory_order(ranges: Sequence[Range], operand: Expr) -> tuple[Range, ...]:
    for load in walk(operand):
        if isinstance(load, Load) and len(used(ranges, load)) == len(ranges):
            pitches = {r: pitch(load, r.index) for r in ranges}
            return tuple(sorted(ranges, key=lambda r: -pitches[r]))
    return tuple(ranges)


def reductions(expr: Expr, outer: Sequence[Range]) -> Iterator[tuple[Reduce, tuple[Range, ...]]]:
    """Every reduction at any depth, with the ranges around it."""
    seen, stack = set(), [expr]
    while stack:
        if (node := stack.pop()) in seen:
            continue
        seen.add(node)
        if isinstance(node, Reduce):
            yield node, tuple(outer)
            for child in node.children:
                yield from reductions(child, (*outer, *node.ranges))
        else:
            stack += reversed(node.children)


def merged_stride(view: View, ranges: Sequence[Range]) -> Poly | None:
    """The stride of nested ranges taken as one, if each steps over exactly the next."""
    for outer, inner in itertools.pairwise(ranges):
        if view.stride(outer.index) is not view.stride(inner.index) * inner.extent:
            return None
    return view.stride(ranges[-1].index)


def in_place(product: Product) -> Product:
    """Loop over outer rows or columns, where that spares copying an operand."""
    ranges = (*product.batch, *product.rows, *product.columns, *product.inner)
    batch, groups = product.batch, []
    for side, own in ((product.left, product.rows), (product.right, product.columns)):
        view = strided(side, indices_of(ranges))
        if view and merged_stride(view, product.inner):
            start = next(at for at in range(len(own)) if merged_stride(view, own[at:]))
            if ONE in (view.stride(own[-1].index), view.stride(product.inner[-1].index)):
                batch, own = (*batch, *own[:start]), own[start:]
        groups.append(own)
    return replace(product, batch=batch, rows=groups[0], columns=groups[1])
