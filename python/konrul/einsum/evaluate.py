"""The reference meaning of a program: a slow interpreter, one element at a time."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping, Sequence
from functools import cache
from math import prod

from konrul.einsum import build
from konrul.einsum.arithmetic import compute
from konrul.einsum.expr import (
    ZERO,
    Apply,
    Call,
    Const,
    Expr,
    Load,
    NotNull,
    Op,
    Poly,
    Range,
    Reduce,
    Storage,
)
from konrul.einsum.program import Accumulate, If, Loop, Program, Return, Statement, Write, ranked
from konrul.einsum.types import Number, Type

Cells = MutableMapping[tuple[int, ...], Number]


class Interpreter:
    """`scalars` gives each `Scalar` its value, and `arrays` each array's elements by subscript."""

    def __init__(
        self,
        scalars: Mapping[Expr, Number],
        arrays: Mapping[str, Cells],
        null: Collection[str] = (),
    ) -> None:
        self.values = dict(scalars)
        self.arrays = dict(arrays)
        self.null = null

    def run(self, program: Program) -> Number | None:
        """Update the arrays, and give the result."""
        for table in program.tables:
            self.arrays[table.array.name] = {(at,): v for at, v in enumerate(table.values)}
        for temporary in program.temporaries:
            self.arrays[temporary.array.name] = {}
        return self.execute(program.body)

    def execute(self, body: Sequence[Statement]) -> Number | None:
        result = None
        for statement in body:
            match statement:
                case Return(value):
                    result = self.evaluate(value)
                case If(condition, then, otherwise):
                    result = self.execute(then if self.evaluate(condition) else otherwise)
                case Loop(r, inner):
                    for _ in self.points([r]):
                        self.execute(inner)
                case _:
                    self.write(statement)
        return result

    def write(self, statement: Write) -> None:
        target, (guard, rank) = statement.target, ranked(statement)
        updates = [
            (self.evaluate(rank or ZERO), self.element(target), self.evaluate(statement.value))
            for _ in self.points(statement.ranges)
            if self.evaluate(guard)
        ]
        for _, element, value in sorted(updates, key=lambda update: update[0]):
            cells = self.arrays[target.array.name]
            if isinstance(statement, Accumulate):
                value = compute(Op.ADD, target.type, self.read(target, element), value)
            cells[element] = value

    def evaluate(self, expr: Expr) -> Number:
        match expr:
            case Poly(terms):
                return sum(factor * prod(map(self.evaluate, atoms)) for atoms, factor in terms)
            case Const(value):
                return value
            case Load():
                return self.read(expr, self.element(expr))
            case Apply(Op.SELECT, (condition, then, otherwise)):
                return self.evaluate(then if self.evaluate(condition) else otherwise)
            case Apply(Op.AND | Op.OR as op, (left, right), Type.BOOL):
                first = self.evaluate(left)
                return self.evaluate(right) if first == (op is Op.AND) else first
            case Apply(op, args, kind):
                return compute(op, kind, *map(self.evaluate, args))
            case Call(function, args, kind):
                return _libm(function, kind, len(args))(*map(self.evaluate, args))
            case Reduce(op, ranges, body):
                total = self.evaluate(build.identity(op, body.type))
                for _ in self.points(ranges):
                    total = compute(op, body.type, total, self.evaluate(body))
                return total
            case NotNull(name):
                return int(name not in self.null)
        return self.values[expr]

    def element(self, load: Load) -> tuple[int, ...]:
        return tuple(int(self.evaluate(subscript)) for subscript in load.subscripts)

    def read(self, load: Load, element: tuple[int, ...]) -> Number:
        cells = self.arrays[load.array.name]
        return cells.get(element, 0) if load.array.storage is Storage.TEMPORARY else cells[element]

    def points(self, ranges: Sequence[Range]) -> Iterator[None]:
        """Set the indices to each point in turn."""
        if not ranges:
            yield
            return
        first = ranges[0]
        outer = self.values.get(first.index, 0)
        for value in range(int(self.evaluate(first.start)), int(self.evaluate(first.stop))):
            self.values[first.index] = value
            yield from self.points(ranges[1:])
        self.values[first.index] = outer


@cache
def _libm(name: str, kind: Type, arity: int) -> Callable[..., float]:
    real = ctypes.c_float if kind is Type.F32 else ctypes.c_double
    symbol = name + "f" * (kind is Type.F32)
    return ctypes.CFUNCTYPE(real, *[real] * arity)((symbol, ctypes.CDLL("libm.so.6")))
