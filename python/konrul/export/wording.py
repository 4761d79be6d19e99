"""Wording and layout that the targets share."""

from __future__ import annotations

from konrul.einsum.expr import ZERO, Apply, Op, Poly
from konrul.einsum.program import Program
from konrul.einsum.text import show
from konrul.einsum.types import Number, Type

INDENT = "    "
WIDTH = 100


def summary(program: Program) -> list[str]:
    """The program's einsum, safe to put in a docstring."""
    return [line.replace("\\", "\\\\").replace('"', "'") for line in show(program)]


def shortest(value: Number, kind: Type) -> Number:
    """The number with the fewest digits that rounds to the same float."""
    if kind is not Type.F32:
        return value
    options = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(option for option in options if kind.convert(option) == value)


def comparison(node: Apply) -> tuple[Poly, str, Poly]:
    """A comparison of a polynomial with zero, as a person would write it."""
    gap = Poly.of(node.args[1]) - Poly.of(node.args[0])
    symbol = ">=" if node.op is Op.LE else node.op.value
    if node.op is Op.LE and gap.constant == -1:
        gap, symbol = gap + 1, ">"
    plus = Poly.sum(term for term in gap.terms if term[1] > 0 and term[0])
    if plus is ZERO:
        return -gap + gap.constant, symbol.replace(">", "<"), Poly.of(gap.constant)
    return plus, symbol, plus - gap


def wrap(line: str) -> list[str]:
    """Break a long line after commas that are inside brackets, the outermost first."""
    depths: dict[int, int] = {}
    depth, quote = 0, ""
    for at, char in enumerate(line if len(line) > WIDTH else ""):
        if quote or char in "\"'":
            quote = "" if char == quote else quote or char
        elif char in "([{)]}":
            depth += 1 if char in "([{" else -1
        elif depth and line[at : at + 2] == ", ":
            depths[at + 1] = depth
    margin, hanging = "", line[: len(line) - len(line.lstrip())] + 2 * INDENT
    lines, start = [], 0
    while (end := start + WIDTH - len(margin)) < len(line):
        if not (cuts := [at for at in range((start + end) // 2, end) if at in depths]):
            break
        cut = max(cuts, key=lambda at: (-depths[at], at))
        lines.append(margin + line[start:cut])
        margin, start = hanging, cut + 1
    return [*lines, margin + line[start:]]
