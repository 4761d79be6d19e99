"""Reductions over boxes, triangles, prefixes and ranges whose bounds are data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from konrul.einsum import build
from konrul.einsum.expr import (
    ZERO,
    Array,
    Expr,
    Index,
    Load,
    Op,
    Poly,
    Range,
    Reduce,
    Scalar,
    Storage,
)
from konrul.einsum.rewrite import substitute
from konrul.einsum.types import Type
from konrul.export.plan.bounds import extreme, nonempty
from konrul.export.plan.domains import boxed, is_box, normalise_expr
from konrul.export.plan.products import as_product
from konrul.export.plan.views import view_of
from konrul.export.python.code import Code, call, infix, quoted, suffix
from konrul.export.python.dialects import REDUCTIONS
from konrul.export.python.matmul import matmul
from konrul.export.python.scope import Axes, Axis, Scope, Value

if TYPE_CHECKING:
    from konrul.export.python.vectorise import Vectoriser


def reduction(evaluate: Vectoriser, node: Reduce, scope: Scope) -> Value:
    op, ranges, body = node.op, node.ranges, node.body
    count = next(n for n in range(len(ranges), -1, -1) if is_box(ranges[:n], scope.ranges))
    if 0 < count < len(ranges) or (count == 0 and len(ranges) > 1):
        count = max(count, 1)
        return reduction(
            evaluate, Reduce(op, ranges[:count], Reduce(op, ranges[count:], body)), scope
        )
    if count == 0:
        if scan := _scan(evaluate, node, scope):
            return scan
        if box := boxed(ranges, scope.ranges):
            return evaluate.array(box.reduction(node), scope)
        return _segments(evaluate, node, scope)
    if (shorter := _without_repeats(node)) is not None:
        return evaluate.array(shorter, scope)
    if any(r.start is not ZERO for r in ranges):
        return evaluate.array(normalise_expr(node, (), scope.indices), scope)
    inner = evaluate.enter(scope, ranges)
    if (product := as_product(node, scope.ranges)) and node.type is not Type.BOOL:
        return matmul(evaluate, product, inner)
    value, summed = evaluate.array(body, inner), inner.indices[len(scope.axes) :]
    if not set(summed) <= set(value.axes):
        value = evaluate.spread(value, inner.union(value, Value(value.code, summed)), inner)
    dims = [at for at, index in enumerate(value.axes) if index in summed]
    kept = tuple(index for index in value.axes if index not in summed)
    return Value(evaluate.dialect.reduce(op, node.type, value.code, dims), kept)


def _without_repeats(node: Reduce) -> Expr | None:
    """A range that the terms do not depend on needs no axis, however long it is."""
    idle = [r for r in node.ranges if r.index not in node.body.free]
    if not idle or node.op in (Op.MUL, Op.XOR) or node.type is Type.BOOL:
        return None
    total = build.reduction(node.op, [r for r in node.ranges if r not in idle], node.body)
    for r in idle if node.op is Op.ADD else ():
        total = build.apply(Op.MUL, total, build.cast(r.extent, node.type))
    some = build.all_of(nonempty(node.ranges))
    return build.select(some, total, build.identity(node.op, node.type))


def _scan(evaluate: Vectoriser, node: Reduce, scope: Scope) -> Value | None:
    """Where only one end of the range moves, each result is a prefix of one running total."""
    (r,), axes = node.ranges, scope.indices
    position = Poly.of(r.index)
    fixed_start = r.start.indices.isdisjoint(axes)
    moving = view_of(r.extent, axes)
    if not (fixed_start or r.stop.indices.isdisjoint(axes)) or len(moving.indices) != 1:
        return None
    if scope.masks or moving.indices[0] in node.body.free or moving.offset.indices & set(axes):
        return None
    (index,), longest = moving.indices, extreme(Op.MAX, r.extent, scope.ranges)
    assert longest is not None
    body = substitute(
        node.body, {r.index: r.start + position if fixed_start else r.stop - position - 1}
    )
    inner = evaluate.enter(scope, [Range(r.index, ZERO, longest)])
    terms = evaluate.array(body, inner)
    terms = evaluate.spread(terms, (*scope.union(terms), r.index), inner)
    counts = evaluate(build.maximum(r.extent), scope).code
    totals = call("_scan", quoted(REDUCTIONS[node.op]), terms.code, counts)
    return Value(totals, (*terms.axes[:-1], index))


@dataclass(frozen=True)
class Ragged:
    """A range whose bounds are data, and the axes that they use, listed as one axis of points."""

    scope: Scope
    values: dict[Expr, Expr]
    merged: Axes
    counts: Code


def ragged(evaluate: Vectoriser, r: Range, scope: Scope, axes: Axes) -> Ragged:
    """`axes` are those that the code inside may use."""
    start = evaluate.array(r.start, scope)
    counts, mask = evaluate.array(build.maximum(r.extent), scope), evaluate.mask(scope, axes)
    merged = scope.union(start, counts, *[mask] if mask else [])
    lengths = evaluate.spread(counts, merged, scope).code
    if mask:
        lengths = infix("*", lengths, *evaluate.align([mask], merged))
    for condition in scope.conditions:
        if not (condition.value.axes or condition.branched):
            lengths = infix("*", lengths, call("bool", condition.value.code))
    points = call("_ragged", evaluate.spread(start, merged, scope).code, lengths)
    evaluate.names.suggest(points, "points")
    point = Index(evaluate.names.fresh("point"))
    values: dict[Expr, Expr] = {}
    for at, index in enumerate((*merged, r.index)):
        column = suffix(points, f"[{at}]", cheap=True)
        if index in merged and (block := scope.axis(index).block):
            column = infix("+", column, suffix(block, ".start", cheap=True))
        array = Array(f"{point.name}.{at}", Type.I64, Storage.TABLE)
        evaluate.lists[array] = column
        values[index] = Poly.of(Load(array, (Poly.of(point),)))
    total = Scalar(f"{point.name}.count", Type.U32)
    evaluate.lists[total] = call("len", suffix(points, "[0]", cheap=True))
    others = [axis for axis in scope.axes if axis.range.index not in merged]
    listed = Axis(Range(point, ZERO, Poly.of(total)), evaluate.lists[total])
    conditions = tuple(condition for condition in scope.conditions if not condition.value.axes)
    return Ragged(
        replace(scope, axes=(listed, *others), conditions=conditions), values, merged, lengths
    )


def _segments(evaluate: Vectoriser, node: Reduce, scope: Scope) -> Value:
    points = ragged(evaluate, node.ranges[0], scope, tuple(node.indices))
    terms = evaluate.array(substitute(node.body, points.values), points.scope)
    listed = Value(terms.code, points.scope.indices[:1])
    terms = evaluate.spread(terms, points.scope.union(listed, terms), points.scope)
    totals = call("_segments", quoted(REDUCTIONS[node.op]), terms.code, points.counts)
    return Value(totals, (*points.merged, *terms.axes[1:]))
