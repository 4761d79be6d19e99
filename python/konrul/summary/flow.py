"""Executing blocks that have no loop between them. Branches become guards and selects."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from konrul.einsum import build
from konrul.einsum.expr import FALSE, TRUE, Apply, Expr, Op, walk
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.frontend.listing import Instruction, Literal, Loop
from konrul.summary import instructions
from konrul.summary.failures import exclude
from konrul.summary.integers import Wrap, is_size
from konrul.summary.machine import Machine
from konrul.summary.operations import same_type
from konrul.summary.pointers import Value
from konrul.summary.simplify import simplify

Path = tuple[Expr, ...]  # the conditions that lead somewhere, since the iteration began

RETURN = -1


@dataclass(frozen=True)
class Edge:
    source: int
    target: int
    path: Path


class Flow:
    def __init__(
        self, machine: Machine, run_loop: Callable[[Loop, Sequence[Edge]], list[Edge]]
    ) -> None:
        self.machine = machine
        self.listing = machine.listing
        self.run_loop = run_loop

    def run(self, loop: Loop | None, path: Path = (), last: bool = False) -> list[Edge]:
        """Run one iteration, or the function. Gives the edges that go round again, or leave.

        The header's phis must have their values. `last` is for the iteration that leaves.
        """
        entry = loop.header if loop else 0
        arriving: dict[int, list[Edge]] = {}
        leaving = []
        edges = self._block(entry, path, loop, last)
        while True:
            for edge in edges:
                if edge.target in (RETURN, entry) or (loop and edge.target not in loop.blocks):
                    leaving.append(edge)
                else:
                    arriving.setdefault(edge.target, []).append(edge)
            if not arriving:
                return leaving
            block = min(arriving)
            incoming = arriving.pop(block)
            if block in self.listing.loops:
                edges = self.run_loop(self.listing.loops[block], incoming)
            else:
                joined = self.join(incoming)
                phis = self.listing.phis(block)
                for phi, value in [(phi, self.incoming(phi, incoming)) for phi in phis]:
                    self.machine.define(phi, value)
                edges = self._block(block, joined, loop, last)

    def step(self, instruction: Instruction, guard: Expr) -> None:
        instructions.step(self.machine, instruction, guard)

    def join(self, edges: Sequence[Edge]) -> Path:
        shared = shared_start([edge.path for edge in edges])
        facts = self.machine.facts.given(build.all_of(shared))
        either = build.any_of(build.all_of(edge.path[len(shared) :]) for edge in edges)
        if facts.proves(either):
            return shared
        if facts.assumed.is_setting(either):
            either = simplify(either, facts)
        return (*shared, *build.parts(Op.AND, either))

    def incoming(self, phi: Instruction, edges: Sequence[Edge]) -> Value:
        operands = [(edge, phi.operands[phi.blocks.index(edge.source)]) for edge in edges]
        # A variable that is not set on some path cannot be used after that path.
        defined = [
            pair for pair in operands if not (isinstance(pair[1], Literal) and pair[1].bits is None)
        ]
        options = [
            (edge.path, self.machine.value(operand)) for edge, operand in defined or operands
        ]
        try:
            return self.merge(options)
        except Refusal as refusal:
            raise refusal.at(phi.position) from None

    def merge(self, options: Sequence[tuple[Path, Value]]) -> Value:
        """The value of whichever of these paths was taken."""
        if all(value == options[0][1] for _, value in options):
            return options[0][1]
        # Follow the branches, so that each select has the one condition that the source tested.
        depth = len(shared_start([path for path, _ in options]))
        options = [(path[depth:], value) for path, value in options]
        test = options[0][0][0] if options[0][0] else TRUE
        taken = [option for option in options if option[0][:1] == (test,)]
        others = [option for option in options if option[0][:1] == (build.negate(test),)]
        if len(taken) + len(others) < len(options):
            taken = [min(options, key=lambda option: (not option[0], len(option[0])))]
            others = [option for option in options if option is not taken[0]]
            test = build.all_of(taken[0][0])
        return self.machine.choose(test, self.merge(taken), self.merge(others))

    def _block(self, number: int, path: Path, loop: Loop | None, last: bool) -> list[Edge]:
        machine, guard = self.machine, build.all_of(path)
        *body, end = self.listing.blocks[number]
        instruction = end
        try:
            with machine.under(machine.facts.given(guard)):
                if number in self.listing.doomed:
                    raise Refusal("every call ends in an error")
                for instruction in body:
                    if instruction.op != "phi":
                        self.step(instruction, guard)
                instruction = end
                branches = self._branches(end, loop, last)
        except Refusal as refusal:
            raise refusal.at(instruction.position) from None
        return [
            Edge(number, target, path if condition is TRUE else (*path, condition))
            for target, condition in branches
            if condition is not FALSE
        ]

    def _branches(self, end: Instruction, loop: Loop | None, last: bool) -> list[tuple[int, Expr]]:
        machine = self.machine
        if end.op == "ret":
            return [(RETURN, TRUE)]
        if end.op not in ("br", "switch"):
            raise Refusal(f"the LLVM instruction '{end.op}' is not supported")
        if len(end.blocks) == 1:
            return [(end.blocks[0], TRUE)]
        tested, *cases = map(machine.number, end.operands)
        tests = [build.apply(Op.EQ, *same_type(tested, case)) for case in cases]
        conditions = (
            [build.negate(build.any_of(tests)), *tests]
            if end.op == "switch"
            else [tested, build.negate(tested)]
        )
        ways: dict[int, Expr] = {}
        for target, condition in zip(end.blocks, conditions, strict=True):
            ways[target] = build.any_of([ways.get(target, FALSE), condition])

        for target in self.listing.doomed.intersection(ways):
            exclude(machine, ways.pop(target))
        if len(ways) == 1:
            return [(target, TRUE) for target in ways]
        exits = loop is not None and not loop.blocks.issuperset(ways)
        wrap = Wrap.FORBID if exits else Wrap.KEEP
        first, *rest = ways
        decided = [self._decide(ways[first], wrap, may_split=not (exits and last))]
        if len(rest) == 1:
            return [(first, decided[0]), (rest[0], build.negate(decided[0]))]
        decided += [self._decide(ways[target], wrap, may_split=True) for target in rest]
        return list(zip(ways, decided, strict=True))

    def _decide(self, condition: Expr, wrap: Wrap, may_split: bool) -> Expr:
        """A way out that no bound settles is a test of the data, and keeps the data's types."""
        machine = self.machine
        assumed = machine.facts.assumed.conditions
        before, decided = len(assumed), machine.decide(condition, wrap, may_split)
        if wrap is Wrap.KEEP or machine.sketched is not None:
            return decided
        # Targets compare sizes as signed numbers, which will not do for a wrapped 64-bit value.
        wraps = any(isinstance(node, Apply) and node.type is Type.U64 for node in walk(decided))
        if decided in (TRUE, FALSE) or (is_size(condition) and not wraps):
            return decided
        del assumed[before:]
        return machine.decide(condition, Wrap.KEEP, may_split)


def shared_start(paths: Sequence[Path]) -> Path:
    steps = itertools.takewhile(lambda each: len(set(each)) == 1, zip(*paths, strict=False))
    return tuple(each[0] for each in steps)
