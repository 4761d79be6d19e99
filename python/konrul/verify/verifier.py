"""The check of a whole program against a whole function: tests first, and then the proof."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from random import Random

from konrul.einsum.program import Disjoint, Program, expressions, statements
from konrul.errors import Refusal
from konrul.frontend.source import Kernel
from konrul.summary.summary import Summary
from konrul.verify.moves import Rewrite
from konrul.verify.overlap import overlaps
from konrul.verify.proof import prove, restates
from konrul.verify.trials import Counterexample, Recipe, Trials, constants, counterexample

_DRAWS = 12  # for each recipe, when looking for a counterexample
_LONG_RUN = 50_000


class Different(Refusal):
    def __init__(self, example: Counterexample) -> None:
        where, function, einsum = example.where, example.function, example.einsum
        super().__init__(f"in a test, {where} is {function} in C and {einsum} in the einsum")


class Verifier:
    """`reference` only sizes the tests' buffers."""

    def __init__(self, kernel: Kernel, summary: Summary, reference: Program) -> None:
        self.summary = summary
        self.trials = Trials(kernel, summary, reference)
        self.seconds = {"test": 0.0, "proof": 0.0}
        self._proved: Program | None = None

    def check(self, program: Program, rewrite: Rewrite | None = None) -> Program:
        """The program, with the preconditions under which it is the function; or a `Refusal`."""
        with self._timed("proof"):  # the search changes one statement at a time
            if self._proved and not rewrite and restates(self._proved, program):
                self._proved = replace(program, preconditions=self._proved.preconditions)
                return self._proved
        with self._timed("test"):
            for trial in self.trials.quick:
                if example := counterexample(trial, program):
                    raise Different(example)
        with self._timed("proof"):
            sizes = prove(self.summary.tree, program, rewrite)
            program = replace(program, preconditions=(*sizes, *self._overlaps))
        self._proved = self._proved if rewrite else program
        return program

    def refute(self, program: Program) -> Counterexample | None:
        """Look hard for an input that tells them apart, from the smallest sizes upward."""
        own = [e for statement in statements(program.body) for e in expressions(statement)]
        mentioned = constants([*self.trials.nodes, *own])
        whole = [int(n) for n in mentioned if n == int(n)]
        recipes = [
            Recipe(sizes) for sizes in [(1,), (0, 1), (1, 2), (1, 2, 3), (2, 3, 5), (-1, 1, 2)]
        ]
        extremes = [
            sign * (1 << bits) + step for bits in (7, 8, 15) for sign in (1, -1) for step in (0, -1)
        ]
        recipes += [
            Recipe((1, 2), [*whole, *extremes], [*mentioned, 0.5, float("nan"), float("inf")])
        ]
        recipes += [Recipe((1, 2), [int(n)], [n]) for n in mentioned[:60]]
        repeated = [recipe for recipe in recipes[:7] for _ in range(_DRAWS)] + recipes[7:]
        large = sorted({n for n in (*whole, 8, 9, 17, 33, 64, 257) if 5 < n < _LONG_RUN})[:24]
        repeated += [Recipe((1, n), steps=_LONG_RUN) for n in large for _ in range(3)]
        chance = Random(0)
        for recipe in repeated:
            for case in self.trials.cases:
                for trial in self.trials.draw(case, [recipe], chance):
                    if example := counterexample(trial, program):
                        return example
        return None

    @cached_property
    def _overlaps(self) -> tuple[Disjoint, ...]:
        new = self.summary.signature.made  # these overlap nothing
        return tuple(p for p in overlaps(self.summary.tree) if new.isdisjoint((p.output, p.other)))

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[stage] += time.perf_counter() - start
