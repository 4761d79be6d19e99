"""Arguments on which a function does enough work to be timed."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from konrul.crosscheck.calling import Arguments
from konrul.einsum.evaluate import Cells, Interpreter
from konrul.einsum.expr import ONE, Array, Expr, Load, Poly, Range, Scalar, Storage
from konrul.einsum.program import Loop, Program, statements
from konrul.einsum.types import Number
from konrul.errors import InputError
from konrul.export.plan.context import evaluated, placed, ranges_in
from konrul.export.plan.traverse import OWN, mentioned
from konrul.export.plan.views import indices_of, view_of

WORK = 1 << 26  # points, in the largest loop nest
ELEMENTS = 1 << 23  # in the largest array


@dataclass(frozen=True)
class Demand:
    points: int
    shapes: dict[Array, list[int]]

    @property
    def elements(self) -> int:
        return max(map(prod, self.shapes.values()), default=0)


def choose(program: Program, settings: Mapping[str, Number]) -> Arguments:
    """Every size that is not set takes one value, which grows until there is enough to do."""
    exprs = mentioned(program)
    scalars = {node.name: node for node in exprs if isinstance(node, Scalar)}
    if unknown := settings.keys() - scalars.keys():
        raise InputError(f"{unknown.pop()} is not one of the scalars used: {', '.join(scalars)}")
    sizes = _sizes(program)
    for size in (int(1.25**power) + 2 for power in range(76)):
        values = {
            name: node.type.convert(settings.get(name, size if node in sizes else 1.5))
            for name, node in scalars.items()
        }
        filled = defaultdict[tuple[int, ...], Number](partial(int, size))
        needs = demand(
            program, values, {n.array.name: filled for n in exprs if isinstance(n, Load)}
        )
        if needs.points >= WORK or needs.elements >= ELEMENTS:
            break
    if needs.elements > 64 * ELEMENTS:
        raise InputError(f"an array would have {needs.elements} elements: set smaller sizes")
    rng, arrays = np.random.default_rng(0), {}
    places = {n for node in exprs if isinstance(node, Poly) for n in node.free}
    for array, shape in needs.shapes.items():
        data: np.ndarray
        if array.type.is_float:
            data = rng.uniform(0.5, 2, shape)
        elif array in places:  # sizes or subscripts: in order, so that they also serve as bounds
            data = np.sort(rng.integers(size * (prod(shape) <= 8), size, shape, endpoint=True))
        else:
            data = rng.integers(1, 10, shape)
        arrays[array.name] = data.astype(array.type.dtype)
    return Arguments(values, arrays)


def demand(program: Program, values: Mapping[str, Number], memory: Mapping[str, Cells]) -> Demand:
    """The work and the memory that a call needs, judged at the corners of each loop nest."""
    scalars = (node for node in mentioned(program) if isinstance(node, Scalar))
    own = {t.array.name: defaultdict[tuple[int, ...], Number](int) for t in program.temporaries}
    machine = Interpreter({node: values[node.name] for node in scalars}, {**own, **memory})
    loops = [s.range for s in statements(program.body) if isinstance(s, Loop)]
    points, shapes = 0, dict[Array, list[int]]()
    for node, ranges in _uses(program):
        # A sum that a loop around it does not change is computed once, not once a round.
        counted = [r.index in node.free or r in loops for r in ranges]
        for lengths in _corners(machine, ranges):
            points = max(points, prod(itertools.compress(lengths, counted)))
            if isinstance(node, Load) and node.array.storage not in OWN:
                reach = [at + 1 for at in machine.element(node)]
                shapes[node.array] = list(map(max, reach, shapes.get(node.array, [1, 1])))
    return Demand(points, shapes)


def _uses(program: Program) -> list[tuple[Expr, tuple[Range, ...]]]:
    found = (use for item in placed(program.body) for use in evaluated(*item))
    return list({(node, ranges_in(steps)): None for node, steps in found})


def _corners(machine: Interpreter, ranges: Sequence[Range]) -> Iterator[tuple[int, ...]]:
    """Set the indices to each corner in turn, and give the lengths of the ranges there."""
    if not ranges:
        yield ()
        return
    start, stop = (int(machine.evaluate(end)) for end in (ranges[0].start, ranges[0].stop))
    for value in {start, max(start, stop - 1)}:
        machine.values[ranges[0].index] = value
        yield from ((max(stop - start, 1), *inner) for inner in _corners(machine, ranges[1:]))


def _sizes(program: Program) -> set[Expr]:
    """The scalars that are extents or leading dimensions. Steps and flags are not."""
    sizes: set[Expr] = set()
    for load, ranges in _uses(program):
        if not isinstance(load, Load) or not load.subscripts:
            continue
        ends = (end for r in ranges for end in (r.start, r.stop))
        view = view_of(load.subscripts[-1], indices_of(ranges))
        strides = (
            view.strides if ONE in view.strides and load.array.storage is not Storage.ROWS else ()
        )
        for poly in itertools.chain(ends, strides):
            sizes |= {node for node in poly.free if isinstance(node, Scalar)}
    return sizes
