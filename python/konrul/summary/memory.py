"""Symbolic memory: a list of writes, whose values all refer to memory as it was before them."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import permutations

from konrul.einsum import build
from konrul.einsum.expr import (
    FALSE,
    ONE,
    TRUE,
    Apply,
    Array,
    Call,
    Expr,
    Index,
    Load,
    Op,
    Poly,
    walk,
)
from konrul.einsum.program import Accumulate, Assign, Write
from konrul.einsum.rewrite import transform
from konrul.einsum.views import strides_of
from konrul.errors import Refusal
from konrul.summary.addresses import Hit, locate, may_collide
from konrul.summary.facts import Facts
from konrul.summary.fuse import fuse_sums, fuse_writes, is_one_to_one
from konrul.summary.simplify import is_void, renamed, simplifier


class Memory:
    """The writes of one iteration of a loop, inside those of `outer`, or of a whole function.

    `stale` gives, for each array that the loop writes, a stand-in that means the array as the
    iteration finds it.
    """

    def __init__(
        self, facts: Facts, outer: Memory | None = None, stale: dict[Array, Array] | None = None
    ) -> None:
        self.facts = facts  # those that hold on every path
        self.outer = outer
        self.stale = stale or {}
        self.writes: dict[Array, list[Write]] = {}
        self.awkward_reads = 0  # those better made from memory than worked out from its writes

    def touches(self, array: Array) -> bool:
        known = array in self.writes or array in self.stale
        return known or (self.outer is not None and self.outer.touches(array))

    def read(self, load: Load, facts: Facts) -> Expr:
        return self._read(load, facts, self.writes.get(load.array, []))

    def _read(self, load: Load, facts: Facts, writes: list[Write]) -> Expr:
        for at, write in reversed(list(enumerate(writes))):
            if not write.ranges and not may_collide(write, load, facts):
                continue
            hit = locate(write, load, facts, assume=True)
            if hit.condition is FALSE:
                continue
            self.awkward_reads += bool(write.ranges) and _is_awkward(write, load, hit)
            if isinstance(write, Accumulate):
                before = self._read(load, facts, writes[:at])
                if not hit.ranges:
                    return build.select(hit.condition, _plus(before, hit.value, facts), before)
                term = build.select(hit.condition, hit.value, build.const(0, load.type))
                return _plus(before, build.reduction(Op.ADD, hit.ranges, term), facts)
            if hit.ranges:
                if not may_collide(write, load, facts):
                    continue
                name = load.array.name
                raise Refusal(f"it cannot be told which earlier write of {name} this read sees")
            if hit.condition is TRUE:
                return hit.value
            elsewhere = facts.given(build.negate(hit.condition))
            if elsewhere.proves(hit.condition):
                return hit.value
            return build.select(hit.condition, hit.value, self._read(load, elsewhere, writes[:at]))
        if load.array in self.stale:
            return Load(self.stale[load.array], load.subscripts)
        return load if self.outer is None else self.outer.read(load, facts)

    def write(self, *new: Write) -> None:
        """Record writes to one array, merging them with earlier ones of the same elements."""
        facts = self.facts
        writes = self.writes.setdefault(new[0].target.array, [])
        simplified = (simplifier().write(write, facts) for write in new)
        had_earlier = bool(writes)
        for write in fuse_writes(
            [write for write in simplified if not is_void(write, facts)], facts
        ):
            _append(writes, write, facts)
        if had_earlier:
            writes[:] = fuse_writes(writes, facts)
            if len(alike := fuse_writes(self._in_one_style(writes), facts)) < len(writes):
                writes[:] = alike

    def _in_one_style(self, writes: list[Write]) -> list[Write]:
        """A vector loop and its remainder may spell one update in two ways: as `fma`, or as `+=`."""
        array = writes[0].target.array if writes else None
        if (
            len(writes) != 2
            or not all(w.ranges for w in writes)
            or (self.outer and array not in self.stale)
        ):
            return writes
        first, second = writes
        if not isinstance(first, Assign) or any(
            isinstance(e, Call) and e.function == "fma" for e in walk(second.value)
        ):
            return writes
        first = replace(first, value=transform(first.value, _unfused))
        own = Load(self.stale.get(first.target.array, first.target.array), first.target.subscripts)
        if (
            isinstance(second, Accumulate)
            and (addend := build.addend(first.value, own)) is not None
        ):
            return [Accumulate(first.target, addend, first.ranges, first.guard), second]
        return [first, second]


def _unfused(expr: Expr) -> Expr:
    if isinstance(expr, Call) and expr.function == "fma":
        return build.apply(Op.ADD, build.apply(Op.MUL, *expr.args[:2]), expr.args[2])
    return expr


def _is_awkward(write: Write, load: Load, hit: Hit) -> bool:
    if hit.ranges or (hit.condition is not TRUE and hit.condition.indices):
        return True
    if not hit.value.indices or isinstance(hit.value, Load):
        return False
    steps = (sum(len(s.terms) for s in access.subscripts) for access in (write.target, load))
    return len(set(steps)) > 1 or any(
        not isinstance(a, Index) and a.indices for s in load.subscripts for a in s.children
    )


def _plus(before: Expr, addend: Expr, facts: Facts) -> Expr:
    match addend:
        case Apply(Op.NEG, (subtrahend,)):
            return fuse_sums(build.apply(Op.SUB, before, subtrahend), facts)
    return fuse_sums(build.apply(Op.ADD, before, addend), facts)


def _append(writes: list[Write], new: Write, facts: Facts) -> None:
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


def _value_within(outer: Write, inner: Write, facts: Facts) -> Expr | None:
    """What `outer` writes at each point of `inner`, if exactly one of its points reaches it."""
    inner = renamed(inner, facts)
    if inner.ranges and not outer.ranges:
        return None
    if not outer.ranges and outer.target is not inner.target:
        return None
    alike = isinstance(outer, Assign) != isinstance(inner, Assign) and _layout(outer) == _layout(
        inner
    )
    hit = locate(outer, inner.target, facts.inside(inner.ranges).given(inner.guard), assume=alike)
    return hit.value if hit.condition is TRUE and not hit.ranges else None


def _layout(write: Write) -> tuple[list[Poly], set[Poly]]:
    return strides_of(write.target.subscripts[-1]) if write.ranges else [], {
        r.stop for r in write.ranges
    }


def _fills(inner: Write, outer: Write, facts: Facts) -> bool:
    """Whether a box that lies in one flat run, such as a memset's, has as many elements."""
    own = {r.index for r in inner.ranges}
    if (
        len(outer.ranges) != 1
        or len(own) < 2
        or inner.guard is not outer.guard
        or inner.guard.indices
    ):
        return False
    extents = [r.extent for r in inner.ranges]
    if (
        not all(own.isdisjoint(e.free) for e in extents)
        or math.prod(extents, start=ONE) is not outer.ranges[0].extent
    ):
        return False
    # Two negative extents would make a positive count of no elements.
    filled = facts.given(outer.guard).given(build.nonnegative(outer.ranges[0].extent - 1))
    signs = filled.sufficient(extents[1:])
    return signs is not None and is_one_to_one(inner, facts) and filled.assume(signs)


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
            total = _plus(old.value, new.value, facts)
            return replace(old, value=build.select(new.guard, total, old.value))
    if isinstance(new, Assign) or (before := _value_within(old, new, facts)) is None:
        return None
    if not _fills(new, old, facts) and _value_within(new, old, facts) is None:
        return None
    total = _plus(before, new.value, facts.inside(new.ranges).given(new.guard))
    return Assign(new.target, total, new.ranges, new.guard)
