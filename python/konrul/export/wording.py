"""What emitted code says about itself."""

from __future__ import annotations

from konrul.einsum.expr import Array, NotNull, Scalar
from konrul.einsum.program import Holds, Program


def summary(program: Program) -> list[str]:
    return [program.signature.name]


def requirement(holds: Holds) -> str:
    named = (n for n in holds.condition.free if isinstance(n, Array | Scalar | NotNull))
    return "on " + ", ".join(sorted(n.name for n in named))
