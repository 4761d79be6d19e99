"""Tidying the sums of two functions, so that their styles meet, also where some have no terms."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from konrul.einsum import build
from konrul.einsum.expr import Apply, Const, Expr, Op, Reduce, walk
from konrul.einsum.program import Accumulate, Write
from konrul.summary.effects import Effect
from konrul.summary.facts import Facts
from konrul.summary.fuse import one_sum
from konrul.summary.simplify import Rewriter
from konrul.summary.stages import Repeat, Stage, Step


def is_empty(expr: Expr, facts: Facts) -> bool:
    """Whether it is a reduction that the arguments leave with no terms."""
    ranges = expr.ranges if isinstance(expr, Reduce) else ()
    empties = (build.nonnegative(-r.extent) for r in ranges)
    return any(facts.assumed.is_setting(empty) and facts.proves(empty) for empty in empties)


def tidy_sums(facts: Facts, has_empty: bool, effect: Effect) -> Effect:
    """In a case that `has_empty` sums, an added zero is taken for what is left of one."""
    rewriter = Rewriter(
        partial(_tidy, has_empty),
        lambda expr: has_empty or any(isinstance(node, Reduce) for node in walk(expr)),
    )

    def visit(step: Step, facts: Facts) -> Step:
        if isinstance(step, Repeat):
            inside = facts.inside([step.range])
            return Repeat(step.range, tuple(visit(each, inside) for each in step.steps))
        writes = (rewriter.write(write, facts) for write in step.writes)
        return Stage(tuple(w for w in writes if not (has_empty and _adds_zero(w))))

    return replace(effect, steps=tuple(visit(step, facts) for step in effect.steps))


def _adds_zero(write: Write) -> bool:
    return isinstance(write, Accumulate) and build.number(write.value) == 0


def _tidy(has_empty: bool, expr: Expr, facts: Facts) -> Expr:
    match expr:
        case Reduce(op) if is_empty(expr, facts):
            return build.identity(op, expr.type)
        case Apply(Op.ADD | Op.SUB, (kept, Const(0))) | Apply(Op.ADD, (Const(0), kept)) if (
            has_empty
        ):
            return kept
    return one_sum(expr, facts)
