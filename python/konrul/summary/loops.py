"""Executing loops: in closed form where possible, and otherwise in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from konrul.einsum import build
from konrul.einsum.expr import ZERO, Array, Expr, Load, Node, Op, Poly, Range
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.frontend.listing import Instruction, Loop
from konrul.summary import operations
from konrul.summary.closure import Closure, Dependence
from konrul.summary.control import Plan, Retry
from konrul.summary.explain import explain
from konrul.summary.facts import Carried
from konrul.summary.flow import Edge, Flow, Path
from konrul.summary.inductions import Counter, Variable, guess_shape
from konrul.summary.machine import Machine
from konrul.summary.memory import Memory
from konrul.summary.pointers import Pointer, Value
from konrul.summary.recurrences import Recurrence
from konrul.summary.simplify import count
from konrul.summary.stages import Stages

MAX_UNROLLED = 64


@dataclass(frozen=True)
class Sketch:
    """What one unchecked run of a loop's body suggests."""

    counters: Mapping[int, Counter]
    variables: Mapping[int, Variable]
    range: Range | Refusal
    written: frozenset[Array]


class Loops:
    def __init__(self, machine: Machine, plan: Plan) -> None:
        self.machine = machine
        self.listing = machine.listing
        self.plan = plan
        self.flow = Flow(machine, self.run)
        self.stages = Stages(machine)

    def run(self, loop: Loop, edges: Sequence[Edge]) -> list[Edge]:
        machine, path = self.machine, self.flow.join(edges)
        phis = self.listing.phis(loop.header)
        try:
            if (
                loop.header in self.plan.barriers
                and machine.sketched is None
                and not machine.memory.outer
            ):
                self.stages.save_registers(loop, path, ())
            starts = {phi.register: self.flow.incoming(phi, edges) for phi in phis}
            if loop.header in self.plan.unrolled:
                return self._unroll(loop, path, starts)
            with machine.under(machine.facts.given(build.all_of(path))):
                sketch = self._sketch(loop, starts)
                if machine.sketched is not None:
                    finals = self._sketched_finals(sketch)
                elif isinstance(sketch.range, Refusal):
                    raise sketch.range
                elif loop.header in self.plan.sequential:
                    finals = self._in_order(loop, path, edges, sketch)
                else:
                    finals = self._closed_form(loop, path, sketch, sketch.range)
            self._enter(loop, finals)
            leaving = self.flow.run(loop, path, last=True)
            exits = [edge for edge in leaving if edge.target != loop.header]
            if machine.sketched is not None and len(exits) == 1:
                return [replace(exits[0], path=path)]
            if machine.sketched is None and exits != leaving:
                raise Refusal("this loop could not be shown to end where its bounds suggest")
            return exits
        except Refusal as refusal:
            raise refusal.at(loop.position) from None

    def _enter(self, loop: Loop, values: Mapping[int, Value]) -> None:
        for phi in self.listing.phis(loop.header):
            self.machine.define(phi, values[phi.register])

    def _iterate(
        self, loop: Loop, values: Mapping[int, Value], path: Path = ()
    ) -> tuple[dict[int, Value], list[Edge], list[Edge]]:
        """Run the body. Gives the next values, the edges that go round, and those that leave."""
        self._enter(loop, values)
        edges = self.flow.run(loop, path)
        back = [edge for edge in edges if edge.target == loop.header]
        phis = self.listing.phis(loop.header) if back else []
        updates = {phi.register: self.flow.incoming(phi, back) for phi in phis}
        return updates, back, [edge for edge in edges if edge not in back]

    def _stand_in(self, phi: Instruction, start: Value) -> Carried:
        name = self.machine.fresh(phi.variable.name if phi.variable else "a variable")
        if isinstance(start, Pointer):
            return Carried(name, Type.INT)
        typed = phi.variable or build.number(start) is not None
        return Carried(name, operations.declared_type(phi) if typed else start.type)

    def _sketch(self, loop: Loop, starts: Mapping[int, Value]) -> Sketch:
        machine = self.machine
        stand_ins = {
            phi.register: self._stand_in(phi, starts[phi.register])
            for phi in self.listing.phis(loop.header)
        }
        values: dict[int, Value] = {}
        for register, current in stand_ins.items():
            start = starts[register]
            values[register] = (
                replace(start, offset=Poly.of(current)) if isinstance(start, Pointer) else current
            )
        outer, machine.sketched = machine.sketched, set()
        known = machine.fresh("")
        try:
            updates, back, _ = self._iterate(loop, values)
            written = frozenset(machine.sketched)
        finally:
            machine.sketched = outer
        if outer is not None:
            outer |= written
        stays = build.any_of(build.all_of(edge.path) for edge in back)
        variables = {
            r: Variable(starts[r], stand_ins[r], updates.get(r, values[r])) for r in starts
        }
        if not back:
            return Sketch({}, variables, Range(machine.new_index(), ZERO, ZERO), written)
        results = [u.offset if isinstance(u, Pointer) else u for u in updates.values()]
        varying: set[Node] = {*written, *stand_ins.values()}
        varying |= {
            v
            for e in (stays, *results)
            for v in e.free
            if isinstance(v, Carried) and _serial(v.name) > _serial(known)
        }
        counters, extent = guess_shape(machine, variables, stays, varying)
        return Sketch(counters, variables, extent, written)

    def _sketched_finals(self, sketch: Sketch) -> dict[int, Value]:
        machine = self.machine
        unknown = Poly.of(Carried(machine.fresh("iterations"), Type.INT))
        total = build.maximum(sketch.range.stop) if isinstance(sketch.range, Range) else unknown
        finals: dict[int, Value] = {}
        for register, variable in sketch.variables.items():
            if register in sketch.counters:
                finals[register] = sketch.counters[register].at(total)
            elif isinstance(variable.start, Pointer):
                finals[register] = replace(variable.start, offset=unknown)
            else:
                finals[register] = Carried(machine.fresh("result"), variable.current.type)
        return finals

    def _body(
        self, loop: Loop, sketch: Sketch, values: Mapping[int, Value], path: Path = ()
    ) -> dict[int, Value]:
        """Run an arbitrary iteration, and check that it does what the sketch said."""
        assert isinstance(sketch.range, Range)
        now = Poly.of(sketch.range.index)
        counters = {register: counter.at(now) for register, counter in sketch.counters.items()}
        updates, _, exits = self._iterate(loop, {**values, **counters}, path)
        if exits or not updates.keys() >= values.keys() | counters.keys():
            raise Refusal("this loop may end early, or its counter may wrap around")
        for register, counter in sketch.counters.items():
            if not counter.advances_to(updates[register], self.machine):
                name = _plain(sketch.variables[register].current)
                raise Refusal(f"{name} could not be shown to advance by a fixed step")
        return updates

    def _closed_form(
        self, loop: Loop, path: Path, sketch: Sketch, extent: Range
    ) -> dict[int, Value]:
        machine, facts = self.machine, self.machine.facts
        if facts.proves(build.nonnegative(-extent.stop)):
            return {register: variable.start for register, variable in sketch.variables.items()}
        carried = {r: v for r, v in sketch.variables.items() if r not in sketch.counters}
        stale = {
            a: Array(machine.fresh(a.name), a.type, a.storage)
            for a in sorted(sketch.written, key=lambda a: a.name)
        }
        facts.assumed.changing.update(stale.values())
        body = Memory(facts.inside([extent]), machine.memory, stale)
        first_access, awkward = len(machine.accesses), machine.memory.awkward_reads
        try:
            for variable in carried.values():
                if isinstance(variable.start, Pointer):
                    raise Dependence(variable.current)
            with machine.under(body.facts, body):
                updates = self._body(loop, sketch, {r: v.current for r, v in carried.items()})
            if not body.writes.keys() <= stale.keys():
                raise Refusal("which arrays this loop writes could not be worked out")
            recurrences = [
                Recurrence(
                    v.current,
                    _typed(v.start, v.current),
                    _typed(updates[r], v.current),
                    extent.index,
                )
                for r, v in carried.items()
            ]
            writes, values = Closure(extent, body, recurrences, facts).close()
        except Dependence as dependence:
            reason = explain(
                dependence,
                loop,
                self.listing,
                machine.accesses[first_access:],
                facts.ranges,
                extent,
            )
            raise self._retry(loop, extent, reason) from None
        outermost = machine.memory.outer is None and loop.header not in self.plan.barriers
        if machine.memory.awkward_reads > awkward and outermost and self.stages.can_end(path):
            raise Retry(replace(self.plan, barriers=self.plan.barriers | {loop.header}))
        for each in writes:
            machine.record([replace(w, guard=build.all_of([*path, w.guard])) for w in each])
        total = count(extent.stop, facts)
        finals = {register: counter.at(total) for register, counter in sketch.counters.items()}
        return finals | {
            register: machine.regrouped(values[v.current]) for register, v in carried.items()
        }

    def _retry(self, loop: Loop, extent: Range, reason: Refusal) -> Exception:
        if self.listing.is_innermost(loop):
            few = extent.stop.value is not None and extent.stop.value <= MAX_UNROLLED
            return (
                Retry(replace(self.plan, unrolled=self.plan.unrolled | {loop.header}))
                if few
                else reason
            )
        around = {
            header for header, outer in self.listing.loops.items() if loop.header in outer.blocks
        }
        return Retry(replace(self.plan, sequential=self.plan.sequential | around))

    def _unroll(self, loop: Loop, path: Path, values: Mapping[int, Value]) -> list[Edge]:
        for _ in range(MAX_UNROLLED + 1):
            values, back, exits = self._iterate(loop, values, path)
            if not back:
                return exits
            if exits:
                break
        raise Refusal("this loop carries a value between iterations, and may end early")

    def _in_order(
        self, loop: Loop, path: Path, edges: Sequence[Edge], sketch: Sketch
    ) -> dict[int, Value]:
        machine, stages = self.machine, self.stages
        stages.save_registers(loop, path, sketch.written)
        phis = self.listing.phis(loop.header)
        sketch = self._sketch(loop, {phi.register: self.flow.incoming(phi, edges) for phi in phis})
        if isinstance(extent := sketch.range, Refusal):
            raise extent
        others = [phi for phi in phis if phi.register not in sketch.counters]
        starts = {phi.register: sketch.variables[phi.register].start for phi in others}
        pointers = {r: start for r, start in starts.items() if isinstance(start, Pointer)}
        cells = {
            phi.register: stages.cell(phi, sketch.variables[phi.register].current.type)
            for phi in others
            if phi.register not in pointers
        }
        for register, cell in cells.items():
            stages.store(cell, _typed(starts[register], cell))

        # Buffers that change places are back where they were every so many iterations.
        turns = [dict[int, Value](pointers)]
        names = {sketch.variables[register].current: register for register in pointers}
        sources = {r: _source(sketch.variables[r].update, names) for r in pointers}
        while (
            following := {r: turns[-1].get(sources[r], start) for r, start in pointers.items()}
        ) != turns[0]:
            if following in turns:
                break
            turns.append(following)
        with stages.repeat(extent, sketch.written | {cell.array for cell in cells.values()}):
            for at, current in enumerate(turns):
                turn = _is_turn(Poly.of(extent.index), at, len(turns))
                with machine.under(machine.facts.given(turn)):
                    updates = self._body(
                        loop, sketch, {**cells, **current}, tuple(build.parts(Op.AND, turn))
                    )
                if {register: updates[register] for register in pointers} != turns[
                    (at + 1) % len(turns)
                ]:
                    raise Refusal(
                        "a pointer in this loop neither advances by a fixed step nor swaps with another"
                    )
                for register, cell in cells.items():
                    stages.store(cell, _typed(updates[register], cell), turn)
                stages.flush()
        total = count(extent.stop, machine.facts)
        finals = {register: counter.at(total) for register, counter in sketch.counters.items()}
        finals |= turns[0]
        for register in (r for r in pointers if stages.is_used_after(r, loop)):
            for at, current in enumerate(turns[1:], 1):
                finals[register] = machine.choose(
                    _is_turn(total, at, len(turns)), current[register], finals[register]
                )
        return finals | cells


def _source(update: Value, names: Mapping[Carried, int]) -> int:
    """The pointer whose place this one takes."""
    atom = update.offset.atom if isinstance(update, Pointer) else None
    return names.get(atom, -1) if isinstance(atom, Carried) else -1


def _is_turn(iteration: Poly, turn: int, period: int) -> Expr:
    phase = iteration - build.floordiv(iteration, period) * period
    return (
        build.negate(build.is_zero(phase))
        if (turn, period) == (1, 2)
        else build.is_zero(phase - turn)
    )


def _typed(value: Value, like: Carried | Load) -> Expr:
    assert isinstance(value, Expr)
    return build.cast(value, like.type)


def _serial(name: str) -> int:
    return int(name.rpartition("%")[2])


def _plain(variable: Carried) -> str:
    return variable.name.partition("%")[0]
