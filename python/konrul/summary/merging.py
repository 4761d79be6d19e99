"""Adding a write to a list of writes, and merging it with earlier ones of the same elements."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import permutations

from konrul.einsum import build
from konrul.einsum.expr import (
    ONE,
    TRUE,
    Apply,
    Array,
    Call,
    Expr,
    Load,
    Op,
    Poly,
    walk,
)
from konrul.einsum.program import Accumulate, Assign, Write
from konrul.einsum.rewrite import transform
from konrul.einsum.views import strides_of
from konrul.summary.addresses import locate, may_collide
from konrul.summary.facts import Facts
from konrul.summary.fuse import fuse_sums, is_one_to_one
from konrul.summary.simplify import renamed, simplifier


def append(writes: list[Write], new: Write, facts: Facts) -> None:
    if isinstance(new, Assign):
        writes[:] = [old for old in writes if _value_within(new, old, facts) is None]
    inside = facts.inside(new.ranges).given(new.guard)
    for at, old in reversed(list(enumerate(writes))):
        if (merged := _merged(old, new, facts)) is not None:
            writes[at] = simplifier().write(merged, facts)
            return
        if not any(isinstance(w, Assign) for w in writes[:at]) or may_collide(
            old, new.target, inside
        ):
            break
    writes.append(new)


def _merged(old: Write, new: Write, facts: Facts) -> Write | None:
    """One write that does what the two do."""
    if not isinstance(old, Assign):
        return None
    if not old.ranges and not new.ranges and old.target is new.target:
        if isinstance(new, Assign):
            either = (build.any_of(pair) for pair in permutations([old.guard, new.guard]))
            guard = facts.decide(min(either, key=lambda guard: len(list(walk(guard)))))
            return Assign(new.target, build.select(new.guard, new.value, old.value), (), guard)
        if facts.given(new.guard).proves(old.guard):
            total = plus(old.value, new.value, facts)
            return replace(old, value=build.select(new.guard, total, old.value))
    if isinstance(new, Assign) or (before := _value_within(old, new, facts)) is None:
        return None
    if not _fills(new, old, facts) and _value_within(new, old, facts) is None:
        return None
    total = plus(before, new.value, facts.inside(new.ranges).given(new.guard))
    return Assign(new.target, total, new.ranges, new.guard)


def plus(before: Expr, addend: Expr, facts: Facts) -> Expr:
    match addend:
        case Apply(Op.NEG, (subtrahend,)):
            return fuse_sums(build.apply(Op.SUB, before, subtrahend), facts)
    return fuse_sums(build.apply(Op.ADD, before, addend), facts)


def _value_within(outer: Write, inner: Write, facts: Facts) -> Expr | None:
    """What `outer` writes at each point of `inner`, if exactly one of its points reaches it."""
    inner = renamed(inner, facts)
    if inner.ranges and not outer.ranges:
        return None
    if not outer.ranges and outer.target is not inner.target:
        return None
    alike = type(outer) is not type(inner) and _layout(outer) == _layout(inner)
    hit = locate(outer, inner.target, facts.inside(inner.ranges).given(inner.guard), assume=alike)
    return hit.value if hit.condition is TRUE and not hit.ranges else None


def _layout(write: Write) -> tuple[list[Poly], set[Poly]]:
    strides = strides_of(write.target.subscripts[-1]) if write.ranges else []
    return strides, {r.stop for r in write.ranges}


def _fills(inner: Write, outer: Write, facts: Facts) -> bool:
    """Whether a box that lies in one flat run, such as a memset's, has as many elements."""
    own, extents = {r.index for r in inner.ranges}, [r.extent for r in inner.ranges]
    is_box = len(own) > 1 and all(own.isdisjoint(extent.free) for extent in extents)
    unguarded = inner.guard is outer.guard and not inner.guard.indices
    volume = math.prod(extents, start=ONE)
    if not (is_box and unguarded and [r.extent for r in outer.ranges] == [volume]):
        return False
    # Two negative extents would make a positive count of no elements.
    filled = facts.given(outer.guard).given(build.nonnegative(volume - 1))
    signs = filled.sufficient(extents[1:])
    return signs is not None and is_one_to_one(inner, facts) and filled.assume(signs)


def in_one_style(writes: list[Write], before: Array) -> list[Write]:
    """A vector loop and its remainder may spell one update as `fma` and as `+=`.

    `before` is the array as the first write finds it.
    """
    match writes:
        case [Assign(target, value, ranges, guard), second] if ranges and second.ranges:
            if transform(second.value, _unfused) is second.value:
                value = transform(value, _unfused)
                addend = build.addend(value, Load(before, target.subscripts))
                if addend and isinstance(second, Accumulate):
                    return [Accumulate(target, addend, ranges, guard), second]
                return [Assign(target, value, ranges, guard), second]
    return writes


def _unfused(expr: Expr) -> Expr:
    if isinstance(expr, Call) and expr.function == "fma":
        return build.apply(Op.ADD, build.apply(Op.MUL, *expr.args[:2]), expr.args[2])
    return expr
