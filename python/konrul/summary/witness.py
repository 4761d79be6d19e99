"""Concrete sizes and indices that fit some facts. Most false claims fail on one, far sooner than
Z3 would say so. A witness only ever stops a proof from being tried."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from konrul.einsum.arithmetic import compute
from konrul.einsum.expr import Apply, Const, Expr, Poly, Range
from konrul.einsum.types import Type
from konrul.summary import smt

_ATTEMPTS = 10
_SIZES = (-2, 0, 1, 1, 2, 3, 4, 5, 7, 9, 16, 37)


class Witness:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.values: dict[Expr, int] = {}

    def pick(self, expr: Expr, choices: Sequence[int]) -> int:
        return choices[(hash((self.seed, expr.order, 1)) >> 9) % len(choices)]

    def value(self, expr: Expr) -> int:
        if expr not in self.values:
            self.values[expr] = self._compute(expr)
        return self.values[expr]

    def _compute(self, expr: Expr) -> int:
        match expr:
            case Poly(terms):
                return sum(factor * prod(map(self.value, atoms)) for atoms, factor in terms)
            case Const(number):
                return int(number)
            case Apply(op, args, kind) if smt.is_interpreted(expr):
                return int(compute(op, kind, *map(self.value, args)))
        if expr.type is Type.BOOL:
            raise ArithmeticError  # tests on data are related in ways that only Z3 is told
        return int(expr.type.convert(self.pick(expr, _SIZES[self.seed % 3 * 2 :])))

    def refutes(self, claim: Expr) -> bool:
        try:
            return not self.value(claim)
        except ArithmeticError:
            return False


def witnesses(ranges: Sequence[Range], facts: Sequence[Expr]) -> list[Witness]:
    found = []
    for witness in map(Witness, range(_ATTEMPTS)):
        try:
            for r in ranges:
                start, stop = witness.value(r.start), witness.value(r.stop)
                witness.values[r.index] = witness.pick(
                    r.index, (start, (start + stop) // 2, stop - 1)
                )
            if all(map(witness.value, facts)):
                found.append(witness)
        except ArithmeticError:
            continue
    return found
