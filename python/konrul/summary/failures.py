"""Ruling out, by a precondition, the paths that end in an error call."""

from __future__ import annotations

from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import FALSE, Apply, Expr, Load, Op, Poly, walk
from konrul.errors import Refusal
from konrul.summary.facts import Facts
from konrul.summary.integers import Wrap, is_size
from konrul.summary.machine import Machine


def exclude(machine: Machine, failure: Expr) -> None:
    if machine.sketched is not None:
        return
    facts = machine.facts
    wrap = Wrap.FORBID if is_size(failure) and failure.indices else Wrap.KEEP
    failure = machine.decide(failure, wrap, may_split=False)
    if not (failure is FALSE or _stays_in_bounds(failure, facts) or _never(failure, facts)):
        raise Refusal("whether this ends in an error depends on what the function computes")


def _stays_in_bounds(failure: Expr, facts: Facts) -> bool:
    match build.negate(failure):
        case Apply(Op.LE, (_, Poly() as margin)) if margin.indices:
            return (need := facts.sufficient([margin])) is not None and facts.assume(need)
    return False


def _never(failure: Expr, facts: Facts) -> bool:
    settings = tuple(filter(facts.assumed.is_setting, facts.conditions))
    if not any(isinstance(node, Load) and node.indices for node in walk(failure)):
        return settings == facts.conditions and facts.assume(build.negate(failure))
    # It depends on the data, so the data is searched for a point that would fail.
    fails = build.all_of([*(c for c in facts.conditions if c not in settings), failure])
    nowhere = build.negate(build.somewhere(facts.ranges, fails))
    return replace(facts, ranges=(), conditions=settings).assume(nowhere)
