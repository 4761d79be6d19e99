"""A program's effect, in the same closed form as the source's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import FALSE, TRUE, ZERO, Apply, Array, Expr, Load, Op, Poly, Range, walk
from konrul.einsum.program import (
    Accumulate,
    Assign,
    If,
    Loop,
    Program,
    Return,
    Statement,
    Write,
    ranked,
    statements,
)
from konrul.einsum.rewrite import substitute, substitute_poly
from konrul.errors import Refusal
from konrul.summary.effects import Effect, finish
from konrul.summary.facts import Facts
from konrul.summary.fuse import collides_with_itself, fuse_sums
from konrul.summary.memory import Memory
from konrul.summary.simplify import Rewriter, simplifier, simplify, substitute_write
from konrul.summary.stages import Repeat, Stage, Step, stage_of
from konrul.summary.summary import Case

Matches = Callable[[Stage, Stage, Facts], bool]


def effect_of(program: Program, case: Case, facts: Facts, matches: Matches) -> Effect:
    """It may be cut into stages anywhere. It is cut where that `matches` the source's stages."""
    run = _Run(program, case, facts, matches)
    run.block(program.body, TRUE)
    if program.signature.returns and not facts.proves(run.returned):
        raise Refusal("the einsum gives no result: it needs a line that starts with 'return'")
    return finish([*run.steps, *(stage_of(run.memory) or [Stage(())])], run.result, facts)


class _Run:
    def __init__(self, program: Program, case: Case, facts: Facts, matches: Matches) -> None:
        # The source's own temporaries need no check: the same elements are written as in C.
        self.shapes = {t.array: t.shape for t in program.temporaries if t not in case.temporaries}
        self.matches = matches
        self.memory = Memory(facts)
        self.steps: list[Step] = []
        self.expected: Sequence[Step] = case.effect.steps
        self.indices: dict[Expr, Expr] = {}
        self.result: Expr | None = None
        self.returned: Expr = FALSE

    @property
    def facts(self) -> Facts:
        return self.memory.facts

    def block(self, body: Sequence[Statement], guard: Expr) -> None:
        for statement in body:
            if not self.facts.given(guard).proves(build.negate(self.returned)):
                raise Refusal("the einsum goes on after its 'return'")
            if guard is TRUE:
                self.end_stage()
            match statement:
                case If(condition, then, otherwise):
                    condition = self.evaluate(condition, guard)
                    # A condition that reads memory would mean something else in a later stage.
                    steady = not any(isinstance(node, Load) for node in walk(condition))
                    for side, lines in ((condition, then), (build.negate(condition), otherwise)):
                        if guard is TRUE and steady:
                            self.end_stage()
                        if side is not FALSE:
                            self.block(lines, build.all_of([guard, side]))
                case Return(value):
                    value = self.evaluate(value, guard)
                    self.result = build.select(guard, value, self.result or value)
                    self.returned = build.any_of([self.returned, guard])
                case Loop():
                    self.loop(statement, guard)
                case _:
                    self.write(statement, guard)

    def end_stage(self) -> None:
        match self.expected[len(self.steps) :]:
            case [Stage() as expected, Stage(), *_] if self.result is None:
                mine = tuple(
                    w for a, ws in self.memory.writes.items() if a not in self.shapes for w in ws
                )
                arrays = (
                    {write.target.array for write in side} for side in (mine, expected.writes)
                )
                if next(arrays) == next(arrays) and self.matches(expected, Stage(mine), self.facts):
                    self.steps += stage_of(self.memory)
                    self.memory = Memory(self.facts)

    def reader(self) -> Rewriter:
        def read(expr: Expr, facts: Facts) -> Expr:
            if isinstance(expr, Load):
                return self.memory.read(expr, facts)
            return (
                fuse_sums(expr, facts)
                if isinstance(expr, Apply) and expr.op in (Op.ADD, Op.SUB)
                else expr
            )

        return Rewriter(read, lambda expr: not expr.free.isdisjoint(self.memory.writes))

    def evaluate(self, expr: Expr, guard: Expr) -> Expr:
        facts = self.facts.given(guard)
        expr = simplify(substitute(expr, self.indices), facts)
        return simplify(self.reader().expr(expr, facts), facts)

    def write(self, write: Write, guard: Expr) -> None:
        facts = self.facts.given(guard)
        may_collide = ranked(write)[1] is not None
        write = _from_zero(substitute_write(write, self.indices, facts))
        write = self.reader().write(simplifier().write(write, facts), facts)
        name = write.target.array.name
        if isinstance(write, Assign) and not may_collide and collides_with_itself(write, facts):
            raise Refusal(f"the einsum may assign to one element of {name} more than once")
        if (shape := self.shapes.get(write.target.array)) is not None:
            axes = zip(write.target.subscripts, shape, strict=True)
            fits = build.all_of(build.within(at, ZERO, size) for at, size in axes)
            if not facts.inside(write.ranges).given(write.guard).proves(fits):
                raise Refusal(f"the einsum may write outside its temporary {name}")
        self.memory.write(replace(write, guard=build.all_of([guard, write.guard])))

    def loop(self, loop: Loop, guard: Expr) -> None:
        facts, indices, expected = self.facts, self.indices, self.expected
        start, stop = (
            Poly.of(self.evaluate(end, guard)) for end in (loop.range.start, loop.range.stop)
        )
        if facts.given(guard).proves(build.nonnegative(start - stop)):
            return
        twin = next(
            (step for step in expected[len(self.steps) :] if isinstance(step, Repeat)), None
        )
        if guard is not TRUE or twin is None:
            raise Refusal("the einsum has a sequential loop where the function has none")
        extent = Range(twin.range.index, ZERO, stop - start)
        if not (start.free | stop.free).isdisjoint({*self.memory.writes, *_targets(loop)}):
            raise Refusal("the einsum changes the bounds of its own loop")
        outer = [*self.steps, *stage_of(self.memory)]
        self.indices = {**indices, loop.range.index: start + Poly.of(extent.index)}
        self.steps, self.expected, self.memory = [], twin.steps, Memory(facts.inside([extent]))
        self.block(loop.body, TRUE)
        if self.returned is not FALSE:
            raise Refusal("the einsum returns from inside a loop")
        self.steps = [*outer, Repeat(extent, (*self.steps, *stage_of(self.memory)))]
        self.indices, self.expected, self.memory = indices, expected, Memory(facts)


def _targets(loop: Loop) -> set[Array]:
    return {s.target.array for s in statements(loop.body) if isinstance(s, Assign | Accumulate)}


def _from_zero(write: Write) -> Write:
    shifts: dict[Expr, Expr] = {}
    ranges = []
    for r in write.ranges:
        ranges.append(Range(r.index, ZERO, substitute_poly(r.extent, shifts)))
        if r.start is not ZERO:
            shifts[r.index] = Poly.of(r.index) + substitute_poly(r.start, shifts)
    target, value, guard = (substitute(e, shifts) for e in (write.target, write.value, write.guard))
    assert isinstance(target, Load)
    return type(write)(target, value, tuple(ranges), guard)
