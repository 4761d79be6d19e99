"""Executing loops: in closed form where possible, and otherwise in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from konrul.einsum import build
from konrul.einsum.expr import TRUE, Array, Range
from konrul.errors import Refusal
from konrul.frontend.listing import Loop
from konrul.summary.carried import Recurrence
from konrul.summary.closure import Closure, Dependence
from konrul.summary.control import Plan, Retry
from konrul.summary.explain import explain
from konrul.summary.flow import Edge, Flow, Path
from konrul.summary.iterations import Iterations, Sketch, typed
from konrul.summary.machine import Machine
from konrul.summary.memory import Memory
from konrul.summary.pointers import Pointer, Value
from konrul.summary.searches import Search
from konrul.summary.sequential import run_in_order
from konrul.summary.simplify import count
from konrul.summary.stages import Stages

MAX_UNROLLED = 64

Finals = tuple[dict[int, Value], Search | None]  # the variables after a loop's whole iterations


class Loops:
    def __init__(self, machine: Machine, plan: Plan) -> None:
        self.machine = machine
        self.listing = machine.listing
        self.plan = plan
        self.flow = Flow(machine, self.run)
        self.stages = Stages(machine)

    def run(self, loop: Loop, edges: Sequence[Edge]) -> list[Edge]:
        """The edges that leave the loop, given those that enter it."""
        path = self.flow.join(edges)
        try:
            if loop.header in self.plan.barriers and self._is_between_nests():
                self.stages.save_registers(loop, path, ())
            if loop.header in self.plan.unrolled:
                return self._unroll(loop, path, self.iterations.starts(loop, edges))
            with self.machine.under(self.machine.facts.given(build.all_of(path))):
                finals, search = self._whole_iterations(loop, path, edges)
            if search:
                return search.leave(self.iterations, loop, path, finals, partial(self._leave, loop))
            self.iterations.enter(loop, finals)
            return self._leave(loop, path)
        except Refusal as refusal:
            raise refusal.at(loop.position) from None

    @property
    def iterations(self) -> Iterations:
        return Iterations(self.flow)

    def _is_between_nests(self) -> bool:
        return self.machine.sketched is None and self.machine.memory.outer is None

    def _whole_iterations(self, loop: Loop, path: Path, edges: Sequence[Edge]) -> Finals:
        iterations = self.iterations
        sketch = iterations.sketch(loop, iterations.starts(loop, edges))
        if self.machine.sketched is not None:
            return iterations.sketched_finals(sketch), None
        if isinstance(sketch.range, Refusal):
            raise sketch.range
        if loop.header not in self.plan.sequential:
            return self._closed_form(loop, path, sketch, sketch.range)
        self.stages.save_registers(loop, path, sketch.written)
        sketch = iterations.sketch(loop, iterations.starts(loop, edges))
        return run_in_order(iterations, self.stages, loop, sketch), None

    def _leave(self, loop: Loop, path: Path) -> list[Edge]:
        """Run the last, partial iteration, which must not go round again."""
        edges = self.flow.run(loop, path, last=True)
        exits = [edge for edge in edges if edge.target != loop.header]
        if self.machine.sketched is not None:
            return [replace(exits[0], path=path)] if len(exits) == 1 else exits
        if exits != edges:
            raise Refusal("this loop could not be shown to end where its bounds suggest")
        return exits

    def _closed_form(self, loop: Loop, path: Path, sketch: Sketch, extent: Range) -> Finals:
        machine, facts = self.machine, self.machine.facts
        if facts.proves(build.nonnegative(-extent.stop)):
            return {
                register: variable.start for register, variable in sketch.variables.items()
            }, None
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
                updates, goes_on = self.iterations.checked(
                    loop, sketch, {r: v.current for r, v in carried.items()}
                )
            if not body.writes.keys() <= stale.keys():
                raise Refusal("which arrays this loop writes could not be worked out")
            recurrences = [
                Recurrence(
                    v.current,
                    typed(v.start, v.current),
                    typed(updates[r], v.current),
                    extent.index,
                )
                for r, v in carried.items()
            ]
            closure, search = Closure(extent, body, recurrences, facts), None
            if goes_on is not TRUE:
                if (test := closure.stop_unless(goes_on)) is None:
                    raise Refusal("when this loop ends depends on what it computes")
                search = Search(extent, build.negate(test), sketch.counters)
            writes, values = closure.close()
        except Dependence as dependence:
            accesses, ranges = machine.accesses[first_access:], body.facts.ranges
            reason = explain(dependence, loop, self.listing, accesses, ranges)
            raise self._retry(loop, extent, reason) from None
        outermost = machine.memory.outer is None and loop.header not in self.plan.barriers
        if machine.memory.awkward_reads > awkward and outermost and self.stages.can_end(path):
            raise Retry(replace(self.plan, barriers=self.plan.barriers | {loop.header}))
        for each in writes:
            machine.record([replace(w, guard=build.all_of([*path, w.guard])) for w in each])
        total = count(extent.stop, facts)
        finals = {register: counter.at(total) for register, counter in sketch.counters.items()}
        finals |= {r: machine.regrouped(values[v.current]) for r, v in carried.items()}
        return finals, search

    def _retry(self, loop: Loop, extent: Range, reason: Refusal) -> Exception:
        """A loop with a dependence stays a loop if there is work inside it, or is unrolled."""
        plan, loops = self.plan, self.listing.loops
        if not self.listing.is_innermost(loop):
            around = {header for header, outer in loops.items() if loop.header in outer.blocks}
            return Retry(replace(plan, sequential=plan.sequential | around))
        if extent.stop.value is not None and extent.stop.value <= MAX_UNROLLED:
            return Retry(replace(plan, unrolled=plan.unrolled | {loop.header}))
        return reason

    def _unroll(self, loop: Loop, path: Path, values: Mapping[int, Value]) -> list[Edge]:
        for _ in range(MAX_UNROLLED + 1):
            values, back, exits = self.iterations.run(loop, values, path)
            if not back:
                return exits
            if exits:
                break
        raise Refusal("this loop carries a value between iterations, and may end early")
