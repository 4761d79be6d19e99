"""The program's own arrays."""

from __future__ import annotations

from dataclasses import replace
from math import prod

from konrul.einsum.expr import (
    ONE,
    TRUE,
    ZERO,
    Array,
    Expr,
    Load,
    Poly,
    Range,
    Reduce,
    Storage,
    walk,
)
from konrul.einsum.program import Assign, Program, Return, Statement, Temporary, Write
from konrul.einsum.rewrite import rebuild, transform
from konrul.export.plan.context import inner_steps, is_total
from konrul.export.plan.contract import Shortcut
from konrul.export.plan.products import as_product
from konrul.export.plan.traverse import arrays, map_expressions, map_leaves


def flatten(program: Program) -> Program:
    """Give each temporary one subscript, so that it has views like any other memory."""
    shapes: dict[Array, tuple[Poly, ...]] = {t.array: t.shape for t in program.temporaries}

    def change(node: Expr) -> Expr:
        if not (isinstance(node, Load) and node.array.storage is Storage.TEMPORARY):
            return node
        offset = Poly.of(0)
        for length, subscript in zip(shapes[node.array], node.subscripts, strict=True):
            offset = offset * length + subscript
        return Load(node.array, (offset,))

    return replace(program, body=map_expressions(program.body, lambda e: transform(e, change)))


def is_read_first(program: Program, array: Array) -> bool:
    """Whether the zeros that a flattened temporary starts with may be seen."""
    shape = next((t.shape for t in program.temporaries if t.array is array), None)
    first = next((s for s in program.body if array in arrays([s])), None)
    if shape is None or first is None:
        return False
    if (
        not isinstance(first, Assign)
        or first.target.array is not array
        or array in first.value.free
    ):
        return True
    boxed = all(r.start is ZERO and not r.stop.indices for r in first.ranges)
    points = prod((r.stop for r in first.ranges), start=ONE)
    return not (boxed and first.guard is TRUE and points is prod(shape, start=ONE))


def stage_totals(program: Program) -> Program:
    """A total of row results keeps those in a temporary, so that rows can be worked on apart."""
    made: list[Temporary] = []

    def stage(statement: Write | Return) -> list[Statement]:
        if not isinstance(statement, Return) and (statement.ranges or statement.guard is not TRUE):
            return [statement]
        before: list[Statement] = []

        def visit(node: Expr) -> Expr:
            match node:
                case Reduce(op, (Range(index, _, stop) as r,), body) if _is_heavy(node):
                    array = Array(f"terms'{len(made)}", node.type, Storage.TEMPORARY)
                    made.append(Temporary(array, (stop,)))
                    before.append(Assign(term := Load(array, (Poly.of(index),)), body, (r,)))
                    return Reduce(op, (r,), term)
                case Reduce() | Shortcut():
                    return node
            children = zip(node.children, inner_steps(node), strict=True)
            return rebuild(node, [child if lazy else visit(child) for child, lazy in children])

        value = visit(statement.value)
        return [*before, replace(statement, value=value)]

    body = map_leaves(program.body, stage)
    return replace(program, body=body, temporaries=(*program.temporaries, *made))


def _is_heavy(node: Reduce) -> bool:
    (r,) = node.ranges
    inner = [n for n in walk(node.body) if isinstance(n, Reduce) and r.index in n.free]
    sized = r.start is ZERO and is_total(r.stop) and not r.stop.indices
    return sized and any(not as_product(n, [r]) for n in inner)
