"""Identities of sums that let two styles meet. At most the sign of a zero sum changes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from konrul.einsum import build
from konrul.einsum.expr import Apply, Const, Expr, Op, Range, Reduce, walk
from konrul.einsum.program import Accumulate, Write
from konrul.einsum.rewrite import substitute
from konrul.summary.effects import Effect
from konrul.summary.facts import Facts
from konrul.summary.simplify import Rewriter
from konrul.summary.stages import Repeat, Stage, Step
from konrul.verify.terms import equal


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
        case Reduce(Op.ADD, ranges, Apply(Op.NEG, (term,))):
            return build.apply(Op.NEG, build.reduction(Op.ADD, ranges, term))
        case Apply(Op.SUB, (Const(0), Reduce(Op.ADD) as total)):
            return build.apply(Op.NEG, total)
        case Apply(Op.ADD | Op.SUB, (kept, Const(0))) | Apply(Op.ADD, (Const(0), kept)) if (
            has_empty
        ):
            return kept
        case Apply(Op.ADD | Op.SUB as op, (Apply(inner, (start, most)), term)) if inner is op and (
            longer := _extended(most, term, facts)
        ):
            return build.apply(op, start, longer)
        case Apply(Op.ADD, (left, right)):
            return _extended(left, right, facts) or _extended(right, left, facts) or expr
    return expr


def _extended(total: Expr, term: Expr, facts: Facts) -> Expr | None:
    """The sum with one more term, if this is its next."""
    match total:
        case Reduce(Op.ADD, (r,), body) if facts.proves(build.nonnegative(r.extent)):
            if equal(substitute(body, {r.index: r.stop}), term, facts):
                return build.reduction(Op.ADD, [Range(r.index, r.start, r.stop + 1)], body)
    return None
