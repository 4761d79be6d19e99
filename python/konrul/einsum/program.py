"""Statements, and the programs that they make up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from konrul.einsum import build
from konrul.einsum.expr import FALSE, TRUE, Array, Expr, Last, Load, Op, Poly, Range
from konrul.einsum.types import Number, Type


@dataclass(frozen=True)
class Assign:
    """`target = value` at each point of the nested ranges where the guard holds.

    Every read comes before every write, and no two points have the same target.
    """

    target: Load
    value: Expr
    ranges: tuple[Range, ...] = ()
    guard: Expr = TRUE


@dataclass(frozen=True)
class Accumulate:
    """`target += value`, like `Assign` but for this: points may share a target, and all count."""

    target: Load
    value: Expr
    ranges: tuple[Range, ...] = ()
    guard: Expr = TRUE


@dataclass(frozen=True)
class Return:
    """The function's result. It is the last statement on its path."""

    value: Expr


@dataclass(frozen=True)
class If:
    condition: Expr
    then: tuple[Statement, ...]
    otherwise: tuple[Statement, ...] = ()


@dataclass(frozen=True)
class Loop:
    """A sequential loop. Inside it, its index is a scalar like any other."""

    range: Range
    body: tuple[Statement, ...]


Write = Assign | Accumulate
Statement = Assign | Accumulate | Return | If | Loop


@dataclass(frozen=True)
class Holds:
    """A condition on the arguments and on memory as the function finds it."""

    condition: Expr


@dataclass(frozen=True)
class Disjoint:
    """The used parts of two arrays do not overlap.

    Where `same_if` holds, `other` is only read, and the two may also be one array: the result is
    then that of a call with a copy of `other`.
    """

    output: Array
    other: Array
    same_if: Expr = FALSE


@dataclass(frozen=True)
class ReadsAhead(Holds):
    """A search may read the array over its whole range, where the C stops at what it finds.

    Its condition is TRUE: only a check of the array's length can tell.
    """

    array: Array


Precondition = Holds | Disjoint


@dataclass(frozen=True)
class Temporary:
    """An array of the program's own. An axis whose length is below zero is empty."""

    array: Array
    shape: tuple[Poly, ...]


@dataclass(frozen=True)
class Table:
    array: Array
    values: tuple[Number, ...]


@dataclass(frozen=True)
class Signature:
    """A scalar or array whose path starts with none of the parameters is a global."""

    name: str
    parameters: tuple[str, ...]
    returns: Type | None
    vectors: tuple[str, ...] = ()  # arrays that know their length, as the scalar `NAME.size`
    result: Temporary | None = None  # a returned vector, which the statements write as an output
    record: tuple[
        Temporary, ...
    ] = ()  # likewise the members of a returned struct; a number has no axes

    def place_of(self, path: str) -> int:
        """The number of the parameter that a path starts with. Globals come last."""
        root = path.partition(".")[0]
        return self.parameters.index(root) if root in self.parameters else len(self.parameters)

    @property
    def made(self) -> frozenset[Array]:
        """The arrays that the function makes, to return them."""
        return frozenset(each.array for each in (*self.record, self.result) if each)


@dataclass(frozen=True)
class Program:
    """One further precondition goes unlisted: every element that is used lies in its array."""

    signature: Signature
    body: tuple[Statement, ...]
    temporaries: tuple[Temporary, ...] = ()
    tables: tuple[Table, ...] = ()
    preconditions: tuple[Precondition, ...] = ()


def statements(body: Sequence[Statement]) -> Iterator[Statement]:
    """Every statement, at any depth, in the order of the text."""
    for statement in body:
        yield statement
        match statement:
            case If(_, then, otherwise):
                yield from statements(then + otherwise)
            case Loop(_, inner):
                yield from statements(inner)


def ranked(write: Write) -> tuple[Expr, Poly | None]:
    """Its guard without a `Last`, and the rank by which that settles collisions."""
    parts = build.parts(Op.AND, write.guard)
    last = next((part for part in parts if isinstance(part, Last)), None)
    if last is None:
        return write.guard, None
    return build.all_of(part for part in parts if part is not last), last.rank


def expressions(statement: Statement) -> tuple[Expr, ...]:
    """A statement's own expressions, without those of the statements inside it."""
    match statement:
        case Return(expr) | If(expr):
            return (expr,)
        case Loop(r):
            return (r.start, r.stop)
    bounds = (bound for r in statement.ranges for bound in (r.start, r.stop))
    return (statement.target, statement.value, statement.guard, *bounds)
