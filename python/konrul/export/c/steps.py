"""What a program is lowered to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from konrul.einsum.expr import (
    Array,
    Expr,
    Range,
)
from konrul.einsum.program import Assign, Loop, Return, Statement
from konrul.export.c.gemm import Gemm


@dataclass(frozen=True)
class Branch:
    condition: Expr
    then: list[Step]
    otherwise: list[Step]


@dataclass(frozen=True)
class Repeat:
    range: Range
    body: list[Step]
    writes: list[Array]


Step = Assign | Return | Gemm | Branch | Repeat


def as_statements(steps: Sequence[Step]) -> Iterator[Statement]:
    """Statements that between them mention what the steps do."""
    for step in steps:
        match step:
            case Branch(condition, then, otherwise):
                yield from (Return(condition), *as_statements([*then, *otherwise]))
            case Repeat(r, body):
                yield from (Loop(r, ()), *as_statements(body))
            case Gemm(_, a, b, c):
                yield from (Return(operand.first) for operand in (a, b, c))
            case _:
                yield step
