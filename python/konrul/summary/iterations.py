"""Running a loop's body once: as a sketch that suggests its shape, and then in earnest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from konrul.einsum import build
from konrul.einsum.expr import TRUE, ZERO, Array, Expr, Load, Node, Poly, Range
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.frontend.listing import Instruction, Loop
from konrul.summary import operations
from konrul.summary.facts import Carried
from konrul.summary.flow import Edge, Flow, Path
from konrul.summary.inductions import Counter, Variable, guess_shape
from konrul.summary.pointers import Pointer, Value


@dataclass(frozen=True)
class Sketch:
    """What one unchecked run of a loop's body suggests."""

    counters: Mapping[int, Counter]
    variables: Mapping[int, Variable]
    range: Range | Refusal
    written: frozenset[Array]
    searches: bool = False  # whether the data may end the loop before its range does


class Iterations:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.machine = flow.machine
        self.listing = flow.listing

    def starts(self, loop: Loop, edges: Sequence[Edge]) -> dict[int, Value]:
        """The value that each of the header's phis takes along these edges."""
        phis = self.listing.phis(loop.header)
        return {phi.register: self.flow.incoming(phi, edges) for phi in phis}

    def enter(self, loop: Loop, values: Mapping[int, Value]) -> None:
        for phi in self.listing.phis(loop.header):
            self.machine.define(phi, values[phi.register])

    def run(
        self, loop: Loop, values: Mapping[int, Value], path: Path = ()
    ) -> tuple[dict[int, Value], list[Edge], list[Edge]]:
        """Run the body. Gives the next values, the edges that go round, and those that leave."""
        self.enter(loop, values)
        edges = self.flow.run(loop, path)
        back = [edge for edge in edges if edge.target == loop.header]
        updates = self.starts(loop, back) if back else {}
        return updates, back, [edge for edge in edges if edge not in back]

    def _stand_in(self, phi: Instruction, start: Value) -> Carried:
        name = self.machine.fresh(phi.variable.name if phi.variable else "a variable")
        if isinstance(start, Pointer):
            return Carried(name, Type.INT)
        typed = phi.variable or build.number(start) is not None
        return Carried(name, operations.declared_type(phi) if typed else start.type)

    def sketch(self, loop: Loop, starts: Mapping[int, Value]) -> Sketch:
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
            updates, back, _ = self.run(loop, values)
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
        counters, extent, searches = guess_shape(machine, variables, stays, varying)
        return Sketch(counters, variables, extent, written, searches)

    def sketched_finals(self, sketch: Sketch) -> dict[int, Value]:
        machine = self.machine
        unknown = Poly.of(Carried(machine.fresh("iterations"), Type.INT))
        total = unknown
        if isinstance(sketch.range, Range) and not sketch.searches:
            total = build.maximum(sketch.range.stop)
        finals: dict[int, Value] = {}
        for register, variable in sketch.variables.items():
            if register in sketch.counters:
                finals[register] = sketch.counters[register].at(total)
            elif isinstance(variable.start, Pointer):
                finals[register] = replace(variable.start, offset=unknown)
            else:
                finals[register] = Carried(machine.fresh("result"), variable.current.type)
        return finals

    def checked(
        self, loop: Loop, sketch: Sketch, values: Mapping[int, Value], path: Path = ()
    ) -> tuple[dict[int, Value], Expr]:
        """Run an arbitrary iteration, and check that it does what the sketch said.

        Gives the next values, and the condition under which there is a next iteration.
        """
        assert isinstance(sketch.range, Range)
        now = Poly.of(sketch.range.index)
        counters = {register: counter.at(now) for register, counter in sketch.counters.items()}
        updates, back, exits = self.run(loop, {**values, **counters}, path)
        if (exits and not sketch.searches) or not updates.keys() >= values.keys() | counters.keys():
            raise Refusal("this loop may end early, or its counter may wrap around")
        goes_on = build.any_of(build.all_of(edge.path) for edge in back) if exits else TRUE
        with self.machine.under(self.machine.facts.given(goes_on)):
            for register, counter in sketch.counters.items():
                if not counter.advances_to(updates[register], self.machine):
                    name = _plain(sketch.variables[register].current)
                    raise Refusal(f"{name} could not be shown to advance by a fixed step")
        return updates, goes_on


def typed(value: Value, like: Carried | Load) -> Expr:
    assert isinstance(value, Expr)
    return build.cast(value, like.type)


def _serial(name: str) -> int:
    return int(name.rpartition("%")[2])


def _plain(variable: Carried) -> str:
    return variable.name.partition("%")[0]
