"""One loop nest on its own, for a function that cannot be lifted whole.

What comes before the nest is not followed: a value that it computes from memory, from a loop or
from a call goes by the name of its variable.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from konrul.einsum.build import negate
from konrul.einsum.expr import ZERO, Array, Expr, Load, Poly, Reduce, Scalar, Storage, walk
from konrul.einsum.program import Assign, Signature, Write
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.frontend.ctype import Kind
from konrul.frontend.listing import Instruction, Listing, Loop, Operand
from konrul.summary.control import Plan
from konrul.summary.flow import Edge, Flow
from konrul.summary.loops import Loops
from konrul.summary.machine import Machine
from konrul.summary.memory import Memory
from konrul.summary.operations import declared_type
from konrul.summary.pointers import VOID, Owner, Pointer, Region, Value
from konrul.summary.summary import Case, Summary, case_of, check_limits, explore


def summarise_nests(listing: Listing) -> Iterator[Summary]:
    """Each outermost loop that has a summary. A variable that it sets is an array of one."""
    check_limits(listing)
    signature = Signature(listing.name, tuple(p.name for p in listing.parameters), None)
    loops = listing.loops.values()
    for loop in sorted(
        loops, key=lambda loop: (loop.position.line if loop.position else 0, loop.header)
    ):
        if sum(loop.header in outer.blocks for outer in loops) == 1:
            with suppress(Refusal):
                yield Summary(signature, explore(partial(_case, listing, loop)))


class _Reached(Exception):  # noqa: N818
    pass


def _case(listing: Listing, nest: Loop, plan: Plan, conditions: tuple[Expr, ...]) -> Case:
    machine = _Approach(listing, plan, conditions)
    loops = _Nest(machine, plan, nest)
    try:
        loops.flow.run(None)
    except _Reached:
        return case_of(machine, loops, None)
    raise Refusal("the nest is never reached")


class _Approach(Machine):
    inside = False

    def forget(self, instruction: Instruction) -> None:
        name, variable = self.local_name(instruction), instruction.variable
        if instruction.type == "ptr":
            typed = variable and variable.type.kind is Kind.POINTER
            self.define(
                instruction,
                Pointer(
                    Region(name, variable.type.of if variable and typed else VOID, Owner.CALLER)
                ),
            )
        elif instruction.type != "void":
            with suppress(Refusal):
                self.define(instruction, Scalar(name, declared_type(instruction)))

    def value(self, operand: Operand) -> Value:
        if isinstance(operand, int) and operand not in self.registers:
            raise Refusal("it uses a value that cannot be named")
        return super().value(operand)

    def read(self, element: Load, instruction: Instruction) -> Expr:
        return (
            super().read(element, instruction)
            if self.inside
            else Scalar(self.local_name(instruction), element.type)
        )

    def write(self, write: Write, instruction: Instruction) -> None:
        if self.inside:
            super().write(write, instruction)

    def allocate(self, instruction: Instruction, size: Poly) -> Pointer:
        pointer = super().allocate(instruction, size)
        assert pointer.region is not None
        return pointer if self.inside else Pointer(replace(pointer.region, owner=Owner.CALLER))


class _Lenient(Flow):
    machine: _Approach

    def step(self, instruction: Instruction, guard: Expr) -> None:
        try:
            super().step(instruction, guard)
        except Refusal:
            if self.machine.inside:
                raise
            self.machine.forget(instruction)


class _Nest(Loops):
    def __init__(self, machine: _Approach, plan: Plan, nest: Loop) -> None:
        super().__init__(machine, plan)
        self.approach, self.nest = machine, nest
        self.flow = _Lenient(machine, self.run)

    def run(self, loop: Loop, edges: Sequence[Edge]) -> list[Edge]:
        machine = self.approach
        if machine.inside:
            return super().run(loop, edges)
        if loop is not self.nest:
            return self._passed(loop, self.flow.join(edges))
        machine.inside = True
        machine.restart(Memory(machine.facts))
        shared = len(self.flow.join(edges)) if len(edges) == 1 else 0
        super().run(loop, [replace(edge, path=edge.path[shared:]) for edge in edges])
        for phi in self.listing.phis(loop.header):
            value = machine.registers[phi.register]
            if isinstance(value, Expr) and any(isinstance(node, Reduce) for node in walk(value)):
                cell = Array(machine.local_name(phi), value.type, Storage.POINTER)
                machine.record([Assign(Load(cell, (ZERO,)), value)])
        raise _Reached

    def _passed(self, loop: Loop, path: tuple[Expr, ...]) -> list[Edge]:
        blocks = {number: self.listing.blocks[number] for number in sorted(loop.blocks)}
        for block in blocks.values():
            for instruction in block:
                if any(
                    user not in blocks
                    for user, _ in self.listing.uses.get(instruction.register, ())
                ):
                    self.approach.forget(instruction)
        ways = [
            (n, to) for n, block in blocks.items() for to in block[-1].blocks if to not in blocks
        ]
        ways = [way for way in ways if way[1] not in self.listing.doomed]
        flags = [Scalar(f"left{loop.header}_{at}", Type.BOOL) for at in range(len(ways) - 1)]
        return [
            Edge(source, target, (*path, *map(negate, flags[:at]), *flags[at : at + 1]))
            for at, (source, target) in enumerate(ways)
        ]
