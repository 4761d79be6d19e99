"""The effect of a function or a program, once it has been executed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from konrul.einsum import build
from konrul.einsum.expr import TRUE, Apply, Array, Expr, Last, Op, Poly, Reduce, Storage, walk
from konrul.einsum.program import Accumulate, Temporary, expressions, ranked
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.summary.facts import Carried, Facts
from konrul.summary.fuse import fuse_sums, is_one_to_one
from konrul.summary.masks import Reinterpreted
from konrul.summary.simplify import simplifier, simplify
from konrul.summary.stages import Repeat, Stage, Step, all_writes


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


def check_effect(effect: Effect, facts: Facts) -> None:
    nodes = list(walk(*effect.expressions()))
    if any(isinstance(node, Carried) for node in nodes):
        raise Refusal("it reads what an earlier iteration left in a scratch array")
    if any(
        isinstance(node, Reinterpreted)
        for node in walk(*nodes, *facts.assumed.conditions, *facts.conditions)
    ):
        raise Refusal("it reinterprets the bits of a value as another type")
    for write in all_writes(effect.steps):
        plain = replace(write, guard=ranked(write)[0])
        if any(isinstance(node, Last) for node in walk(*expressions(plain), effect.result or TRUE)):
            raise Refusal("it reads what it has stored through an index array")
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


def temporaries_of(effect: Effect, sizes: Mapping[str, Poly | None]) -> Iterator[Temporary]:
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
