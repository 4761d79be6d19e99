"""Loops whose iterations have to run in order. Each iteration is summarised, and the loop stays."""

from __future__ import annotations

from collections.abc import Mapping

from konrul.einsum import build
from konrul.einsum.expr import TRUE, Expr, Load, Op, Poly
from konrul.errors import Refusal
from konrul.frontend.listing import Loop
from konrul.summary.facts import Carried
from konrul.summary.iterations import Iterations, Sketch, typed
from konrul.summary.pointers import Pointer, Value
from konrul.summary.simplify import count
from konrul.summary.stages import Stages

Values = dict[int, Value]


def run_in_order(iterations: Iterations, stages: Stages, loop: Loop, sketch: Sketch) -> Values:
    """The variables' final values. Those that are no counters live in memory meanwhile."""
    machine = iterations.machine
    if isinstance(extent := sketch.range, Refusal):
        raise extent
    cells: dict[int, Load] = {}
    pointers: Values = {}
    for phi in machine.listing.phis(loop.header):
        variable = sketch.variables[phi.register]
        if phi.register in sketch.counters:
            continue
        if isinstance(variable.start, Pointer):
            pointers[phi.register] = variable.start
        else:
            cell = cells[phi.register] = stages.cell(phi, variable.current.type)
            stages.store(cell, typed(variable.start, cell))

    turns = _turns(pointers, sketch)
    with stages.repeat(extent, sketch.written | {cell.array for cell in cells.values()}):
        for at, current in enumerate(turns):
            turn = _is_turn(Poly.of(extent.index), at, len(turns))
            with machine.under(machine.facts.given(turn)):
                path = tuple(build.parts(Op.AND, turn))
                updates, goes_on = iterations.checked(loop, sketch, {**cells, **current}, path)
            if goes_on is not TRUE:
                raise Refusal("when this loop ends depends on the data")
            following = turns[(at + 1) % len(turns)]
            if any(updates[register] != following[register] for register in pointers):
                raise Refusal("a pointer in this loop neither has a fixed step nor swaps places")
            for register, cell in cells.items():
                stages.store(cell, typed(updates[register], cell), turn)
            stages.flush()

    total = count(extent.stop, machine.facts)
    finals = {register: counter.at(total) for register, counter in sketch.counters.items()}
    for register, final in pointers.items():
        for at, current in enumerate(turns):
            if at and stages.is_used_after(register, loop):
                final = machine.choose(_is_turn(total, at, len(turns)), current[register], final)
        finals[register] = final
    return finals | cells


def _turns(pointers: Values, sketch: Sketch) -> list[Values]:
    """Buffers that change places are back where they were after so many iterations."""
    names = {sketch.variables[register].current: register for register in pointers}
    sources = {register: _source(sketch.variables[register].update, names) for register in pointers}
    turns = [pointers]
    while True:
        following = {r: turns[-1].get(sources[r], start) for r, start in pointers.items()}
        if following in turns:
            return turns
        turns.append(following)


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
