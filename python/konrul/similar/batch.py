"""Running a program on many inputs at once, with NumPy. It only ever suggests what to prove.

A long range keeps just its two ends, so a run is short whatever the sizes, and a loop that counts
down visits the same points as one that counts up.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import prod

import numpy as np

from konrul.einsum import build
from konrul.einsum.expr import (
    Apply,
    Array,
    Call,
    Const,
    Expr,
    Load,
    Poly,
    Range,
    Reduce,
    Scalar,
    Storage,
)
from konrul.einsum.program import Accumulate, If, Loop, Program, Statement, Write, expressions
from konrul.similar.operators import UFUNCS, Column, call, convert, operate

_POINTS = 8000  # about the most that the deepest statement visits in one run
_ADDRESSES = 1 << 40
_ROW = 4099  # how far apart the rows of an array with several subscripts lie

# What the caller passed under a name, for each of some runs and addresses.
Inputs = Callable[[str, Column, Column], Column]


@dataclass(frozen=True)
class Cells:
    """The elements of an array that have been written, by rising key."""

    keys: Column
    values: Column

    @property
    def runs(self) -> Column:
        return self.keys // _ADDRESSES

    @property
    def addresses(self) -> Column:
        return self.keys % _ADDRESSES


@dataclass(frozen=True)
class _Rows:
    """A row for each point of each run. `known` has the indices, and each value found so far."""

    runs: Column
    indices: tuple[Expr, ...] = ()
    known: dict[Expr, Column] = field(default_factory=dict)

    def take(self, which: Column) -> _Rows:
        return _Rows(
            self.runs[which], self.indices, {i: self.known[i][which] for i in self.indices}
        )

    def bind(self, index: Expr, values: Column) -> _Rows:
        known = {i: self.known[i] for i in self.indices} | {index: values}
        return _Rows(self.runs, tuple(known), known)


def run_batch(program: Program, inputs: Inputs, runs: int) -> dict[Array, Cells]:
    """What the runs write. The program has no `Return`."""
    batch = _Batch(program, inputs)
    with np.errstate(all="ignore"):
        batch.execute(program.body, _Rows(np.arange(runs)))
    return {a: cells for a, cells in batch.memory.items() if a.storage is not Storage.TEMPORARY}


class _Batch:
    def __init__(self, program: Program, inputs: Inputs) -> None:
        self.inputs = inputs
        self.tables = {t.array: np.array(t.values, t.array.type.dtype) for t in program.tables}
        self.memory: dict[Array, Cells] = {}
        self.longest = max(2, round(_POINTS ** (1 / max(_nesting(program.body), 1))))

    def execute(self, body: Sequence[Statement], rows: _Rows) -> None:
        for statement in body:
            rows = rows.take(np.arange(len(rows.runs)))  # values from before a write are stale
            match statement:
                case If(condition, then, otherwise):
                    holds = self.evaluate(condition, rows)
                    self.execute(then, rows.take(holds))
                    self.execute(otherwise, rows.take(~holds))
                case Loop(r, inner):
                    points, owners = self.expand([r], rows)
                    turns = np.arange(len(owners)) - np.searchsorted(owners, owners)
                    for turn in np.unique(turns):
                        self.execute(inner, points.take(turns == turn))
                case _:
                    assert isinstance(statement, Write)
                    self.write(statement, self.expand(statement.ranges, rows)[0])

    def expand(self, ranges: Sequence[Range], rows: _Rows) -> tuple[_Rows, Column]:
        """The points inside the ranges, and the row that each belongs to."""
        owners = np.arange(len(rows.runs))
        for r in ranges:
            start, extent = self.evaluate(r.start, rows), self.evaluate(r.extent, rows)
            kept = np.where(extent > self.longest, self.longest // 2 * 2, extent.clip(0))
            parents = np.repeat(np.arange(len(kept)), kept)
            steps = np.arange(len(parents)) - (np.cumsum(kept) - kept)[parents]
            steps += (steps >= self.longest // 2) * (extent - kept)[parents]
            rows, owners = rows.take(parents).bind(r.index, start[parents] + steps), owners[parents]
        return rows, owners

    def write(self, write: Write, rows: _Rows) -> None:
        rows, array = rows.take(self.evaluate(write.guard, rows)), write.target.array
        keys = rows.runs * _ADDRESSES + self.address(write.target, rows)
        values = self.evaluate(write.value, rows)
        if isinstance(write, Accumulate):
            terms, before = values, self.evaluate(write.target, rows)
            keys, first, places = np.unique(keys, return_index=True, return_inverse=True)
            np.add.at(values := before[first], places, terms)
        if old := self.memory.get(array):
            keys, values = np.concatenate([keys, old.keys]), np.concatenate([values, old.values])
        if len(keys):
            keys, first = np.unique(keys, return_index=True)
            self.memory[array] = Cells(keys, values[first])

    def evaluate(self, expr: Expr, rows: _Rows) -> Column:
        if expr not in rows.known:
            rows.known[expr] = convert(self.compute(expr, rows), expr.type)
        return rows.known[expr]

    def compute(self, expr: Expr, rows: _Rows) -> Column:
        zeros = np.zeros_like(rows.runs)
        match expr:
            case Poly(terms):
                atoms = {a: convert(self.evaluate(a, rows), expr.type) for a in expr.children}
                products = (prod((atoms[a] for a in m), start=_wrap(f)) for m, f in terms)
                return sum(products, zeros)
            case Const(value):
                return np.full(len(zeros), value)
            case Scalar(name):
                return self.inputs(name, rows.runs, zeros)
            case Load(array):
                return self.read(array, rows.runs, self.address(expr, rows))
            case Apply(op, args, kind):
                return operate(op, kind, *(self.evaluate(arg, rows) for arg in args))
            case Call(function, args, kind):
                return call(function, kind, *(self.evaluate(arg, rows) for arg in args))
            case Reduce(op, ranges, body):
                totals = self.evaluate(build.identity(op, body.type), rows).copy()
                points, owners = self.expand(ranges, rows)
                UFUNCS[op].at(totals, owners, self.evaluate(body, points))
                return totals
        return zeros + 1  # no pointer is null

    def address(self, load: Load, rows: _Rows) -> Column:
        flat = sum((s * _ROW**at for at, s in enumerate(reversed(load.subscripts))), Poly.of(0))
        return self.evaluate(flat, rows) % _ADDRESSES

    def read(self, array: Array, runs: Column, addresses: Column) -> Column:
        if array.storage is Storage.TABLE:
            return self.tables[array].take(addresses, mode="clip")
        is_own = array.storage is Storage.TEMPORARY
        first = convert(
            0 * runs if is_own else self.inputs(array.name, runs, addresses), array.type
        )
        if not (cells := self.memory.get(array)):
            return first
        keys = runs * _ADDRESSES + addresses
        places = np.searchsorted(cells.keys, keys).clip(max=len(cells.keys) - 1)
        return np.where(cells.keys[places] == keys, cells.values[places], first)


def _wrap(factor: int) -> Column:
    return np.array(factor % (1 << 64), np.uint64).astype(np.int64)


def _nesting(body: Sequence[Statement]) -> int:
    """The most ranges that any expression lies in."""

    @cache
    def inside(expr: Expr) -> int:
        own = len(expr.ranges) if isinstance(expr, Reduce) else 0
        return own + max(map(inside, expr.children), default=0)

    def around(statement: Statement) -> int:
        match statement:
            case If(condition, then, otherwise):
                return max(inside(condition), _nesting(then + otherwise))
            case Loop(_, inner):
                return 1 + _nesting(inner)
        own = len(statement.ranges) if isinstance(statement, Write) else 0
        return own + max(map(inside, expressions(statement)))

    return max(map(around, body), default=0)
