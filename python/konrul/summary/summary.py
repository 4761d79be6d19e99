"""Summarising a whole function: one case for each setting of its flags."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from konrul.einsum import build
from konrul.einsum.expr import Apply, Array, Expr, Op, Poly, Reduce, Storage, walk
from konrul.einsum.program import Accumulate, Signature, Table, Temporary, expressions
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.frontend.ctype import Kind
from konrul.frontend.listing import Listing
from konrul.summary.control import Plan, Retry, Split
from konrul.summary.facts import Carried, Facts
from konrul.summary.fuse import fuse_sums, is_one_to_one
from konrul.summary.loops import Loops
from konrul.summary.machine import Access, Machine, returned_array
from konrul.summary.masks import Reinterpreted
from konrul.summary.simplify import simplifier, simplify
from konrul.summary.stages import Repeat, Stage, Step, all_writes, stage_of

MAX_CASES = 64
MAX_LOOP_DEPTH = 16
MAX_INSTRUCTIONS = 20_000


@dataclass(frozen=True)
class Effect:
    """`result` is evaluated on memory as the last step, which is always a stage, finds it."""

    steps: tuple[Step, ...]
    result: Expr | None

    def expressions(self) -> Iterator[Expr]:
        for write in all_writes(self.steps):
            yield from expressions(write)
        yield from _bounds(self.steps)
        if self.result is not None:
            yield self.result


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
        if returns.kind not in (Kind.VOID, Kind.NUMBER, Kind.VECTOR):
            raise Refusal("it returns something other than a number or a vector")
        tree = explore(partial(_case, listing))
        names = tuple(parameter.name for parameter in listing.parameters)
        result = _returned(listing, tree) if returns.kind is Kind.VECTOR else None
        return Summary(
            Signature(listing.name, names, returns.number, listing.vectors, result), tree
        )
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
    arrays: frozenset[str] = frozenset()

    def visit(conditions: tuple[Expr, ...], plan: Plan) -> Tree:
        nonlocal forks
        try:
            return execute(plan, conditions)
        except Retry as retry:
            if retry.plan.struct_arrays != plan.struct_arrays:
                raise  # every case must see the arguments in the same way
            if retry.plan == plan:
                raise Refusal(
                    "its loops depend on one another in a way that has no summary"
                ) from None
            return visit(conditions, retry.plan)
        except Split as split:
            condition = split.condition
        if (forks := forks + 1) >= MAX_CASES:
            raise Refusal(f"its flags select more than {MAX_CASES} different computations")
        sides = (build.parts(Op.AND, side) for side in (condition, build.negate(condition)))
        return Fork(condition, *(visit((*conditions, *side), plan) for side in sides))

    while True:
        try:
            return visit((), Plan(struct_arrays=arrays))
        except Retry as retry:
            arrays, forks = retry.plan.struct_arrays, 0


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
    _check_effect(effect, machine.facts)
    return Case(
        machine.facts,
        effect,
        tuple(machine.accesses),
        tuple(_temporaries(effect, machine.local_bytes)),
        tuple(machine.places.tables.values()),
        machine.returned_length,
        machine.names,
    )


def finish(steps: list[Step], result: Expr | None, facts: Facts) -> Effect:
    """Simplify with all that was assumed, and drop the writes to temporaries that nothing reads."""

    def tidy(steps: tuple[Step, ...], facts: Facts, live: set[object]) -> tuple[Step, ...]:
        kept: list[Step] = []
        for step in steps:
            if isinstance(step, Repeat):
                if inner := tidy(step.steps, facts.inside([step.range]), live):
                    kept.append(Repeat(step.range, inner))
            elif writes := [
                simplifier().write(w, facts) for w in step.writes if _matters(w.target.array, live)
            ]:
                kept.append(Stage(tuple(writes)))
        return tuple(kept)

    result = result and fuse_sums(simplify(result, facts), facts)
    live: set[object] = set(result.free if result else ()).union(*(b.free for b in _bounds(steps)))
    while True:
        used = [w for w in all_writes(steps) if _matters(w.target.array, live)]
        read = {
            node
            for w in used
            for e in (*w.target.subscripts, *expressions(w)[1:])
            for node in e.free
        }
        if read <= live:
            break
        live |= read
    last = tidy(tuple(steps[-1:]), facts, set()) or (Stage(()),)
    return Effect((*tidy(tuple(steps[:-1]), facts, live), *last), result)


def _matters(array: Array, live: set[object]) -> bool:
    return array.storage is not Storage.TEMPORARY or array in live


def _bounds(steps: tuple[Step, ...] | list[Step]) -> Iterator[Expr]:
    for step in steps:
        if isinstance(step, Repeat):
            yield step.range.stop
            yield from _bounds(step.steps)


def _check_effect(effect: Effect, facts: Facts) -> None:
    nodes = list(walk(*effect.expressions()))
    if any(isinstance(node, Carried) for node in nodes):
        raise Refusal("it reads what an earlier iteration left in a scratch array")
    if any(
        isinstance(node, Reinterpreted)
        for node in walk(*nodes, *facts.assumed.conditions, *facts.conditions)
    ):
        raise Refusal("it reinterprets the bits of a value as another type")
    stand_ins = {array for array in facts.assumed.changing if "%" in array.name}
    assert all(stand_ins.isdisjoint(node.free) for node in nodes), "a stale read is left"
    # Through memory, a sum may reach a conversion in any later stage.
    writes = list(all_writes(effect.steps[:-1]))
    summed: set[object] = {
        w.target.array
        for w in writes
        if isinstance(w, Accumulate) and w.value.type.is_float and not is_one_to_one(w, facts)
    }
    for _ in writes:
        summed |= {w.target.array for w in writes if _is_summed(w.value, summed)}
    for node in nodes:
        match node:
            case Apply(Op.CAST, (inner,), kind) if inner.type.is_float and not kind.is_float:
                if kind is not Type.BOOL and _is_summed(inner, summed):
                    raise Refusal(
                        "a floating-point sum is converted to an integer, so the order of its "
                        "terms could change the result by a whole unit"
                    )


def _is_summed(value: Expr, arrays: set[object]) -> bool:
    return not arrays.isdisjoint(value.free) or any(
        isinstance(node, Reduce) and node.type.is_float and node.op in (Op.ADD, Op.MUL)
        for node in walk(value)
    )


def _temporaries(effect: Effect, sizes: Mapping[str, Poly | None]) -> Iterator[Temporary]:
    used = {node: None for e in effect.expressions() for node in e.free if isinstance(node, Array)}
    for array in sorted(used, key=lambda array: array.name):
        if array.storage is not Storage.TEMPORARY:
            continue
        if array.name not in sizes:
            yield Temporary(array, ())
        elif (size := sizes[array.name]) is None:
            raise Refusal(f"the size of the scratch array {array.name} has no bound")
        else:
            yield Temporary(array, (build.floordiv(size, array.type.size),))
