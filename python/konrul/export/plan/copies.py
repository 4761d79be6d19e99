"""Reading from a copy that the program has made anyway."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from konrul.einsum.expr import TRUE, ZERO, Array, Expr, Load, Poly
from konrul.einsum.program import Assign, If, Loop, Statement
from konrul.einsum.rewrite import transform
from konrul.export.plan.blocks import loads, reads_elsewhere
from konrul.export.plan.context import is_total, is_within
from konrul.export.plan.traverse import Body, written


def use_copies(body: Sequence[Statement]) -> Body:
    """After `old[i] = x[i]`, a stencil that updates `x` in place needs no temporary."""
    copies: dict[Array, tuple[Array, Poly]] = {}
    result: list[Statement] = []
    for statement in body:
        match statement:
            case If(condition, then, otherwise):
                statement = If(condition, use_copies(then), use_copies(otherwise))
            case Loop(r, inner):
                statement = Loop(r, use_copies(inner))
            case Assign(Load(array)) if array in copies and reads_elsewhere(statement, [array]):
                statement = _redirect(statement, *copies[array])
        result.append(statement)
        changed = set(written([statement]))
        copies = {x: copy for x, copy in copies.items() if changed.isdisjoint((x, copy[0]))}
        match statement:
            case Assign(Load(copy, at), Load(source, same), (r,), guard) if source is not copy:
                whole = at == same == (Poly.of(r.index),) and r.start is ZERO and guard is TRUE
                if whole and is_total(r.stop):
                    copies[source] = copy, r.stop
    return tuple(result)


def _redirect(write: Assign, copy: Array, length: Poly) -> Assign:
    array = write.target.array
    uses = ((load, ranges) for load, ranges in loads(write) if load.array is array)
    if not all(is_within(load.subscripts[0], length, ranges) for load, ranges in uses):
        return write

    def change(node: Expr) -> Expr:
        return (
            Load(copy, node.subscripts) if isinstance(node, Load) and node.array is array else node
        )

    return replace(write, value=transform(write.value, change))
