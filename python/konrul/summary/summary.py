"""Summarising a whole function: one case for each setting of its flags."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from konrul.einsum import build
from konrul.einsum.expr import Expr, Op, Poly
from konrul.einsum.program import Signature, Table, Temporary
from konrul.errors import Refusal
from konrul.frontend.ctype import Kind
from konrul.frontend.listing import Listing
from konrul.summary.control import Plan, Retry, Split
from konrul.summary.effects import Effect, check_effect, finish, temporaries_of
from konrul.summary.facts import Facts
from konrul.summary.loops import Loops
from konrul.summary.machine import Access, Machine
from konrul.summary.pointers import returned_array, returned_members
from konrul.summary.stages import Stage, stage_of

MAX_CASES = 64
MAX_LOOP_DEPTH = 16
MAX_INSTRUCTIONS = 20_000


@dataclass(frozen=True)
class Case:
    """What the function does when `facts.conditions` hold, if `facts.assumed` do too."""

    facts: Facts
    effect: Effect
    accesses: tuple[Access, ...]
    temporaries: tuple[Temporary, ...]
    tables: tuple[Table, ...]
    length: Poly | None  # of a returned vector
    names: Mapping[Expr, str] = field(repr=False)


@dataclass(frozen=True)
class Fork:
    condition: Expr
    then: Tree
    otherwise: Tree


Tree = Case | Fork


@dataclass(frozen=True)
class Summary:
    signature: Signature
    tree: Tree


def cases(tree: Tree) -> list[Case]:
    return [tree] if isinstance(tree, Case) else cases(tree.then) + cases(tree.otherwise)


def summarise(listing: Listing) -> Summary:
    try:
        check_limits(listing)
        returns = listing.returns
        if not listing.record and returns.kind not in (Kind.VOID, Kind.NUMBER, Kind.VECTOR):
            raise Refusal("it returns something other than a number, a struct or a vector")
        record = tuple(returned_members(listing))
        tree = explore(partial(_case, listing))
        names = tuple(p.name for p in listing.parameters if p is not listing.record)
        result = _returned(listing, tree) if returns.kind is Kind.VECTOR else None
        signature = Signature(listing.name, names, returns.number, listing.vectors, result, record)
        return Summary(signature, tree)
    except Refusal as refusal:
        raise refusal.at(listing.position) from None


def _returned(listing: Listing, tree: Tree) -> Temporary:
    def length(tree: Tree) -> Poly:
        if isinstance(tree, Fork):
            then, otherwise = length(tree.then), length(tree.otherwise)
            for kept, other in ((then, tree.otherwise), (otherwise, tree.then)):
                if all(c.facts.proves(build.is_zero(kept - length(c))) for c in cases(other)):
                    return kept
            return Poly.of(build.select(tree.condition, then, otherwise))
        if tree.length is None or not tree.facts.assumed.is_setting(tree.length):
            raise Refusal("the length of the vector that it returns depends on the data")
        return tree.length

    return Temporary(returned_array(listing), (length(tree),))


def check_limits(listing: Listing) -> None:
    if sum(map(len, listing.blocks)) > MAX_INSTRUCTIONS:
        raise Refusal(f"with its callees, it is over the limit of {MAX_INSTRUCTIONS} instructions")
    for loop in listing.loops.values():
        if sum(loop.header in outer.blocks for outer in listing.loops.values()) > MAX_LOOP_DEPTH:
            raise Refusal(f"loops nest deeper than the limit of {MAX_LOOP_DEPTH}", loop.position)


def explore(execute: Callable[[Plan, tuple[Expr, ...]], Case]) -> Tree:
    """Execute again with each new plan, and on both sides of each split."""
    forks = 0
    layout = Plan()

    def visit(conditions: tuple[Expr, ...], plan: Plan) -> Tree:
        nonlocal forks
        try:
            return execute(plan, conditions)
        except Retry as retry:
            if retry.plan.layout != plan.layout:
                raise
            if retry.plan == plan:
                raise Refusal(
                    "its loops depend on one another in a way that has no summary"
                ) from None
            return visit(conditions, retry.plan)
        except Split as split:
            condition = split.condition
        if (forks := forks + 1) >= MAX_CASES:
            if plan.splits_on_flags:
                raise Retry(replace(plan, splits_on_flags=False))
            raise Refusal(f"its flags select more than {MAX_CASES} different computations")
        sides = (build.parts(Op.AND, side) for side in (condition, build.negate(condition)))
        return Fork(condition, *(visit((*conditions, *side), plan) for side in sides))

    while True:
        try:
            return visit((), layout)
        except Retry as retry:
            layout, forks = retry.plan.layout, 0


def _case(listing: Listing, plan: Plan, conditions: tuple[Expr, ...]) -> Case:
    machine = Machine(listing, plan, conditions)
    loops = Loops(machine, plan)
    returns = loops.flow.run(None)
    result = None
    if (kind := listing.returns.number) is not None:
        ends = [(edge.path, listing.blocks[edge.source][-1]) for edge in returns]
        value = loops.flow.merge([(path, machine.number(end.operands[0])) for path, end in ends])
        assert isinstance(value, Expr)
        result = build.cast(value, kind)
    return case_of(machine, loops, result)


def case_of(machine: Machine, loops: Loops, result: Expr | None) -> Case:
    effect = finish(
        [*loops.stages.steps, *(stage_of(machine.memory) or [Stage(())])], result, machine.facts
    )
    check_effect(effect, machine.facts)
    return Case(
        machine.facts,
        effect,
        tuple(machine.accesses),
        tuple(temporaries_of(effect, machine.local_bytes | machine.places.member_bytes)),
        tuple(machine.places.tables.values()),
        machine.returned_length,
        machine.names,
    )
