"""A program's effect, in the same closed form as the source's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import FALSE, TRUE, ZERO, Array, Expr, Index, Load, Poly, Range
from konrul.einsum.program import Assign, If, Loop, Program, Return, Statement, Write
from konrul.einsum.rewrite import substitute, substitute_poly
from konrul.errors import Refusal
from konrul.summary.facts import Facts
from konrul.summary.fuse import collides_with_itself
from konrul.summary.memory import Memory
from konrul.summary.simplify import Rewriter, simplifier, simplify, substitute_write
from konrul.summary.stages import Repeat, Stage, Step, stage_of
from konrul.summary.summary import Effect, finish


def effect_of(program: Program, facts: Facts, inherited: Sequence[Array] = ()) -> Effect:
    """`inherited` are the temporaries that the source has too, and whose bounds it keeps to."""
    run = _Run(program, facts, inherited)
    run.block(program.body, TRUE)
    if program.signature.returns and not facts.proves(run.returned):
        raise Refusal("the einsum gives no result: it needs a line that starts with 'return'")
    return finish([*run.steps, *(stage_of(run.memory) or [Stage(())])], run.result, facts)


class _Run:
    def __init__(self, program: Program, facts: Facts, inherited: Sequence[Array]) -> None:
        self.shapes = {t.array: t.shape for t in program.temporaries if t.array not in inherited}
        self.memory = Memory(facts)
        self.steps: list[Step] = []
        self.indices: dict[Expr, Expr] = {}
        self.result: Expr | None = None
        self.returned: Expr = FALSE

    @property
    def facts(self) -> Facts:
        return self.memory.facts

    def block(self, body: Sequence[Statement], guard: Expr) -> None:
        for statement in body:
            if self.returned is not FALSE and not self.facts.given(guard).proves(
                build.negate(self.returned)
            ):
                raise Refusal("the einsum goes on after its 'return'")
            match statement:
                case If(condition, then, otherwise):
                    condition = self.evaluate(condition, guard)
                    for side, lines in ((condition, then), (build.negate(condition), otherwise)):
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

    def reader(self) -> Rewriter:
        def read(expr: Expr, facts: Facts) -> Expr:
            return self.memory.read(expr, facts) if isinstance(expr, Load) else expr

        return Rewriter(read, lambda expr: not expr.free.isdisjoint(self.memory.writes))

    def evaluate(self, expr: Expr, guard: Expr) -> Expr:
        facts = self.facts.given(guard)
        return simplify(
            self.reader().expr(simplify(substitute(expr, self.indices), facts), facts), facts
        )

    def write(self, write: Write, guard: Expr) -> None:
        facts = self.facts.given(guard)
        write = _from_zero(substitute_write(write, self.indices, facts))
        write = self.reader().write(simplifier().write(write, facts), facts)
        name = write.target.array.name
        if isinstance(write, Assign) and collides_with_itself(write, facts):
            raise Refusal(f"the einsum may assign to one element of {name} more than once")
        if (shape := self.shapes.get(write.target.array)) is not None:
            fits = build.all_of(
                map(build.within, write.target.subscripts, [ZERO] * len(shape), shape)
            )
            if not facts.inside(write.ranges).given(write.guard).proves(fits):
                raise Refusal(f"the einsum may write outside its temporary {name}")
        self.memory.write(replace(write, guard=build.all_of([guard, write.guard])))

    def loop(self, loop: Loop, guard: Expr) -> None:
        if guard is not TRUE:
            raise Refusal("the einsum has a loop under a condition that the function does not test")
        facts, indices = self.facts, self.indices
        start, stop = (
            simplify(substitute(b, indices), facts) for b in (loop.range.start, loop.range.stop)
        )
        extent = Range(Index(f"step%{len(facts.ranges)}"), ZERO, Poly.of(stop) - Poly.of(start))
        outer = [*self.steps, *stage_of(self.memory)]
        self.indices = {**indices, loop.range.index: Poly.of(start) + Poly.of(extent.index)}
        self.steps, self.memory = [], Memory(facts.inside([extent]))
        self.block(loop.body, TRUE)
        if self.returned is not FALSE:
            raise Refusal("the einsum returns from inside a loop")
        self.steps = [*outer, Repeat(extent, (*self.steps, *stage_of(self.memory)))]
        self.indices, self.memory = indices, Memory(facts)


def _from_zero(write: Write) -> Write:
    shifts: dict[Expr, Expr] = {}
    ranges = []
    for r in write.ranges:
        ranges.append(Range(r.index, ZERO, substitute_poly(r.extent, shifts)))
        if r.start is not ZERO:
            shifts[r.index] = Poly.of(r.index) + substitute_poly(r.start, shifts)
    target = substitute(write.target, shifts)
    assert isinstance(target, Load)
    return type(write)(
        target, substitute(write.value, shifts), tuple(ranges), substitute(write.guard, shifts)
    )
