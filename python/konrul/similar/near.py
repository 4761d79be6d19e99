"""Near misses: functions that behave alike, and were not proved the same."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from konrul.similar.align import aligned_distance
from konrul.similar.behaviour import ROUNDING, distances
from konrul.similar.profile import Profile
from konrul.similar.results import NearMiss
from konrul.similar.runner import Runner

_NEIGHBOURS = 3


def find_near_misses(leaders: Sequence[Profile], within: float, runner: Runner) -> list[NearMiss]:
    """The embedding finds each one's neighbours, and their distance is then measured in full."""
    active = [each for each in leaders if each.embedding.any()]
    vectors = np.array([each.embedding for each in active])
    pairs = set()
    for at, vector in enumerate(vectors):
        gaps = distances(vector, vectors)
        nearest = [n for n in np.argsort(gaps, kind="stable")[: _NEIGHBOURS + 1] if n != at]
        pairs |= {(min(at, n), max(at, n)) for n in nearest if gaps[n] <= within + ROUNDING}
    neighbours = [(active[a], active[b]) for a, b in sorted(pairs)]
    outcomes = runner.run([partial(aligned_distance, *pair) for pair in neighbours])
    return sorted(
        NearMiss(round(distance, 4), first.function, second.function)
        for (first, second), distance in zip(neighbours, outcomes, strict=True)
        if isinstance(distance, float) and distance <= within + ROUNDING
    )
