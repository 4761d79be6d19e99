"""A function's effect as stages, with a new one wherever a loop has to run in order."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from konrul.einsum import build
from konrul.einsum.expr import TRUE, Array, Expr, Load, Range, Reduce, Storage, walk
from konrul.einsum.program import Assign, Write
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.frontend.listing import Instruction, Loop
from konrul.summary.control import Split
from konrul.summary.machine import Machine
from konrul.summary.memory import Memory
from konrul.summary.pointers import Pointer


@dataclass(frozen=True)
class Stage:
    """Writes in order, all of whose loads mean memory as the stage finds it."""

    writes: tuple[Write, ...]


@dataclass(frozen=True)
class Repeat:
    range: Range
    steps: tuple[Step, ...]


Step = Stage | Repeat


def stage_of(memory: Memory) -> list[Step]:
    writes = tuple(write for each in memory.writes.values() for write in each)
    return [Stage(writes)] if writes else []


class Stages:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.steps: list[Step] = []

    def flush(self) -> None:
        machine = self.machine
        if machine.memory.outer is not None:
            raise Refusal("this loop must run in order, inside one that does not")
        self._changes(machine.memory.writes)
        self.steps += stage_of(machine.memory)
        machine.restart(Memory(machine.memory.facts))

    @contextmanager
    def repeat(self, loop: Range, written: Collection[Array]) -> Iterator[None]:
        machine = self.machine
        self.flush()
        self._changes(written)
        outer, self.steps = self.steps, []
        inside = machine.facts.inside([loop])
        with machine.under(inside, Memory(inside)):
            yield
        if (
            not loop.free.isdisjoint(_written(self.steps))
            or not _written(self.steps) <= machine.facts.assumed.changing
        ):
            raise Refusal("this loop changes its own bounds")
        self.steps = [*outer, Repeat(loop, tuple(self.steps))]

    def cell(self, instruction: Instruction, kind: Type) -> Load:
        return Load(Array(self.machine.local_name(instruction), kind, Storage.TEMPORARY), ())

    def store(self, cell: Load, value: Expr, guard: Expr = TRUE) -> None:
        self.machine.record([Assign(cell, value, (), guard)])

    def can_end(self, path: tuple[Expr, ...]) -> bool:
        facts, written = self.machine.facts, self.machine.memory.writes
        known = (*facts.assumed.conditions, *facts.conditions)
        return all(map(facts.assumed.is_setting, path)) and all(
            c.free.isdisjoint(written) for c in known
        )

    def save_registers(
        self, loop: Loop, path: tuple[Expr, ...], written: Collection[Array]
    ) -> None:
        """Values that were computed from memory must be kept, since memory is about to change."""
        machine = self.machine
        if path:
            if machine.facts.assumed.is_setting(condition := build.all_of(path)):
                raise Split(condition)
            raise Refusal("this loop must run in order, and whether it runs depends on the data")
        changing = {*written, *machine.memory.writes}
        for block in machine.listing.blocks[: loop.header]:
            for instruction in block:
                value = machine.registers.get(instruction.register)
                if value is None or not self._is_used_from(instruction.register, loop):
                    continue
                if isinstance(value, Pointer):
                    row = value.region.row if value.region else None
                    if any(not changing.isdisjoint(p.free) for p in (value.offset, row) if p):
                        raise Refusal(
                            "a pointer that this loop uses depends on memory that changes"
                        )
                elif not changing.isdisjoint(value.free) or any(
                    isinstance(e, Reduce) for e in walk(value)
                ):
                    cell = self.cell(instruction, value.type)
                    if cell is not value:
                        self.store(cell, value)
                    machine.registers[instruction.register] = cell
        self.flush()

    def is_used_after(self, register: int, loop: Loop) -> bool:
        return any(
            block not in loop.blocks or (block == loop.header and op != "phi")
            for block, op in self._uses(register)
        )

    def _is_used_from(self, register: int, loop: Loop) -> bool:
        return any(block >= loop.header for block, _ in self._uses(register))

    def _uses(self, register: int) -> list[tuple[int, str]]:
        return self.machine.listing.uses.get(register, [])

    def _changes(self, arrays: Collection[Array]) -> None:
        facts = self.machine.facts
        for condition in (*facts.assumed.conditions, *facts.conditions):
            if not condition.free.isdisjoint(arrays):
                raise Refusal("a size or a flag is read from an array that the function overwrites")
        facts.assumed.changing.update(arrays)


def all_writes(steps: Collection[Step]) -> Iterator[Write]:
    for step in steps:
        yield from step.writes if isinstance(step, Stage) else all_writes(step.steps)


def _written(steps: Collection[Step]) -> set[Array]:
    return {write.target.array for write in all_writes(steps)}
