"""Guess, measure and edit: the search for one statement's einsum."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from random import Random

from konrul.edit.directed import edit
from konrul.edit.random import random_edit
from konrul.edit.trees import canonical
from konrul.einsum.program import Return, Write
from konrul.einsum.syntax import Equation
from konrul.measure.features import Features
from konrul.measure.lower import measure
from konrul.measure.metrics import Similarity, similarity

THRESHOLD = 0.5  # a candidate that has every variable and scores this well is worth a test
MAX_CANDIDATES = 100
GREEDY_EDITS, GREEDY_ROUNDS = 10, 100

Found = Write | Return


@dataclass(frozen=True)
class Attempt:
    """`origin` is `guess`, `start`, `behaviour` or the letter of the edit rule that led to it."""

    origin: str
    candidate: Equation
    similarity: Similarity | None  # None if it was not measured
    accepted: bool | None  # None if it was not checked


@dataclass
class Search:
    source: Features
    goal: Equation  # the source's features, as a tree
    scalars: Collection[str]
    bind: Callable[[Equation], Found | None]
    check: Callable[[Equation, Found], bool]
    attempts: list[Attempt] = field(default_factory=list)

    def run(self, starts: Sequence[tuple[str, Equation]]) -> Found | None:
        """The paper's Algorithm 1, best first. An edit inherits its parent's score as its rank."""
        arrival = itertools.count()
        queue = [(0.0, next(arrival), origin, start) for origin, start in starts]
        while queue and len(self.attempts) < MAX_CANDIDATES:
            _, _, origin, candidate = heapq.heappop(queue)
            candidate = canonical(candidate, self.scalars)
            if self.has_seen(candidate):
                continue
            measured, found = self.attempt(origin, candidate)
            if found:
                return found
            if change := edit(candidate, self.goal, measured):
                heapq.heappush(
                    queue, (-1 - measured.score, next(arrival), change.rule, change.result)
                )
        return None

    def run_greedy(self, origin: str, start: Equation) -> Found | None:
        """The paper's baseline: edit the best candidate at random, and keep the nearest result."""
        chance, best, nearest = Random(0), canonical(start, self.scalars), -1.0
        batch = [(origin, best)]
        for _ in range(GREEDY_ROUNDS):
            for rule, candidate in batch:
                if not self.has_seen(candidate):
                    measured, found = self.attempt(rule, candidate)
                    if found:
                        return found
                    if (
                        closeness := measured.variables + measured.indices + measured.operators
                    ) >= nearest:
                        best, nearest = candidate, closeness
            edits = filter(
                None, (random_edit(best, self.goal, chance) for _ in range(GREEDY_EDITS))
            )
            batch = [(change.rule, canonical(change.result, self.scalars)) for change in edits]
        return None

    def has_seen(self, candidate: Equation) -> bool:
        return any(attempt.candidate == candidate for attempt in self.attempts)

    def attempt(self, origin: str, candidate: Equation) -> tuple[Similarity, Found | None]:
        """Measure a candidate and, if it is close, check it."""
        statement = self.bind(candidate)
        features = statement and measure(statement)
        measured = similarity(features, self.source) if features else Similarity()
        is_close = measured.variables == 1 and measured.score >= THRESHOLD
        accepted = self.check(candidate, statement) if statement and is_close else None
        self.attempts.append(Attempt(origin, candidate, measured if features else None, accepted))
        return measured, statement if accepted else None
