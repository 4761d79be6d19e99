"""Turning `+=` into plain assignment wherever no two points share a target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import FALSE, ONE, TRUE, ZERO, Apply, Expr, Load, Op, Range
from konrul.einsum.program import Accumulate, Assign, If, Return, Statement, Write
from konrul.export.plan.bounds import follows, is_nonnegative, nonempty
from konrul.export.plan.domains import boxed, is_box
from konrul.export.plan.traverse import map_leaves, reads_memory
from konrul.export.plan.views import indices_of, pitch, typical, view_of


def separate(write: Write | Return) -> list[Statement]:
    """After this an `Accumulate` is a true scatter, and a box's ranges are in memory order."""
    if isinstance(write, Return):
        return [write]
    if isinstance(write, Accumulate):
        write = _sum_unused(write)
    result = _as_assignment(write) if isinstance(write, Accumulate) else write
    if not is_box(write.ranges):
        return [result]
    target = write.target
    ordered = tuple(sorted(write.ranges, key=lambda r: -pitch(target, r.index)))
    body = map_leaves([result], lambda leaf: [replace(leaf, ranges=ordered)])  # type: ignore[arg-type]
    # A size or a stride may lie in memory that is not read when an earlier range is empty.
    sizes = [*(r.extent for r in write.ranges[1:]), *target.subscripts]
    if write.ranges and (isinstance(result, If) or reads_memory(sizes)):
        return [If(build.all_of(nonempty(write.ranges)), body)]
    return list(body)


def _as_assignment(write: Accumulate) -> Statement:
    match write.value:
        case Apply(Op.NEG, (term,)):
            total = build.apply(Op.SUB, write.target, term)
        case term:
            total = build.apply(Op.ADD, write.target, term)
    plain = Assign(write.target, total, write.ranges, write.guard)
    box = boxed(write.ranges)
    condition = distinct(box.write(write).target, box.ranges) if box else FALSE
    if reads_memory([condition]) and not is_box(write.ranges):
        return write
    if condition is TRUE or condition is FALSE:
        return plain if condition is TRUE else write
    return If(condition, (plain,), (write,))


def _sum_unused(write: Accumulate) -> Accumulate:
    """Indices that the target does not use become a sum."""
    kept: list[Range] = []
    for r in reversed(write.ranges):
        if r.index in write.target.free or any(r.index in inner.free for inner in kept):
            kept.insert(0, r)
    summed = [r for r in write.ranges if r not in kept]
    if not summed or not write.guard.indices.isdisjoint(indices_of(summed)):
        return write
    # Where the sum has no terms the target is not touched, and need not exist.
    if not is_box(summed):
        return write
    guard = build.all_of([*nonempty(summed), write.guard])
    value = build.reduction(Op.ADD, summed, write.value)
    return Accumulate(write.target, value, tuple(kept), guard)


def distinct(target: Load, box: Sequence[Range]) -> Expr:
    """A condition under which every point of a box has its own element."""
    indices, facts = indices_of(box), nonempty(box)
    extents = {r.index: r.extent for r in box}
    conditions, seen = [], set()
    for subscript in target.subscripts:
        view = view_of(subscript, indices)
        if not view.offset.indices.isdisjoint(indices):
            continue
        reach = ZERO
        for index in sorted(view.indices, key=lambda index: typical(view.stride(index))):
            stride = view.stride(index)
            stride = -stride if is_nonnegative(-stride, facts) else stride
            if is_nonnegative(reach - stride, facts):
                return FALSE
            conditions.append(build.nonnegative(stride - reach - ONE))
            reach += stride * (extents[index] - 1)
        seen |= set(view.indices)
    if len(seen) < len(indices):
        return FALSE
    return build.all_of(condition for condition in conditions if not follows(condition, facts))
