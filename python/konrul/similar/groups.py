"""Sorting functions into groups that are proved the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from konrul.containment import Failure
from konrul.similar.behaviour import ROUNDING, distances
from konrul.similar.profile import Profile
from konrul.similar.results import Member, Skipped
from konrul.similar.runner import Runner
from konrul.similar.sameness import prove_same


@dataclass(frozen=True)
class Group:
    leader: Profile
    others: tuple[Member, ...]


def find_groups(profiles: Sequence[Profile], runner: Runner) -> tuple[list[Group], list[Skipped]]:
    """Each round proves what it can against the first of each set, and leaves the rest."""
    groups: list[Group] = []
    skipped: list[Skipped] = []
    waiting = _look_alikes(profiles)
    while waiting:
        pairs = [(first, other) for first, *others in waiting for other in others]
        outcomes = runner.run([partial(prove_same, *pair) for pair in pairs])
        proved: dict[Profile, Member] = {}
        for (first, other), outcome in zip(pairs, outcomes, strict=True):
            if isinstance(outcome, Failure):
                file, name = other.function.file, other.function.name
                reason = f"{file}:{other.function.line}: against {first.function}, {outcome.reason}"
                skipped.append(Skipped(file, name, reason))
            elif outcome:
                proved[other] = outcome
        for first, *others in waiting:
            groups.append(Group(first, tuple(proved[each] for each in others if each in proved)))
        rests = ([each for each in others if each not in proved] for _, *others in waiting)
        waiting = list(filter(None, rests))
    return sorted(groups, key=lambda group: group.leader.function), skipped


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
