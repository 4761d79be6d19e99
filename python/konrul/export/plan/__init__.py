"""The decisions that every target shares. Each pass turns a program into an equal one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import TRUE, Last, Op
from konrul.einsum.program import If, Program, ReadsAhead, Return, Statement, Write
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.export.plan.bounds import nonempty
from konrul.export.plan.collisions import separate
from konrul.export.plan.contract import contract
from konrul.export.plan.copies import use_copies
from konrul.export.plan.domains import normalise
from konrul.export.plan.narrow import narrow
from konrul.export.plan.temporaries import flatten, stage_totals
from konrul.export.plan.traverse import (
    Body,
    map_expressions,
    map_leaves,
    mentioned,
    reads_memory,
    require_plain_memory,
)
from konrul.export.plan.views import indices_of


def plan(program: Program, narrowest: Sequence[Type], raw_memory: bool = True) -> Program:
    """A target with `raw_memory` has pointers, where the others have objects of known length."""
    if raw_memory:
        _require_plain_arrays(program)
    body = map_leaves(normalise(program.body), separate)
    body = map_leaves(use_copies(body), _branch)
    body = map_expressions(map_leaves(body, contract), lambda expr: narrow(expr, narrowest))
    return flatten(stage_totals(replace(program, body=normalise(body))))


def _require_plain_arrays(program: Program) -> None:
    if any(isinstance(p, ReadsAhead) for p in program.preconditions):
        raise Refusal("a loop of it may stop early, and what lies beyond may not be readable")
    if any(isinstance(node, Last) for node in mentioned(program)):
        raise Refusal("it stores through an index array, which is quickest done in order")
    require_plain_memory(program)


def _branch(write: Write | Return) -> Body:
    """The part of a guard that is the same at every point becomes a branch."""
    if isinstance(write, Return) or write.guard is TRUE:
        return (write,)
    indices, parts = indices_of(write.ranges), build.parts(Op.AND, write.guard)
    count = next((n for n, p in enumerate(parts) if not p.indices.isdisjoint(indices)), len(parts))
    sizes = [part for part in nonempty(write.ranges) if part.indices.isdisjoint(indices)]
    if not count or (len(sizes) < len(nonempty(write.ranges)) and reads_memory(parts[:count])):
        return (write,)
    inner: Statement = replace(write, guard=build.all_of(parts[count:]))
    return (If(build.all_of([*sizes, *parts[:count]]), (inner,)),)
