"""Where an expression is evaluated: over which axes, and under which conditions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from konrul.einsum.expr import Expr, Index, Range
from konrul.export.python.code import Code, infix, numbers, suffix

Axes = tuple[Index, ...]


@dataclass(frozen=True)
class Value:
    """An array with one dimension for each axis, at full length. With no axes, a scalar."""

    code: Code
    axes: Axes = ()


@dataclass(frozen=True)
class Axis:
    range: Range  # from zero
    extent: Code  # never negative
    block: Code | None = None  # a slice, when only some of the range is in hand

    @property
    def length(self) -> Code:
        if self.block is None:
            return self.extent
        return infix("-", *(suffix(self.block, end, cheap=True) for end in (".stop", ".start")))


@dataclass(frozen=True)
class Condition:
    expr: Expr
    value: Value
    branched: bool = False  # an `if` statement has already tested it
    early: bool = True  # `value` can be evaluated before anything is written
    ever: Expr | None = None  # in a loop, `value` is this: whether `expr` holds in some round


@dataclass(frozen=True)
class Scope:
    axes: tuple[Axis, ...] = ()
    conditions: tuple[Condition, ...] = ()
    loops: tuple[Range, ...] = ()
    settled: tuple[Expr, ...] = ()  # conditions that hold even where the arguments are checked

    @property
    def ranges(self) -> tuple[Range, ...]:
        return tuple(axis.range for axis in self.axes)

    @property
    def indices(self) -> Axes:
        return tuple(axis.range.index for axis in self.axes)

    @property
    def facts(self) -> list[Expr]:
        """What is true of the scalars whenever this code runs."""
        return [*self.settled, *(c.expr for c in self.conditions if c.branched)]

    @property
    def masks(self) -> tuple[Condition, ...]:
        return tuple(condition for condition in self.conditions if condition.value.axes)

    def axis(self, index: Index) -> Axis:
        return self.axes[self.indices.index(index)]

    def shape(self, axes: Iterable[Index]) -> list[Code]:
        return [self.axis(index).length for index in axes]

    def union(self, *values: Value) -> Axes:
        return tuple(i for i in self.indices if any(i in value.axes for value in values))

    def given(self, *conditions: Condition) -> Scope:
        return replace(self, conditions=(*self.conditions, *conditions))


def permuted(value: Value, order: Sequence[Index], transpose: str) -> Value:
    axes = tuple(index for index in order if index in value.axes)
    if axes == value.axes:
        return value
    if len(axes) == 2:
        return Value(suffix(value.code, ".T", cheap=True), axes)
    positions = numbers(value.axes.index(index) for index in axes)
    return Value(suffix(value.code, f".{transpose}{{}}", positions, cheap=True), axes)


def aligned(value: Value, axes: Sequence[Index], transpose: str) -> Code:
    """The value, shaped so that it broadcasts against arrays with these axes."""
    value = permuted(value, axes, transpose)
    if not value.axes:
        return value.code
    tail = axes[axes.index(value.axes[0]) :]
    if len(tail) == len(value.axes):
        return value.code
    slots = [":" if index in value.axes else "None" for index in tail]
    while slots[-1] == ":":
        slots.pop()
    return suffix(value.code, f"[{', '.join(slots)}]", cheap=True)
