"""Proving a program against a function that branches on other sizes than the program does.

`if (n > 0) do ... while` gives a function a case in which a sum is plainly zero. Another function
has no such case, or has it for another loop, so the proof goes through the cases of both.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from konrul.einsum import build
from konrul.einsum.expr import Apply, Const, Expr, Op, walk
from konrul.einsum.program import Holds, If, Program, statements
from konrul.errors import Refusal
from konrul.export.plan.traverse import nodes
from konrul.similar.sums import is_empty, tidy_sums
from konrul.summary import smt
from konrul.summary.summary import Case, Tree, cases
from konrul.verify.proof import prove

_MAX_BRANCHES = 6


def proves(tree: Tree, program: Program, given: Expr) -> bool:
    """Whether they are equal, where `given` and the preconditions of both hold."""
    own = [s.condition for s in statements(program.body) if isinstance(s, If)]
    own += _selectors(nodes(program.body))
    for case in cases(tree):
        branches = dict.fromkeys([*own, *_selectors(walk(*case.effect.expressions()))])
        settings = [*filter(case.facts.assumed.is_setting, branches)][:_MAX_BRANCHES]
        if not _proves_case(_given(case, given), program, settings):
            return False
    return True


def _selectors(exprs: Iterable[Expr]) -> list[Expr]:
    """The conditions on sizes that choose between two values."""
    selects = (e for e in exprs if isinstance(e, Apply) and e.op is Op.SELECT)
    return [select.args[0] for select in selects if smt.is_interpreted(select.args[0])]


def _proves_case(case: Case, program: Program, branches: Sequence[Expr]) -> bool:
    facts = case.facts
    for at, branch in enumerate(branches):
        if not isinstance(facts.decide(branch), Const):
            sides = (_given(case, side) for side in (branch, build.negate(branch)))
            return all(_proves_case(side, program, branches[at + 1 :]) for side in sides)
    own = walk(*case.effect.expressions())
    has_empty = any(is_empty(node, facts) for node in (*nodes(program.body), *own))
    try:
        needs = prove(case, program, partial(tidy_sums, facts, has_empty))
    except Refusal:
        return False
    # The proof may need the program's preconditions too, but none that neither side has.
    both = facts.given(
        build.all_of(h.condition for h in program.preconditions if isinstance(h, Holds))
    )
    return all(both.proves(need.condition) for need in needs)


def _given(case: Case, condition: Expr) -> Case:
    return replace(case, facts=case.facts.given(condition))
