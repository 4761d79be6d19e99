"""A value that a loop carries from one iteration to the next."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from konrul.einsum import build
from konrul.einsum.expr import ZERO, Apply, Expr, Index, Op, Poly, Range
from konrul.einsum.rewrite import fresh, substitute
from konrul.einsum.types import Type
from konrul.summary.facts import Carried

Solution = Callable[[Poly], Expr]  # the value after so many iterations


@dataclass(frozen=True)
class Recurrence:
    """`variable` is `start` at first, and iteration `index` makes it `update`."""

    variable: Carried
    start: Expr
    update: Expr
    index: Index

    def at(self, value: Expr, iteration: Poly) -> Expr:
        return substitute(value, {self.index: iteration})

    def over(self, op: Op, body: Expr, iterations: Poly) -> Expr:
        own = self.index
        if own in iterations.free:
            own = fresh(own.name, body.free | iterations.free)
        return build.reduction(op, [Range(own, ZERO, iterations)], self.at(body, Poly.of(own)))

    def position(self, op: Op, condition: Expr, iterations: Poly) -> Poly:
        """The first (MIN) or last (MAX) iteration in which the condition holds, if one does."""
        never = build.identity(op, Type.I64)
        here = build.cast(Poly.of(self.index), Type.I64)
        return Poly.of(self.over(op, build.select(condition, here, never), iterations))


def choices(update: Expr) -> list[tuple[Expr, Expr, Expr]]:
    """A select, read both ways round: the condition, what it picks, and what it does not."""
    match update:
        case Apply(Op.SELECT, (condition, then, otherwise)):
            return [(condition, then, otherwise), (build.negate(condition), otherwise, then)]
    return []


def assignments(recurrence: Recurrence) -> list[tuple[Expr, Expr]]:
    return [
        (condition, chosen)
        for condition, chosen, kept in choices(recurrence.update)
        if kept is recurrence.variable and kept not in chosen.free
    ]
