"""Leaving a loop that the data may end early.

No iteration affects the test that ends it, so the first iteration to fail that test can be found
from memory as the loop finds it. All before that one are whole, and that one does not go round.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from konrul.einsum import build
from konrul.einsum.expr import ZERO, Array, Expr, Op, Range
from konrul.einsum.rewrite import substitute
from konrul.frontend.listing import Loop
from konrul.summary.flow import Edge, Path, shared_start
from konrul.summary.inductions import Counter
from konrul.summary.iterations import Iterations
from konrul.summary.pointers import Value


@dataclass(frozen=True)
class Search:
    """`stops` is the test, at each index of the range that the loop would otherwise run over."""

    range: Range
    stops: Expr
    counters: Mapping[int, Counter]

    def leave(
        self,
        iterations: Iterations,
        loop: Loop,
        path: Path,
        finals: Mapping[int, Value],
        at_end: Callable[[Path], list[Edge]],
    ) -> list[Edge]:
        """The edges that leave. `at_end` gives those of a loop that runs over its whole range."""
        machine = iterations.machine
        machine.facts.assumed.searched.update(v for v in self.stops.free if isinstance(v, Array))
        found = build.somewhere([self.range], self.stops)
        inside = [i.register for block in loop.blocks for i in iterations.listing.blocks[block]]

        def taken() -> dict[int, Value]:
            return {r: machine.registers.pop(r) for r in inside if r in machine.registers}

        taken()
        edges = self._early(iterations, loop, (*path, found), finals)
        early = taken()
        iterations.enter(loop, finals)
        edges += at_end((*path, build.negate(found)))
        for register, value in early.items():
            users = iterations.listing.uses.get(register, ())
            if any(block not in loop.blocks for block, _ in users):
                late = machine.registers.get(register, value)
                machine.registers[register] = machine.choose(found, value, late)
        return edges

    def _early(
        self, iterations: Iterations, loop: Loop, path: Path, finals: Mapping[int, Value]
    ) -> list[Edge]:
        machine, first = iterations.machine, build.position(Op.MIN, self.range, self.stops)
        there: dict[Expr, Expr] = {self.range.index: first}
        known = [build.within(first, ZERO, self.range.stop), substitute(self.stops, there)]
        counters = {register: counter.at(first) for register, counter in self.counters.items()}
        with machine.under(machine.facts.given(build.all_of(known))):
            _, _, exits = iterations.run(loop, {**finals, **counters}, path)
        # One of these is taken, so whatever they all need is true.
        needed = len(shared_start([edge.path for edge in exits]))
        return [replace(edge, path=(*path, *edge.path[needed:])) for edge in exits]
