"""Lifting one function: summarise it, split it, search for each statement, and verify the whole."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from konrul import guess as guesser
from konrul.edit.rules import RULES
from konrul.edit.trees import canonical, label, leaves, rename
from konrul.einsum import syntax
from konrul.einsum.bind import BindError, bind
from konrul.einsum.describe import Describer
from konrul.einsum.naming import letters
from konrul.einsum.printer import print_lines
from konrul.einsum.program import Accumulate, Assign, Program, Return, Statement
from konrul.einsum.syntax import Equation, Line, Number
from konrul.einsum.text import show, show_precondition, show_views
from konrul.errors import Refusal
from konrul.frontend.source import Kernel
from konrul.measure.features import Features, index_name, read_features
from konrul.results import Lift, Status, Step, Strategy
from konrul.search import Attempt, Found, Search
from konrul.subject import Subject, nest_einsums


def lift_kernel(kernel: Kernel, strategy: Strategy, guess: Sequence[Line] = ()) -> Lift:
    start, position = time.perf_counter(), kernel.position
    result = Lift(kernel.name, position.file, position.line, Status.REFUSED)
    lifter = None
    try:
        lifter = _Lifter(Subject(kernel), strategy, guess)
        program, scope = lifter.run(), lifter.scope
        result = replace(
            result,
            status=Status.LIFTED,
            einsum=tuple(show(program, scope)),
            views=tuple(show_views(scope)),
            preconditions=tuple(map(show_precondition, program.preconditions)),
            program=program,
        )
    except Refusal as refusal:
        result = replace(result, reason=str(refusal.at(position)))
        if lifter is None and (nests := nest_einsums(kernel)):
            result = replace(result, status=Status.PARTIAL, einsum=nests)
    if lifter is not None:
        spent = lifter.subject.verifier.seconds
        result = replace(
            result,
            steps=tuple(lifter.steps),
            test_seconds=spent["test"],
            proof_seconds=spent["proof"],
        )
    return replace(result, seconds=time.perf_counter() - start)


class _Lifter:
    def __init__(self, subject: Subject, strategy: Strategy, guess: Sequence[Line]) -> None:
        self.subject, self.scope, self.strategy, self.given = (
            subject,
            subject.scope,
            strategy,
            guess,
        )
        self.program = subject.outline
        self.verified: Program | None = None
        self.steps: list[Step] = []

    def run(self) -> Program:
        if not self.program.body:
            raise Refusal("it has no effect and no result")
        guesses = self._guesses()
        whole = self.given or guesses[:1]
        if self.strategy is Strategy.GUESS_ONLY or (
            self.given and len(self.program.body) * len(whole) > 1
        ):
            if verified := self._as_it_stands(whole):
                return verified
            if self.strategy is Strategy.GUESS_ONLY:
                raise Refusal(
                    "the guess is not the function" if whole else "there is no guess for it"
                )
        kernel = self.subject.kernel
        measured = read_features(kernel.module.measure(kernel.symbol))
        for at, statement in enumerate(self.program.body):
            if not self._search(at, statement, measured, guesses):
                if self.strategy is Strategy.GREEDY:
                    raise Refusal("random edits did not reach it")
                # The IR hides this statement's structure, so it stays as the summary shows it.
                text = "\n".join(print_lines([Describer(self.scope).line(statement)]))
                self.steps.append(Step("behaviour", text, None, True))
        return self.verified or self.subject.verifier.check(self.program)

    def _guesses(self) -> list[Equation]:
        if self.given or self.strategy is Strategy.NO_GUESS:
            return [line for line in self.given if isinstance(line, Equation)]
        wanted = len(self.program.body) == 1 or self.strategy is Strategy.GUESS_ONLY
        return guesser.guess(self.subject.kernel, self.scope) if wanted else []

    def _as_it_stands(self, lines: Sequence[Line]) -> Program | None:
        verified = None
        if lines:
            with suppress(BindError, Refusal):
                verified = self.subject.verifier.check(bind(lines, self.scope))
            self.steps.append(
                Step("guess", "\n".join(print_lines(lines)), None, verified is not None)
            )
        return verified

    def _search(
        self,
        at: int,
        statement: Statement,
        measured: Sequence[Features],
        guesses: Sequence[Equation],
    ) -> bool:
        line, scalars = Describer(self.scope).line(statement), self.scope.scalars
        if not isinstance(line, Equation):
            return False
        source = next((each for each in measured if each.target.name == line.target.name), None)
        if source is None or source.value is None:
            return False
        goal = canonical(Equation(source.target, source.value), scalars)
        if _names(goal) != _names(line) or line.binders or line.guard:
            return False

        def check(found: Found) -> bool:
            program = replace(
                self.program, body=(*self.program.body[:at], found, *self.program.body[at + 1 :])
            )
            try:
                self.verified = self.subject.verifier.check(program)
            except Refusal:
                return False
            self.program = program
            return True

        search = Search(source, goal, scalars, self._bind, check)
        starts = [("guess", g) for g in guesses if g.target.name == line.target.name]
        starts.append(("start", Equation(goal.target, Number("0"))))
        found = (
            search.run_greedy(*starts[0])
            if self.strategy is Strategy.GREEDY
            else search.run(starts)
        )
        self.steps += map(self._step, search.attempts)
        return found is not None

    def _lettered(self, candidate: Equation) -> Equation:
        taken = {*self.scope.scalars, *self.scope.tensors}
        names = dict(zip(map(index_name, range(64)), letters(taken), strict=False))
        target = rename(candidate.target, names)
        assert isinstance(target, syntax.Name | syntax.Tensor)
        return Equation(target, rename(candidate.value, names))

    def _bind(self, candidate: Equation) -> Found | None:
        try:
            (statement,) = bind([self._lettered(candidate)], self.scope).body
        except BindError:
            return None
        return statement if isinstance(statement, Assign | Accumulate | Return) else None

    def _step(self, attempt: Attempt) -> Step:
        measured, origin = attempt.similarity, attempt.origin
        return Step(
            f"rule {origin}, {RULES[origin]}" if origin in RULES else origin,
            print_lines([self._lettered(attempt.candidate)])[0],
            measured and (measured.variables, measured.indices, measured.operators),
            attempt.accepted,
        )


def _names(equation: Equation) -> set[str]:
    operands = (leaf for _, leaf in leaves(equation.value) if not isinstance(leaf, Number))
    return {equation.target.name, *map(label, operands)}
