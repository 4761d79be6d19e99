"""Symbolic memory: a list of writes, whose values all refer to memory as it was before them."""

from __future__ import annotations

from konrul.einsum import build
from konrul.einsum.expr import (
    FALSE,
    TRUE,
    Array,
    Expr,
    Index,
    Load,
    Op,
)
from konrul.einsum.program import Accumulate, Write
from konrul.errors import Refusal
from konrul.summary.addresses import Hit, locate, may_collide
from konrul.summary.facts import Facts
from konrul.summary.fuse import fuse_writes
from konrul.summary.merging import append, in_one_style, plus
from konrul.summary.simplify import is_void, simplifier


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
                    return build.select(hit.condition, plus(before, hit.value, facts), before)
                term = build.select(hit.condition, hit.value, build.const(0, load.type))
                return plus(before, build.reduction(Op.ADD, hit.ranges, term), facts)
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
        """Record writes to one array."""
        facts, array = self.facts, new[0].target.array
        writes = self.writes.setdefault(array, [])
        had_earlier = bool(writes)
        simplified = (simplifier().write(write, facts) for write in new)
        for write in fuse_writes([w for w in simplified if not is_void(w, facts)], facts):
            append(writes, write, facts)
        if had_earlier:
            writes[:] = fuse_writes(writes, facts)
        if had_earlier and (self.outer is None or array in self.stale):
            alike = in_one_style(writes, self.stale.get(array, array))
            if alike != writes and len(fused := fuse_writes(alike, facts)) < len(writes):
                writes[:] = fused


def _is_awkward(write: Write, load: Load, hit: Hit) -> bool:
    if hit.ranges or (hit.condition is not TRUE and hit.condition.indices):
        return True
    if not hit.value.indices or isinstance(hit.value, Load):
        return False
    steps = (sum(len(s.terms) for s in access.subscripts) for access in (write.target, load))
    return len(set(steps)) > 1 or any(
        not isinstance(a, Index) and a.indices for s in load.subscripts for a in s.children
    )
