"""What the pass measures of a statement."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from konrul.einsum import libm
from konrul.einsum.syntax import Function, Name, Number, Operation, Reduction, Tensor, Term

IndexTuple = tuple[tuple[int, ...], ...]  # for each index, the axes that it subscripts
Application = tuple[str, ...]  # an operator, and then its operands


@dataclass(frozen=True)
class Features:
    variables: tuple[str, ...]  # the target, and then each operand by name
    index_tuples: tuple[IndexTuple, ...]  # one for each variable
    applications: tuple[Application, ...]
    target: Name | Tensor
    value: Term | None  # None if it has an operator that edits cannot produce


def index_name(number: int) -> str:
    """No C name looks like it."""
    return f"@{number}"


def read_features(text: str) -> list[Features]:
    found = []
    for row in json.loads(text)["statements"]:
        target = _term(row["target"])
        if isinstance(target, Name | Tensor):
            tuples = tuple(tuple(map(tuple, each)) for each in row["index_tuples"])
            applications = tuple(map(tuple, row["applications"]))
            found.append(
                Features(tuple(row["variables"]), tuples, applications, target, _term(row["value"]))
            )
    return found


def _term(row: Any) -> Term | None:
    if "constant" in row:
        number = Number(row["constant"].removeprefix("-"))
        return Operation("-", (number,)) if row["constant"].startswith("-") else number
    if "tensor" in row:
        if any(len(axis) != 1 for axis in row["axes"]):
            return None
        subscripts = tuple(Name(index_name(axis[0])) for axis in row["axes"])
        return Tensor(row["tensor"], subscripts) if subscripts else Name(row["tensor"])
    operands = tuple(filter(None, map(_term, row["operands"])))
    name = row["operator"].removeprefix("llvm.").partition(".")[0]
    if not operands or len(operands) < len(row["operands"]):
        return None
    if name == "sum":
        return Reduction("sum", (), operands[0])
    if name in ("neg", "+", "-", "*", "/", "%", ">>"):
        return Operation("-" if name == "neg" else name, operands)
    known = name in libm.FUNCTIONS or name.removesuffix("f") in libm.FUNCTIONS
    return Function(name, operands) if known else None
