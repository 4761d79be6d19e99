"""Moving common factors across floating-point sums, which is right only where they are finite."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import Apply, Expr, Op, Reduce
from konrul.einsum.rewrite import substitute, substitute_ranges, transform
from konrul.summary.effects import Effect
from konrul.summary.stages import Repeat, Stage, Step

Rewrite = Callable[[Effect], Effect]

FINITE = "every factor that the einsum moves across a sum is finite, and no such divisor is zero"


def factors_inward(effect: Effect) -> Effect:
    """With each factor of a sum moved into it."""
    return Effect(
        tuple(map(_step, effect.steps)), effect.result and transform(effect.result, _inward)
    )


def _step(step: Step) -> Step:
    if isinstance(step, Repeat):
        return replace(step, steps=tuple(map(_step, step.steps)))
    return Stage(tuple(replace(w, value=transform(w.value, _inward)) for w in step.writes))


def _inward(expr: Expr) -> Expr:
    if not (isinstance(expr, Apply) and expr.op in (Op.MUL, Op.DIV) and expr.type.is_float):
        return expr
    for total, factor in [expr.args] if expr.op is Op.DIV else [expr.args, expr.args[::-1]]:
        if isinstance(total, Reduce) and total.op is Op.ADD:
            ranges, names = substitute_ranges(total.ranges, {}, factor.indices)
            term = _inward(build.apply(expr.op, substitute(total.body, names), factor))
            return build.reduction(Op.ADD, ranges, term)
    return expr
