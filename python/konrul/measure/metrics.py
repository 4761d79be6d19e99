"""The paper's three similarity metrics, each from 0 to 1."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from konrul.measure.features import Features


@dataclass(frozen=True)
class Similarity:
    variables: float = 0
    indices: float = 0
    operators: float = 0

    @property
    def score(self) -> float:
        return self.variables * self.indices * self.operators


def similarity(candidate: Features, source: Features) -> Similarity:
    count, wanted = len(candidate.variables), len(source.variables)
    return Similarity(
        count / wanted if count <= wanted else 0,
        _closeness(candidate.index_tuples, source.index_tuples),
        _closeness(_flat(candidate), _flat(source)),
    )


def _flat(features: Features) -> list[str]:
    return [word for application in features.applications for word in application]


def _closeness(candidate: Sequence[Hashable], source: Sequence[Hashable]) -> float:
    if not source:
        return float(not candidate)
    return max(0, 1 - Levenshtein.distance(candidate, source) / len(source))
