"""The proof that a program is a function, for all data and all sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import Array, Expr, Poly, Range
from konrul.einsum.program import Holds, Program, Write
from konrul.einsum.rewrite import substitute, substitute_poly
from konrul.errors import Refusal
from konrul.summary.facts import Assumptions, Facts
from konrul.summary.memory import Memory
from konrul.summary.simplify import renamed, simplify, substitute_write
from konrul.summary.stages import Repeat, Stage, Step
from konrul.summary.summary import Case, Effect, Tree, cases
from konrul.verify.effect import effect_of
from konrul.verify.moves import Rewrite
from konrul.verify.terms import correspondences, equal


def prove(tree: Tree, program: Program, rewrite: Rewrite | None = None) -> tuple[Holds, ...]:
    """The conditions on sizes and strides under which it is. Raises a `Refusal` if not shown.

    `rewrite` is applied to both sides first, and the proof then holds wherever it is valid.
    """
    found = [(case, _prove_case(case, program, rewrite)) for case in cases(tree)]
    conditions: list[Expr] = []
    for case, assumed in found:
        for condition in assumed:
            everywhere = all(condition in other for _, other in found)
            elsewhere = build.negate(build.all_of(case.facts.conditions))
            conditions.append(condition if everywhere else build.any_of([elsewhere, condition]))
    return tuple(map(Holds, _essential(list(dict.fromkeys(conditions)))))


def _essential(conditions: list[Expr]) -> list[Expr]:
    """Without those that follow from the ones before them."""
    kept = Facts(Assumptions())
    for condition in conditions:
        if not kept.proves(condition):
            kept.assumed.conditions.append(simplify(condition, Facts(Assumptions())))
    return kept.assumed.conditions


def _prove_case(case: Case, program: Program, rewrite: Rewrite | None) -> list[Expr]:
    assumed = case.facts.assumed
    facts = replace(
        case.facts, assumed=Assumptions(list(assumed.conditions), set(assumed.changing))
    )
    source = case.effect
    candidate = effect_of(program, facts, [temporary.array for temporary in case.temporaries])
    if rewrite is not None:
        source, candidate = rewrite(source), rewrite(candidate)
    _compare(source, candidate, facts)
    return facts.assumed.conditions


def _compare(source: Effect, candidate: Effect, facts: Facts) -> None:
    _compare_steps(source.steps, candidate.steps, facts, {})
    if source.result and not (candidate.result and equal(source.result, candidate.result, facts)):
        raise Refusal("the result could not be shown to be the same")


def _compare_steps(
    source: Sequence[Step], candidate: Sequence[Step], facts: Facts, indices: dict[Expr, Expr]
) -> None:
    """By induction: equal memory before each step, and each iteration, gives equal memory after."""
    if list(map(type, source)) != list(map(type, candidate)):
        raise Refusal("the einsum does not have the same sequential loops as the function")
    for mine, theirs in zip(source, candidate, strict=True):
        if isinstance(mine, Repeat) and isinstance(theirs, Repeat):
            stop = substitute_poly(theirs.range.stop, indices)
            if not equal(build.maximum(mine.range.stop), build.maximum(stop), facts):
                raise Refusal("a sequential loop could not be shown to run as often")
            inner = {**indices, theirs.range.index: Poly.of(mine.range.index)}
            _compare_steps(mine.steps, theirs.steps, facts.inside([mine.range]), inner)
        elif isinstance(mine, Stage) and isinstance(theirs, Stage):
            writes = [substitute_write(write, indices, facts) for write in theirs.writes]
            for array in dict.fromkeys(write.target.array for write in (*mine.writes, *writes)):
                if not same_writes(_to(array, mine.writes), _to(array, writes), facts):
                    raise Refusal(
                        f"what is written to {array.name} could not be shown to be the same"
                    )


def _to(array: Array, writes: Sequence[Write]) -> list[Write]:
    return [write for write in writes if write.target.array is array]


def same_writes(these: list[Write], those: list[Write], facts: Facts) -> bool:
    if len(these) == len(those) and all(
        _same_write(a, b, facts) for a, b in zip(these, those, strict=True)
    ):
        return True
    # Otherwise each element that either side writes must end up the same on both.
    memories = Memory(facts), Memory(facts)
    for memory, writes in zip(memories, (these, those), strict=True):
        memory.writes = {write.target.array: writes for write in writes}
    for write in (renamed(write, facts) for write in (*these, *those)):
        inside = facts.inside(write.ranges).given(write.guard)
        left, right = (memory.read(write.target, inside) for memory in memories)
        if not equal(left, right, inside):
            return False
    return True


def _same_write(mine: Write, theirs: Write, facts: Facts) -> bool:
    if type(mine) is not type(theirs):
        return False
    mine = renamed(mine, facts)
    ranges: Sequence[Range] = mine.ranges
    inside = facts.inside(ranges)
    for mapping in correspondences(ranges, theirs.ranges, facts):
        guarded = inside.given(mine.guard)
        if (
            equal(mine.target, substitute(theirs.target, mapping), guarded)
            and equal(mine.guard, substitute(theirs.guard, mapping), inside)
            and equal(mine.value, substitute(theirs.value, mapping), guarded)
        ):
            return True
    return False
