"""A program on shaped arrays: subscripts have one part an axis, and strides are gone."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from konrul.einsum import build
from konrul.einsum.expr import (
    ONE,
    TRUE,
    ZERO,
    Array,
    Expr,
    Load,
    Op,
    Poly,
    Range,
    Scalar,
    Storage,
)
from konrul.einsum.program import Assign, Holds, Program, Statement
from konrul.einsum.rewrite import transform
from konrul.export.plan.bounds import extreme
from konrul.export.plan.context import Steps, evaluated, is_total, is_within, placed, ranges_in
from konrul.export.plan.domains import normalise
from konrul.export.plan.traverse import OWN, arrays, map_expressions, nodes, written
from konrul.export.plan.views import indices_of, typical, view_of

Use = tuple[Load, Steps]


@dataclass(frozen=True)
class Layout:
    strides: tuple[Poly, ...]
    shape: tuple[Poly | None, ...]  # None where the data decide which elements are used

    def split(self, load: Load) -> Load:
        if load.array.storage in (Storage.ROWS, Storage.TEMPORARY):
            return load
        rest, parts = load.subscripts[0], []
        for stride in self.strides:
            part, rest = (rest, ZERO) if stride is ONE else rest.divide(stride)
            parts.append(part)
        return Load(load.array, (*parts, *[rest] * (rest is not ZERO)))


@dataclass(frozen=True)
class Shaped:
    program: Program
    shapes: dict[Array, tuple[Poly | None, ...]]
    strides: dict[Array, tuple[Poly, ...]]  # where the elements of each shape lie in flat memory

    def overwrites(self, statement: Statement) -> bool:
        """Whether a statement sets every element of its array, one axis for each range."""
        if not isinstance(statement, Assign) or statement.guard is not TRUE:
            return False
        axes = zip(statement.target.subscripts, self.shapes[statement.target.array], strict=True)
        whole = {(subscript, ZERO, length) for subscript, length in axes}
        ranges = {(Poly.of(r.index), r.start, r.stop) for r in statement.ranges}
        return whole == ranges and len(ranges) == len(statement.target.subscripts)

    def is_input(self, array: Array) -> bool:
        """Whether what an array holds on entry matters."""
        first = next(s for s in self.program.body if array in arrays([s]))
        overwritten = isinstance(first, Assign) and first.target.array is array
        return not (overwritten and self.overwrites(first) and array not in first.value.free)  # type: ignore[union-attr]


def shaped(program: Program) -> Shaped:
    program = _name_sizes(replace(program, body=normalise(program.body)))
    found = [use for item in placed(program.body) for use in evaluated(*item)]
    uses = [(node, steps) for node, steps in found if isinstance(node, Load)]
    # A scalar that no bound, value or condition uses is only a stride.
    blind = map_expressions(program.body, lambda e: transform(e, _without_subscripts))
    sizes = {node for node in nodes(blind) if isinstance(node, Scalar)}
    layouts = {
        array: _layout([use for use in uses if use[0].array is array], sizes)
        for array in arrays(program.body)
    }
    shapes = {array: layout.shape for array, layout in layouts.items()}
    shapes |= {t.array: t.shape for t in program.temporaries if t.array in layouts}
    shapes |= {t.array: (Poly.of(len(t.values)),) for t in program.tables if t.array in layouts}

    def split(expr: Expr) -> Expr:
        return transform(expr, lambda n: layouts[n.array].split(n) if isinstance(n, Load) else n)

    body = map_expressions(program.body, split)
    left = {node for node in nodes(body) if isinstance(node, Scalar)}
    kept = (p for p in program.preconditions if isinstance(p, Holds) and p.condition.free <= left)
    temporaries = tuple(t for t in program.temporaries if t.array in layouts)
    program = replace(program, body=body, temporaries=temporaries, preconditions=tuple(kept))
    return Shaped(program, shapes, {array: layout.strides for array, layout in layouts.items()})


def _without_subscripts(node: Expr) -> Expr:
    return Load(node.array, ()) if isinstance(node, Load) else node


def _name_sizes(program: Program) -> Program:
    """`shape[0]` in a bound is a size like any other."""
    outputs, names = written(program.body), dict[Expr, Expr]()
    steps = (steps for item in placed(program.body) for _, steps in evaluated(*item))
    for r in {r for some in steps for r in ranges_in(some)}:
        for atom in (*r.start.children, *r.stop.children):
            match atom:
                case Load(array, (at,)) if at.value is not None and array not in outputs:
                    if array.storage not in OWN:
                        names[atom] = Scalar(f"{array.name}{at.value}", array.type)

    def change(expr: Expr) -> Expr:
        return transform(expr, lambda node: names.get(node, node))

    temporaries = (
        replace(t, shape=tuple(Poly.of(change(size)) for size in t.shape))
        for t in program.temporaries
    )
    return replace(
        program, body=map_expressions(program.body, change), temporaries=tuple(temporaries)
    )


def _layout(uses: Sequence[Use], sizes: Collection[Expr]) -> Layout:
    array = uses[0][0].array
    if array.storage in (*OWN, Storage.ROWS):
        rank = len(uses[0][0].subscripts)
        return Layout((ONE,), tuple(_length(uses, axis) for axis in range(rank)))
    if all(load.subscripts[0] is ZERO for load, _ in uses):
        return Layout((), ())
    steps: dict[Poly, None] = {}
    for load, context in uses:
        indices = indices_of(ranges_in(context))
        view = view_of(load.subscripts[0], indices)
        gathers = (atom for atom in view.offset.children if not atom.indices.isdisjoint(indices))
        factors = (view.offset.divide(Poly.of(atom))[0] for atom in gathers)
        for stride in (*view.strides, *factors):
            if is_total(stride) and not stride.indices:
                steps[-stride if stride.terms[0][1] < 0 else stride] = None
    strides = sorted(steps, key=lambda stride: (-typical(stride), stride.order))
    # Drop strides, the largest last, until what is left makes a layout.
    options = [strides, *(strides[:at] + strides[at + 1 :] for at in reversed(range(len(strides))))]
    for option in options:
        for candidate in (option, [*option, ONE])[: 1 + (ONE not in option)]:
            if layout := _try(tuple(candidate), uses, sizes):
                return layout
    return Layout((ONE,), (_length(uses, 0),))


def _try(strides: tuple[Poly, ...], uses: Sequence[Use], sizes: Collection[Expr]) -> Layout | None:
    """The layout with these strides, if every subscript stays inside its axis."""
    split = [(Layout(strides, ()).split(load), steps) for load, steps in uses]
    if not strides or any(len(load.subscripts) != len(strides) for load, _ in split):
        return None
    if strides[-1].value is None and not strides[-1].free.isdisjoint(sizes):
        return None
    shape = [_length(split, 0)]
    for axis in range(1, len(strides)):
        length, rest = strides[axis - 1].divide(strides[axis])
        padded = not strides[axis - 1].free <= {*sizes, *strides[axis].free}
        size = _length(split, axis) if padded else length if rest is ZERO else None
        if size is None or not all(
            is_within(load.subscripts[axis], size, at) for load, at in split
        ):
            return None
        shape.append(size)
    lows = (extreme(Op.MIN, load.subscripts[0], ranges_in(at)) for load, at in split)
    if any(low is not None and not low.free <= set(sizes) for low in lows):
        return None
    return Layout(strides, tuple(shape))


def _length(uses: Sequence[Use], axis: int) -> Poly | None:
    """One more than the largest subscript, if that is plain to see."""
    lengths = []
    for load, steps in uses:
        high = extreme(Op.MAX, load.subscripts[axis], ranges_in(steps))
        masked = any(not isinstance(s, Range) and s.indices & load.indices for s in steps)
        if high is None or masked or not is_total(high):
            return None
        lengths.append(high + 1)
    # A first element that is used beside a whole range is taken to be in the range.
    longest = reduce(build.maximum, [n for n in lengths if n is not ONE] or lengths)
    return longest if longest in lengths else None


def is_inside(load: Load, shape: Sequence[Poly | None], steps: Steps) -> bool:
    axes = zip(load.subscripts, shape, strict=True)
    return all(size is not None and is_within(at, size, steps) for at, size in axes)
