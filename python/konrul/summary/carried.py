"""A value that a loop carries from one iteration to the next."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from konrul.einsum import build
from konrul.einsum.expr import ZERO, Apply, Array, Expr, Index, Load, Op, Poly, Range, walk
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
        own, body = self._so_far(body, iterations)
        return build.reduction(op, [own], body)

    def position(self, op: Op, condition: Expr, iterations: Poly) -> Poly:
        """The first (MIN) or last (MAX) iteration in which the condition holds, if one does."""
        return build.position(op, *self._so_far(condition, iterations))

    def skipped(self) -> set[Array]:
        """The arrays that it reads only at some values of the variable, as in `ok && x[i]`."""

        @cache
        def always(expr: Expr) -> frozenset[Load]:
            match expr:
                case Apply(Op.SELECT, (test, *_)) | Apply(Op.AND | Op.OR, (test, _), Type.BOOL) if (
                    self.variable in test.free
                ):
                    return always(test)
            return frozenset([expr] if isinstance(expr, Load) else []).union(
                *map(always, expr.children)
            )

        loads = {node for node in walk(self.update) if isinstance(node, Load)}
        return {load.array for load in loads - always(self.update)}

    def _so_far(self, body: Expr, iterations: Poly) -> tuple[Range, Expr]:
        own = self.index
        if own in iterations.free:
            own = fresh(own.name, body.free | iterations.free)
        return Range(own, ZERO, iterations), self.at(body, Poly.of(own))


def choices(update: Expr) -> list[tuple[Expr, Expr, Expr]]:
    """A select, read both ways round: the condition, what it picks, and what it does not."""
    match update:
        case Apply(Op.SELECT, (condition, then, otherwise)):
            return [(condition, then, otherwise), (build.negate(condition), otherwise, then)]
    return []


def assignments(recurrence: Recurrence) -> list[tuple[Expr, Expr]]:
    """The update as a condition and a new value, where it otherwise keeps the old one."""
    found = []
    for condition, chosen, kept in choices(recurrence.update):
        if kept is recurrence.variable and kept not in chosen.free:
            found.append((condition, chosen))
        elif kept is recurrence.variable:
            inner = assignments(replace(recurrence, update=chosen))
            found += [(build.all_of([condition, also]), value) for also, value in inner]
    return found
