"""From files to groups and near misses. Each step that could crash or hang is contained."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypeVar

import numpy as np

from konrul.containment import Failure, cores, run_contained
from konrul.errors import InputError
from konrul.similar.align import aligned_distance
from konrul.similar.behaviour import ROUNDING, distances, sobol
from konrul.similar.profile import Profile, profile
from konrul.similar.results import Member, NearMiss, Similarities, Skipped
from konrul.similar.sameness import as_leader, prove_same
from konrul.similar.sources import read_sources
from konrul.summary import smt

WITHIN = 0.25
TIMEOUT = 30.0
_NEIGHBOURS = 3

T = TypeVar("T")
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class _Group:
    leader: Profile
    others: tuple[Member, ...]


def find_similar(
    *paths: str | PathLike[str],
    flags: Sequence[str] = (),
    within: float = WITHIN,
    timeout: float = TIMEOUT,
    progress: Progress | None = None,
) -> Similarities:
    """Compare every function with a loop in these files and folders.

    `within` is the largest distance of a near miss, and `timeout` is in seconds for each function
    and each comparison. `progress` is told how many jobs of the current step are done, and of how
    many. Bad input raises `InputError`.
    """
    if isinstance(flags, str):
        raise InputError("flags are a list of strings")
    if not timeout > 0:
        raise InputError("the timeout must be a positive number of seconds")
    if not 0 <= within <= 1:
        raise InputError("the distance of a near miss must be from 0 to 1")
    kernels, skipped = read_sources(list(map(Path, paths)), flags)
    smt.prepare()
    sobol()  # the workers inherit both
    runner, profiles = _Runner(timeout, progress), []
    outcomes = runner.run([partial(profile, kernel) for kernel in kernels])
    for kernel, outcome in zip(kernels, outcomes, strict=True):
        if isinstance(outcome, Profile):
            profiles.append(outcome)
        elif isinstance(outcome, Skipped):
            skipped.append(outcome)
        else:
            where = kernel.position
            skipped.append(Skipped(where.file, kernel.name, f"{where}: {outcome.reason}"))
    groups = sorted(_groups(profiles, runner), key=lambda group: group.leader.function)
    return Similarities(
        len(profiles),
        tuple((as_leader(group.leader), *group.others) for group in groups if group.others),
        tuple(_near_misses([group.leader for group in groups], within, runner)),
        tuple(skipped),
    )


@dataclass(frozen=True)
class _Runner:
    timeout: float
    progress: Progress | None

    def run(self, jobs: Sequence[Callable[[], T]]) -> list[T | Failure]:
        done: dict[int, T | Failure] = {}
        for number, outcome in run_contained(jobs, self.timeout, cores()):
            done[number] = outcome
            if self.progress:
                self.progress(len(done), len(jobs))
        return [done[number] for number in range(len(jobs))]


def _groups(profiles: Sequence[Profile], runner: _Runner) -> list[_Group]:
    """Each round proves what it can against the first of each set, and leaves the rest."""
    groups, waiting = [], _look_alikes(profiles)
    while waiting:
        pairs = [(first, other) for first, *others in waiting for other in others]
        outcomes = runner.run([partial(prove_same, *pair) for pair in pairs])
        proved = {b: m for (_, b), m in zip(pairs, outcomes, strict=True) if isinstance(m, Member)}
        for first, *others in waiting:
            groups.append(_Group(first, tuple(proved[each] for each in others if each in proved)))
        rests = ([each for each in others if each not in proved] for _, *others in waiting)
        waiting = list(filter(None, rests))
    return groups


def _look_alikes(profiles: Sequence[Profile]) -> list[list[Profile]]:
    """Sets of functions with the same kinds of ports and the same embedding."""
    by_kinds: dict[Hashable, list[Profile]] = {}
    for each in profiles:
        kinds = frozenset(Counter(port.kind for port in each.ports).items())
        by_kinds.setdefault(kinds, []).append(each)
    sets = []
    for rest in by_kinds.values():
        while rest:
            gaps = distances(rest[0].embedding, np.array([each.embedding for each in rest]))
            sets.append([each for each, gap in zip(rest, gaps, strict=True) if gap < ROUNDING])
            rest = [each for each, gap in zip(rest, gaps, strict=True) if gap >= ROUNDING]
    return sets


def _near_misses(leaders: Sequence[Profile], within: float, runner: _Runner) -> list[NearMiss]:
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
