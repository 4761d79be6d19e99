"""Guessing a loop's counters and its number of iterations from a sketch of one iteration.

Nothing here is trusted: the executor runs the loop on these guesses, and checks them.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from konrul.einsum import build
from konrul.einsum.expr import (
    FALSE,
    TRUE,
    ZERO,
    Apply,
    Expr,
    Index,
    Load,
    Node,
    Op,
    Poly,
    Range,
    walk,
)
from konrul.einsum.rewrite import substitute, substitute_poly, transform
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.summary.control import Split
from konrul.summary.facts import Carried
from konrul.summary.integers import Exact, Sizes, Wrap, is_size
from konrul.summary.machine import Machine
from konrul.summary.pointers import Pointer, Value
from konrul.summary.simplify import simplify, simplify_poly


@dataclass(frozen=True)
class Variable:
    """A phi of the loop's header: its first value, a stand-in for a later one, and the next."""

    start: Value
    current: Carried
    update: Value


@dataclass(frozen=True)
class Counter:
    """A variable whose value in iteration `index` is `value`: exactly, or modulo its width."""

    start: Value
    kind: Type
    index: Index
    value: Poly
    exact: bool

    def at(self, iteration: Poly) -> Value:
        value = substitute_poly(self.value, {self.index: iteration})
        if isinstance(self.start, Pointer):
            return Pointer(self.start.region, value)
        exact = self.exact and value.value is None
        return Exact(self.kind, value) if exact else build.cast(value, self.kind)

    def advances_to(self, update: Value, machine: Machine) -> bool:
        if isinstance(update, Pointer):
            assert isinstance(self.start, Pointer)
            if update.region != self.start.region:
                return False
            found = update.offset
        else:
            sizes, typed = machine.sizes(), build.cast(update, self.kind)
            found = sizes.exact(typed) if self.exact else sizes.residue(typed)
        gap = found - substitute_poly(self.value, {self.index: Poly.of(self.index) + 1})
        return machine.facts.proves(build.is_zero(simplify_poly(gap, machine.facts)))


def guess_shape(
    machine: Machine,
    variables: Mapping[int, Variable],
    stays: Expr,
    varying: Collection[Node],
) -> tuple[dict[int, Counter], Range | Refusal, bool]:
    """`stays` is the condition for another iteration, and `varying` is what each may change.

    Also says whether the data may end the loop before the range does.
    """
    index = machine.new_index()
    counters: dict[int, Counter] = {}
    values: dict[Expr, Expr] = {}
    if any(isinstance(node, Apply) and node.op is Op.AND for node in walk(stays)):
        stays = simplify(stays, machine.facts)
    staying = machine.facts.given(stays)
    found = ((register, _step(machine, variable)) for register, variable in variables.items())
    steps = {
        r: simplify_poly(step, staying) if _has_choice(step) else step for r, step in found if step
    }

    def add(register: int, advance: Poly) -> None:
        variable = variables[register]
        start, kind = variable.start, variable.current.type
        overflows = isinstance(variable.update, Apply) and variable.update.op is Op.CAST
        exact = kind.is_signed and kind.bits >= 32 and not overflows
        exact &= isinstance(variable.update, Expr) and variable.update.type is kind
        if isinstance(start, Pointer):
            start = machine.places.advance(start, advance)
            first, start = start.offset - advance, Pointer(start.region)
        elif exact or variable.current in stays.free:
            first = machine.sizes().exact(build.cast(start, kind))
        else:
            first = machine.sizes().residue(start)
        counters[register] = Counter(start, kind, index, first + advance, exact)
        values[variable.current] = first + advance

    for register, step in steps.items():
        if step.free.isdisjoint(varying):
            add(register, step * Poly.of(index))
    for register, variable in variables.items():  # those that are set afresh from other counters
        if register in steps and register not in counters:
            update = Poly.of(_closed(steps[register] + Poly.of(variable.current), values))
            if update.free.isdisjoint(varying) and is_size(update):
                value = substitute_poly(update, {index: Poly.of(index) - 1})
                first, start = substitute_poly(value, {index: ZERO}), variable.start
                known = (
                    start.offset
                    if isinstance(start, Pointer)
                    else Sizes(machine.facts, Wrap.IGNORE).residue(start)
                )
                if machine.settle(first - known) is ZERO:
                    add(register, value - first)
    tests = build.parts(Op.AND, _closed(stays, values))
    bounds = [t for t in tests if t.free.isdisjoint(varying) and not _reads_along(t, index)]
    if not any(index in bound.free for bound in bounds):
        bounds = tests
    try:
        loop = Range(index, ZERO, _iterations(machine, build.all_of(bounds), index, varying))
    except Refusal as refusal:
        return counters, refusal, False
    for register, step in steps.items():  # steps that grow, as in a packed triangle
        step = Poly.of(_closed(step, values))
        if register not in counters and step.free.isdisjoint(varying):
            split = simplify_poly(step, machine.facts.inside([loop])).linear(index)
            if split and variables[register].current.type.bits >= 32:
                t = Poly.of(index)
                add(register, split[1] * t + split[0] * build.floordiv(t * (t - 1), 2))
    return counters, loop, bounds != tests


