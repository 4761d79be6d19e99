"""Which port of one function plays the part of which port of another.

The first function's ports read the slots in order, so a wiring of the second is also a pairing.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from konrul.embed.space import Floats
from konrul.similar.behaviour import ROUNDING, Wiring, distances, embed
from konrul.similar.profile import Profile

_MAX_WIRINGS = 720
_BATCH = 24
_MAX_SWAPS = 3


def agreeing_wirings(first: Profile, second: Profile) -> Iterator[Wiring]:
    """Those under which the two behave alike, the likeliest to be proved first."""
    start, goal = _by_marks(first, second), _in_order(first)
    alike = [
        (port.kind, int(np.argmax(distances(mark, second.marks) < ROUNDING)))
        for port, mark in zip(second.ports, second.marks, strict=True)
    ]
    # Behaviour cannot tell (a + b) + c from a + (b + c), though a proof does. Depth can.
    as_deep = [
        (look, port.rank, port.depth) for look, port in zip(alike, second.ports, strict=True)
    ]
    shuffles = (itertools.islice(_shuffles(start, c), _MAX_WIRINGS) for c in (as_deep, alike))
    wirings = list(dict.fromkeys(itertools.chain(*shuffles)))
    cuts = [0, *range(1, len(wirings), _BATCH), len(wirings)]  # the first is nearly always right
    for batch in (wirings[low:high] for low, high in itertools.pairwise(cuts)):
        gaps = distances(goal, embed(second.program, second.ports, batch))
        yield from itertools.compress(batch, gaps < ROUNDING)


def aligned_distance(first: Profile, second: Profile) -> float:
    """The distance under the best wiring that a few swaps reach."""
    if len(first.ports) > len(second.ports):
        first, second = second, first
    best, goal = _by_marks(first, second), _in_order(first)
    shapes = [(port.kind.role, port.kind.storage) for port in second.ports]
    pairs = [p for p in itertools.combinations(range(len(best)), 2) if shapes[p[0]] == shapes[p[1]]]
    for _ in range(_MAX_SWAPS):
        wirings = [best, *(_swapped(best, *pair) for pair in pairs[: 2 * _BATCH])]
        gaps = distances(goal, embed(second.program, second.ports, wirings))
        if gaps.min() > gaps[0] - ROUNDING:
            break
        best = wirings[gaps.argmin()]
    return float(gaps.min())


def _in_order(profile: Profile) -> Floats:
    wiring = tuple(range(len(profile.ports)))
    return np.asarray(embed(profile.program, profile.ports, [wiring])[0])


def _by_marks(first: Profile, second: Profile) -> Wiring:
    """Pair ports of one kind, by the nearest marks, and then by rank and in order of depth."""
    costs = np.zeros((len(second.ports), len(second.ports)))
    for at, (port, mark) in enumerate(zip(second.ports, second.marks, strict=True)):
        unlike = [
            (port.kind != other.kind)
            + (port.kind.role != other.kind.role)
            + (port.kind.storage != other.kind.storage)
            + 1e-8 * (port.rank != other.rank)
            + 1e-10 * (port.depth - other.depth) ** 2
            for other in first.ports
        ]
        costs[at, : len(unlike)] = distances(mark, first.marks) + unlike
    return tuple(map(int, linear_sum_assignment(costs)[1]))


def _shuffles(wiring: Wiring, classes: Sequence[Hashable]) -> Iterator[Wiring]:
    """Each way for the ports of a class to trade slots."""
    if not classes:
        yield wiring
        return
    last = len(classes) - 1
    for other in reversed(range(len(classes))):
        if classes[other] == classes[last]:
            yield from _shuffles(_swapped(wiring, last, other), classes[:last])


def _swapped(wiring: Wiring, one: int, other: int) -> Wiring:
    slots = list(wiring)
    slots[one], slots[other] = slots[other], slots[one]
    return tuple(slots)
