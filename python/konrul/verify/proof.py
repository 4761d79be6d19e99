"""The proof that a program is a function, for all data and all sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import TRUE, Array, Expr, Index, Node, Range, divisor_of, walk
from konrul.einsum.naming import tidy
from konrul.einsum.program import Holds, Program, ReadsAhead, Statement, Write, expressions
from konrul.einsum.rewrite import substitute
from konrul.errors import Refusal
from konrul.summary.effects import Effect
from konrul.summary.facts import Assumptions, Facts
from konrul.summary.memory import Memory
from konrul.summary.simplify import renamed, simplify
from konrul.summary.stages import Repeat, Stage, Step
from konrul.summary.summary import Case, Tree, cases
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
    names = {getattr(node, "name", "") for condition in conditions for node in condition.free}
    names.update(program.signature.parameters)
    searched = {  # by their own names, where an outer loop had stand-ins for them
        Array(array.name.partition("%")[0], array.type, array.storage)
        for case in cases(tree)
        for array in case.facts.assumed.searched
    }
    return (
        *(Holds(tidy(c, names)) for c in _essential(list(dict.fromkeys(conditions)))),
        *(ReadsAhead(TRUE, array) for array in sorted(searched, key=lambda array: array.name)),
    )


def restates(known: Program, program: Program) -> bool:
    """Whether they differ only in statements that are equal whatever the arguments."""
    facts = Facts(Assumptions())

    def same(mine: Statement, theirs: Statement) -> bool:
        if not (isinstance(mine, Write) and isinstance(theirs, Write)):
            return False
        divides = any(map(divisor_of, walk(*expressions(theirs))))
        return not divides and _same_write(mine, theirs, facts)

    return (
        replace(program, body=known.body, preconditions=known.preconditions) == known
        and len(known.body) == len(program.body)
        and all(a == b or same(a, b) for a, b in zip(known.body, program.body, strict=True))
    )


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
    candidate = effect_of(program, case, facts, _matches)
    if not _divisors(candidate) <= _divisors(source):
        raise Refusal("the einsum divides by something that the function does not")
    if rewrite is not None:
        source, candidate = rewrite(source), rewrite(candidate)
    _compare(source, candidate, facts)
    return facts.assumed.conditions


def _divisors(effect: Effect) -> set[Node]:
    """Integer terms can cancel, and a division by zero must not hide in one."""
    divisors = filter(None, map(divisor_of, walk(*effect.expressions())))
    return {node for divisor in divisors for node in divisor.free if not isinstance(node, Index)}


def _compare(source: Effect, candidate: Effect, facts: Facts) -> None:
    _compare_steps(source.steps, candidate.steps, facts)
    if source.result and not (candidate.result and equal(source.result, candidate.result, facts)):
        raise Refusal("the result could not be shown to be the same")


def _compare_steps(source: Sequence[Step], candidate: Sequence[Step], facts: Facts) -> None:
    """By induction: equal memory before each step, and each iteration, gives equal memory after."""
    if list(map(type, source)) != list(map(type, candidate)):
        raise Refusal("the einsum could not be matched with the function, loop by loop")
    for mine, theirs in zip(source, candidate, strict=True):
        if isinstance(mine, Repeat) and isinstance(theirs, Repeat):
            counts = (build.maximum(step.range.stop) for step in (mine, theirs))
            if mine.range.index is not theirs.range.index or not equal(
                next(counts), next(counts), facts
            ):
                raise Refusal("a sequential loop could not be shown to run as often")
            _compare_steps(mine.steps, theirs.steps, facts.inside([mine.range]))
            continue
        assert isinstance(mine, Stage) and isinstance(theirs, Stage)
        if array := _difference(mine, theirs, facts):
            raise Refusal(f"what is written to {array.name} could not be shown to be the same")


def _matches(source: Stage, candidate: Stage, facts: Facts) -> bool:
    assumed = Assumptions(list(facts.assumed.conditions), facts.assumed.changing)
    return _difference(source, candidate, replace(facts, assumed=assumed)) is None


def _difference(source: Stage, candidate: Stage, facts: Facts) -> Array | None:
    for array in dict.fromkeys(w.target.array for w in (*source.writes, *candidate.writes)):
        if not same_writes(_to(array, source.writes), _to(array, candidate.writes), facts):
            return array
    return None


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