def _reads_along(test: Expr, index: Index) -> bool:
    return any(isinstance(node, Load) and index in node.free for node in walk(test))


def _closed(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """With counters in closed form: as they are in a polynomial, and converted elsewhere."""
    expr = transform(expr, lambda e: e.replace(values) if isinstance(e, Poly) else e)
    return substitute(expr, {name: build.cast(value, name.type) for name, value in values.items()})


def _has_choice(step: Poly) -> bool:
    return any(isinstance(atom, Apply) and atom.op is Op.SELECT for atom in step.children)


def _step(machine: Machine, variable: Variable) -> Poly | None:
    start, update = variable.start, variable.update
    if isinstance(start, Pointer):
        assert isinstance(update, Pointer)
        return update.offset - Poly.of(variable.current) if update.region == start.region else None
    if not start.type.is_integer:
        return None
    assert isinstance(update, Expr)
    return Sizes(machine.facts, Wrap.IGNORE).residue(update) - Poly.of(variable.current)


def _iterations(machine: Machine, stays: Expr, index: Index, varying: Collection[Node]) -> Poly:
    if changing := stays.free.intersection(varying):
        if _reads_along(stays, index) or not all(
            isinstance(node, Carried) and node.type.is_integer for node in changing
        ):
            raise Refusal("when this loop ends depends on the data")
        raise Refusal("when this loop ends depends on a variable that has no fixed step")
    conditions = build.parts(Op.AND, stays)
    limits = [_limit(machine, c, index) for c in conditions if index in c.free]
    if not limits:
        raise Refusal("no counter brings this loop to an end")
    total = limits[0]
    for limit in limits[1:]:
        total = build.minimum(total, limit)
    entered = build.all_of(c for c in conditions if index not in c.free)
    return machine.settle(Poly.of(build.select(entered, total, ZERO)))


def _limit(machine: Machine, condition: Expr, index: Index) -> Poly:
    """How many iterations pass before the condition fails."""
    facts = machine.facts
    match condition:
        case Apply(Op.LE | Op.NE as op, (_, Poly() as margin)) if split := margin.linear(index):
            step, room = -machine.settle(split[0]), machine.settle(split[1])
        case _ if _reads_along(condition, index):
            raise Refusal("when this loop ends depends on the data")
        case _:
            raise Refusal("this loop's condition is not a plain bound on a counter")
    if op is Op.NE and step.terms[0][1] < 0:
        step, room = -step, -room
    positive = facts.decide(build.nonnegative(step - 1))
    if positive is FALSE or (positive is not TRUE and machine.sketched is None):
        if positive is not FALSE and facts.assumed.is_setting(positive):
            raise Split(positive)
        _require(machine, [-room - 1] if op is Op.LE else [room, -room])
        return ZERO
    whole, rest = room.divide(step)
    if op is Op.LE:
        return whole if rest.value == -1 else build.floordiv(room, step) + 1
    total = whole if rest is ZERO else build.floordiv(room, step)
    _require(machine, [total, total * step - room])
    return total


def _require(machine: Machine, values: list[Poly]) -> None:
    if machine.sketched is None:
        need = machine.facts.sufficient(values)
        if need is None or not machine.facts.assume(need):
            raise Refusal("this loop may never end")
