"""Tests on the compiled original. They only ever reject."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from random import Random
from typing import Any

from konrul.containment import Failure, run_contained
from konrul.einsum import build
from konrul.einsum.evaluate import Interpreter
from konrul.einsum.expr import (
    Apply,
    Array,
    Const,
    Expr,
    Load,
    NotNull,
    Op,
    Poly,
    Range,
    Scalar,
    Storage,
    walk,
)
from konrul.einsum.program import Program, expressions, statements
from konrul.einsum.types import Number, Type
from konrul.frontend.source import Kernel
from konrul.summary import smt
from konrul.summary.summary import Case, Summary, cases
from konrul.verify.native import Element, Native, Unfit

_REPAIRS = 60
_PATIENCE = 10  # seconds


@dataclass(frozen=True)
class Recipe:
    """What to draw inputs from."""

    sizes: Sequence[int]
    integers: Sequence[int] = (*range(-9, 0), *range(1, 10))
    reals: Sequence[float] = tuple(n / 8 for n in range(-16, 17) if n)  # sums of these are exact
    steps: int = 6000  # of the interpreter


class Data(dict[Element, Number]):
    """An endless array. Each element has a value of its own, made when it is first read."""

    def __init__(self, seed: int, pool: Sequence[Number]) -> None:
        super().__init__()
        self.seed, self.pool = seed, pool

    def first(self, element: Element) -> Number:
        return self.pool[(hash((self.seed, *element, 1)) >> 7) % len(self.pool)]

    def __missing__(self, element: Element) -> Number:
        self[element] = self.first(element)
        return self[element]


@dataclass(frozen=True)
class Input:
    scalars: dict[Expr, Number]
    pools: dict[Array, tuple[int, Sequence[Number]]]
    null: frozenset[str]
    steps: int

    def machine(self) -> _Strict:
        data = {array.name: Data(*pool) for array, pool in self.pools.items()}
        return _Strict(self, data)


@dataclass(frozen=True)
class Trial:
    input: Input
    used: dict[str, set[Element]]
    result: Number | None
    memory: dict[str, dict[Element, Number]]


@dataclass(frozen=True)
class Counterexample:
    scalars: dict[str, Number]
    arrays: dict[str, dict[Element, Number]]  # the elements that the einsum or the function reads
    where: str
    function: Number | None
    einsum: Number | None


class _Strict(Interpreter):
    """Gives up where C is undefined, and on a long run."""

    def __init__(self, given: Input, data: dict[str, Data]) -> None:
        super().__init__(given.scalars, data, given.null)
        self.data, self.steps = data, given.steps
        self.shapes: dict[Array, tuple[Poly, ...]] = {}

    def read(self, load: Load, element: Element) -> Number:
        beyond = load.array.storage is Storage.TABLE and element not in self.arrays[load.array.name]
        if beyond or load.array.name in self.null:
            raise Unfit
        return super().read(load, element)

    def element(self, load: Load) -> Element:
        element = super().element(load)
        shape = self.shapes.get(load.array, ())
        if not all(0 <= at < self.evaluate(size) for at, size in zip(element, shape, strict=False)):
            raise Unfit
        return element

    def run(self, program: Program) -> Number | None:
        self.shapes = {temporary.array: temporary.shape for temporary in program.temporaries}
        return super().run(program)

    def points(self, ranges: Sequence[Range]) -> Iterator[None]:
        for _ in super().points(ranges):
            self.steps -= 1
            if self.steps < 0:
                raise Unfit
            yield

    def evaluate(self, expr: Expr) -> Number:
        if not isinstance(expr, Apply):
            return super().evaluate(expr)
        if expr.op is Op.CAST and expr.args[0].type.is_float and expr.type.is_integer:
            value = self.evaluate(expr.args[0])
            if not expr.type.lowest - 1 < value < expr.type.highest + 1:
                raise Unfit
            return int(value)
        if expr.op in (Op.SHL, Op.SHR) and not 0 <= self.evaluate(expr.args[1]) < expr.type.bits:
            raise Unfit
        if expr.op in (Op.DIV, Op.REM, Op.FLOORDIV) and not expr.type.is_float:
            divisor = self.evaluate(expr.args[1])
            if not divisor or (divisor == -1 and self.evaluate(expr.args[0]) == expr.type.lowest):
                raise Unfit
        return super().evaluate(expr)


class Trials:
    """`reference` only tells which memory a call needs. The expected values come from the C."""

    def __init__(self, kernel: Kernel, summary: Summary, reference: Program) -> None:
        self.kernel, self.reference = kernel, reference
        self.cases = cases(summary.tree)
        roots = [e for statement in statements(reference.body) for e in expressions(statement)]
        for case in self.cases:
            roots += [*case.effect.expressions(), *_conditions(case)]
            roots += [e for a in case.accesses for r in a.ranges for e in (r.start, r.stop)]
            roots += [access.element for access in case.accesses]
        self.nodes = list(walk(*roots))

    @cached_property
    def native(self) -> Native:
        return Native(self.kernel)

    @cached_property
    def quick(self) -> list[Trial]:
        """Unequal extents and padded strides, in each case of the flags."""
        recipes = [
            Recipe((2, 3, 4)),
            Recipe((1, 2, 3)),
            Recipe((1, 2)),
            Recipe((1, 2), range(1, 9)),
        ]
        found = (next(self.draw(case, recipes, Random(0)), None) for case in self.cases)
        return [trial for trial in found if trial]

    def draw(self, case: Case, recipes: Sequence[Recipe], chance: Random) -> Iterator[Trial]:
        for recipe in recipes:
            try:
                given = self._input(case, recipe, chance)
                machine = given.machine()
                machine.run(self.reference)
                _touch(machine, case)
                used = {a.name: (a, Data(*pool)) for a, pool in given.pools.items()}
                for name, (_, cells) in used.items():
                    cells.update({element: cells.first(element) for element in machine.data[name]})
                scalars = {
                    s.name: value for s, value in given.scalars.items() if isinstance(s, Scalar)
                }
                touched = {name: set(cells) for name, cells in machine.data.items()}
                yield Trial(given, touched, *self._run(scalars, used, given.null))
            except Unfit:
                continue

    def _run(self, *arguments: Any) -> tuple[Number | None, dict[str, dict[Element, Number]]]:
        """In a process of its own: the C may divide by zero where the result is never used."""
        ((_, outcome),) = run_contained([partial(self.native.run, *arguments)], _PATIENCE, 1)
        if isinstance(outcome, Failure):
            raise Unfit
        return outcome

    def _input(self, case: Case, recipe: Recipe, chance: Random) -> Input:
        subscripts = {n for e in self.nodes if isinstance(e, Poly) for n in e.free}

        def pool(node: Array | Scalar) -> list[Number]:
            values = recipe.reals if node.type.is_float else recipe.integers
            if node in subscripts and not node.type.is_float:
                values = recipe.sizes
            return [node.type.convert(v if node.type.is_signed else abs(v)) for v in values]

        arrays = (e.array for e in self.nodes if isinstance(e, Load))
        kept = (
            a for a in dict.fromkeys(arrays) if a.storage not in (Storage.TEMPORARY, Storage.TABLE)
        )
        pools = {array: (chance.getrandbits(30), pool(array)) for array in kept}
        scalars: dict[Expr, Number] = {
            e: chance.choice(pool(e)) for e in self.nodes if isinstance(e, Scalar)
        }
        drawn, null = dict(scalars), set[str]()
        for attempt in range(_REPAIRS):
            given = Input(scalars, dict(pools), frozenset(null), recipe.steps)
            machine = given.machine()
            machine.run(Program(self.reference.signature, (), (), self.reference.tables))
            if not (broken := [c for c in _conditions(case) if not machine.evaluate(c)]):
                return given
            if attempt == _REPAIRS // 2:
                scalars.update(drawn)  # by now a size may have taken a flag's value, such as 121
                _fit_integers(scalars, _conditions(case), chance)
                continue
            # Change one value that the first unmet condition mentions.
            near = [*constants([broken[0]]), *range(1 + attempt // 2)]
            match chance.choice(sorted(broken[0].free, key=lambda node: node.order) or [None]):
                case Scalar() as scalar:
                    scalars[scalar] = scalar.type.convert(chance.choice(near))
                case NotNull(name):
                    null ^= {name}
                case Array() as array if array in pools:
                    pools[array] = (chance.getrandbits(30), [array.type.convert(v) for v in near])
        raise Unfit


def _fit_integers(scalars: dict[Expr, Number], conditions: list[Expr], chance: Random) -> None:
    """Settle them one by one with Z3, for flags that chance is unlikely to make agree."""
    known = tuple(conditions)
    near = sorted({int(v) for v in constants(conditions) if isinstance(v, int) and abs(v) < 1000})
    integers = [scalar for scalar in scalars if scalar.type.is_integer]
    for scalar in chance.sample(integers, len(integers)):
        for value in (int(scalars[scalar]), *range(1, 10), *chance.sample(near, len(near))):
            choice = (*known, build.is_zero(Poly.of(scalar) - value))
            if not smt.contradictory(choice):
                scalars[scalar], known = scalar.type.convert(value), choice
                break


def _touch(machine: _Strict, case: Case) -> None:
    """Make room for what the C reads to no effect, which the reference therefore does not."""
    used = {name for name, cells in machine.data.items() if cells}
    for access in case.accesses:
        element = access.element
        if element.array.name not in {*used, *machine.null} and element.array.name in machine.data:
            with suppress(KeyError, Unfit):
                for _ in machine.points(access.ranges):
                    machine.evaluate(element)


def _conditions(case: Case) -> list[Expr]:
    return [*case.facts.conditions, *case.facts.assumed.conditions]


def constants(exprs: Sequence[Expr]) -> list[Number]:
    """The numbers that the expressions mention, and their neighbours."""
    found = [
        e.constant if isinstance(e, Poly) else e.value
        for e in walk(*exprs)
        if isinstance(e, Poly | Const)
    ]
    near = (
        sign * value + step
        for value in found
        if abs(value) < 1 << 31
        for sign in (1, -1)
        for step in (0, 1, -1)
    )
    return list(dict.fromkeys(near))


def counterexample(trial: Trial, program: Program) -> Counterexample | None:
    machine = trial.input.machine()
    try:
        result = machine.run(program)
    except (Unfit, KeyError):
        return None
    differences = [("the result", trial.result, result, program.signature.returns)]
    for array in trial.input.pools:
        cells, expected = machine.data[array.name], trial.memory[array.name]
        differences += [
            (
                array.name + "".join(f"[{at}]" for at in element),
                expected.get(element, first),
                cells.get(element, first),
                array.type,
            )
            for element in sorted(cells.keys() | expected.keys())
            for first in [cells.first(element)]
        ]
    for where, want, got, kind in differences:
        if kind and not _close(want, got, kind):
            scalars = {
                s.name: value for s, value in trial.input.scalars.items() if isinstance(s, Scalar)
            }
            arrays = {
                name: {e: cells.first(e) for e in sorted(cells.keys() | trial.used[name])}
                for name, cells in machine.data.items()
            }
            return Counterexample(scalars, arrays, where, want, got)
    return None


def _close(want: Number | None, got: Number | None, kind: Type) -> bool:
    """The margin is for the rounding of sums that were added in another order."""
    if want is None or got is None or not kind.is_float:
        return want == got
    margin = 1e-3  # also for doubles, which may have come from a sum of floats
    return (math.isnan(want) and math.isnan(got)) or math.isclose(
        want, got, rel_tol=margin, abs_tol=margin
    )
