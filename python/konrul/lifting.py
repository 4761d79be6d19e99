"""Lifting one function: summarise it, split it, search for each statement, and verify the whole."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from konrul import guess as guesser
from konrul.edit.rules import RULES
from konrul.edit.trees import canonical, leaves, rename, rename_target, spelling
from konrul.einsum.bind import BindError, bind
from konrul.einsum.describe import Describer
from konrul.einsum.naming import letters
from konrul.einsum.printer import print_lines
from konrul.einsum.program import Accumulate, Assign, Program, Return
from konrul.einsum.syntax import Equation, Line, Name, Number, Reduction, Tensor, subterms
from konrul.einsum.text import show, show_precondition, show_views
from konrul.errors import Refusal
from konrul.frontend.source import Kernel
from konrul.measure.features import Features, index_name, read_features
from konrul.results import Lift, Status, Step, Strategy
from konrul.search import MAX_CANDIDATES, Attempt, Found, Search
from konrul.subject import Subject, nest_einsums

_MAX_INDICES = 64


def lift_kernel(
    kernel: Kernel, strategy: Strategy, guess: Sequence[Line] = (), *, or_nests: bool = True
) -> Lift:
    start, position = time.perf_counter(), kernel.position
    blank = Lift(kernel.name, position.file, position.line, Status.REFUSED)
    try:
        subject = Subject(kernel)
    except Refusal as refusal:
        nests = nest_einsums(kernel) if or_nests else ()
        status = Status.PARTIAL if nests else Status.REFUSED
        result = replace(blank, status=status, einsum=nests, reason=str(refusal.at(position)))
    else:
        result = _Lifter(subject, strategy, guess).outcome(blank)
    return replace(result, seconds=time.perf_counter() - start)


def refused(kernel: Kernel, reason: str) -> Lift:
    position = kernel.position
    return Lift(kernel.name, position.file, position.line, Status.REFUSED, f"{position}: {reason}")


def withdrawn(kernel: Kernel, lift: Lift, reason: str) -> Lift:
    """It was proved, but the target cannot have it."""
    return replace(refused(kernel, reason), steps=lift.steps, seconds=lift.seconds)


class _Lifter:
    """Starts from the outline, and puts each statement that the search finds in its place."""

    def __init__(self, subject: Subject, strategy: Strategy, given: Sequence[Line]) -> None:
        self.subject = subject
        self.scope = subject.scope
        self.strategy = strategy
        self.given = given
        self.program = subject.outline
        self.verified: Program | None = None
        self.steps: list[Step] = []
        # A check is of the whole program, so one for each statement would take quadratic time.
        self.defers = len(self.program.body) > 1

    def outcome(self, blank: Lift) -> Lift:
        try:
            program = self._run()
            result = replace(
                blank,
                status=Status.LIFTED,
                einsum=tuple(show(program, self.scope)),
                views=tuple(show_views(self.scope)),
                preconditions=tuple(map(show_precondition, program.preconditions)),
                program=program,
            )
        except Refusal as refusal:
            result = replace(blank, reason=str(refusal.at(self.subject.kernel.position)))
        test, proof = self.subject.verifier.seconds.values()
        return replace(result, steps=tuple(self.steps), test_seconds=test, proof_seconds=proof)

    def _run(self) -> Program:
        if not self.program.body:
            raise Refusal("it has no effect and no result")
        if self.strategy is Strategy.GUESS_ONLY:
            if not (guess := self.given or self._guesses[:1]):
                raise Refusal("there is no guess for it")
            if not (verified := self._unedited(guess)):
                raise Refusal("the guess is not the function")
            return verified
        lines = Describer(self.scope).lines(self.program.body)
        is_editable = len(self.given) == len(lines) == 1 and self._goal(lines[0])
        if self.given and not is_editable and (verified := self._unedited(self.given)):
            return verified
        earlier = len(self.steps)
        try:
            return self._each_statement(lines)
        except Refusal:
            if not self.defers or self.program == self.subject.outline:
                raise
        # Statements that read alike may differ in their types, so now each one is checked.
        self.program, self.verified, self.defers = self.subject.outline, None, False
        del self.steps[earlier:]
        return self._each_statement(lines)

    def _each_statement(self, lines: Sequence[Line]) -> Program:
        for at, line in enumerate(lines):
            if isinstance(line, Equation) and self._search(at, line):
                continue
            if self.strategy is Strategy.GREEDY:
                raise Refusal("random edits did not reach it")
            # The IR hides this statement's structure, so it stays as the summary shows it.
            self.steps.append(Step("behaviour", "\n".join(print_lines([line])), None, True))
        return self.verified or self.subject.verifier.check(self.program)

    @cached_property
    def _guesses(self) -> list[Equation]:
        if self.given or self.strategy is Strategy.NO_GUESS:
            return [line for line in self.given if isinstance(line, Equation)]
        # The model knows single statements.
        wanted = len(self.program.body) == 1 or self.strategy is Strategy.GUESS_ONLY
        return guesser.guess(self.subject.kernel, self.scope) if wanted else []

    @cached_property
    def _measured(self) -> dict[str, Features]:
        kernel = self.subject.kernel
        statements = read_features(kernel.module.measure(kernel.symbol))
        return {features.target.name: features for features in statements}

    def _unedited(self, lines: Sequence[Line]) -> Program | None:
        verified = None
        with suppress(BindError, Refusal):
            verified = self.subject.verifier.check(bind(lines, self.scope))
        self.steps.append(Step("guess", "\n".join(print_lines(lines)), None, verified is not None))
        return verified

    def _goal(self, line: Line) -> tuple[Features, Equation] | None:
        """What edits would head for: the -Oz IR's statement, if it has the same operands.

        Each operand takes an edit, so there must not be too many.
        """
        if not (isinstance(line, Equation) and _is_plain(line)):
            return None
        source = self._measured.get(line.target.name)
        if source is None or source.value is None or len(source.variables) > MAX_CANDIDATES:
            return None
        goal = canonical(Equation(source.target, source.value), self.scope.scalars)
        return (source, goal) if _operands(goal) == _operands(line) else None

    def _search(self, at: int, line: Equation) -> bool:
        if not (aim := self._goal(line)):
            return not self.given and _is_plain(line) and self._unmeasured(at, line)
        source, goal = aim
        starts = [("guess", g) for g in self._guesses if g.target.name == line.target.name]
        starts.append(("start", Equation(goal.target, Number("0"))))
        search = Search(
            source, goal, self.scope.scalars, self._bind, partial(self._check, at, line)
        )
        greedy = self.strategy is Strategy.GREEDY
        found = search.run_greedy(*starts[0]) if greedy else search.run(starts)
        self.steps += map(self._step, search.attempts)
        return found is not None

    def _unmeasured(self, at: int, line: Equation) -> bool:
        """Where the IR hides a statement there is nothing to measure, but a guess may be right."""
        guesses = (canonical(guess, self.scope.scalars) for guess in self._guesses)
        guess = next((guess for guess in guesses if _operands(guess) == _operands(line)), None)
        if not (guess and (found := self._bind(guess))):
            return False
        accepted = self._check(at, line, guess, found)
        self.steps.append(self._step(Attempt("guess", guess, None, accepted)))
        return accepted

    def _check(self, at: int, line: Equation, candidate: Equation, found: Found) -> bool:
        """One that reads as the outline's line is left to the check at the end."""
        body, line = self.program.body, canonical(line, self.scope.scalars)
        program = replace(self.program, body=(*body[:at], found, *body[at + 1 :]))
        alike = line.target == candidate.target and spelling(line.value) == spelling(
            candidate.value
        )
        try:
            self.verified = None if self.defers and alike else self.subject.verifier.check(program)
        except Refusal:
            return False
        self.program = program
        return True

    def _lettered(self, candidate: Equation) -> Equation:
        free = letters({*self.scope.scalars, *self.scope.tensors})
        names = {index_name(number): next(free) for number in range(_MAX_INDICES)}
        return Equation(rename_target(candidate.target, names), rename(candidate.value, names))

    def _bind(self, candidate: Equation) -> Found | None:
        try:
            (statement,) = bind([self._lettered(candidate)], self.scope).body
        except BindError:
            return None
        return statement if isinstance(statement, Assign | Accumulate | Return) else None

    def _step(self, attempt: Attempt) -> Step:
        origin, measured = attempt.origin, attempt.similarity
        return Step(
            f"rule {origin}, {RULES[origin]}" if origin in RULES else origin,
            print_lines([self._lettered(attempt.candidate)])[0],
            (measured.variables, measured.indices, measured.operators) if measured else None,
            attempt.accepted,
        )


def _is_plain(line: Equation) -> bool:
    """Whether it has only whole axes, and no arithmetic in a subscript, as edits do."""
    terms = [*subterms(line.target), *subterms(line.value)]
    subscripts = (s for term in terms if isinstance(term, Tensor) for s in term.subscripts)
    binders = (b for term in terms if isinstance(term, Reduction) for b in term.binders)
    is_cut = line.binders or line.guard or any(binder.bounds for binder in binders)
    return not is_cut and all(isinstance(subscript, Name | Number) for subscript in subscripts)


def _operands(equation: Equation) -> list[str]:
    found = [leaf.name for _, leaf in leaves(equation.value) if not isinstance(leaf, Number)]
    return sorted(found + [equation.target.name] * (equation.symbol != "="))
