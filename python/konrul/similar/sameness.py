"""The proof that two functions are the same: one's program is proved against the other."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from konrul.einsum import build
from konrul.einsum.expr import Expr, Poly, Scalar
from konrul.einsum.text import show_precondition
from konrul.similar.align import agreeing_wirings
from konrul.similar.cases import proves
from konrul.similar.profile import Profile
from konrul.similar.rename import Pairing, renamed
from konrul.similar.results import Member

_MAX_PROOFS = 8


def as_leader(first: Profile) -> Member:
    return _member(first, list(zip(first.ports, first.ports, strict=True)))


def prove_same(first: Profile, second: Profile) -> Member | None:
    """The second as a member of the first's group, if it is proved to be one."""
    for wiring in itertools.islice(agreeing_wirings(first, second), _MAX_PROOFS):
        pairing = [(port, first.ports[at]) for port, at in zip(second.ports, wiring, strict=True)]
        inverse = [(theirs, mine) for mine, theirs in pairing]
        # A program may lean on its own function's preconditions, so the direction matters.
        if all(mine.kind == theirs.kind for mine, theirs in pairing) and (
            _stands_for(first, inverse, second) or _stands_for(second, pairing, first)
        ):
            return _member(second, pairing)
    return None


def _stands_for(guest: Profile, pairing: Pairing, host: Profile) -> bool:
    program = renamed(guest.program, pairing, host.program)
    return proves(host.tree, program, build.all_of(_fits(pairing)))


def _fits(pairing: Pairing) -> Iterator[Expr]:
    """That each of the host's sizes is a value of the guest's type too."""
    for mine, theirs in pairing:
        if mine.type is not theirs.type:
            size = Poly.of(Scalar(theirs.name, theirs.type))
            if theirs.type.lowest < mine.type.lowest:
                yield build.nonnegative(size - mine.type.lowest)
            if theirs.type.highest > mine.type.highest:
                yield build.nonnegative(-size + mine.type.highest)


def _member(profile: Profile, pairing: Pairing) -> Member:
    arguments = sorted((mine.name, theirs.name) for mine, theirs in pairing)
    conditions = [*map(show_precondition, profile.program.preconditions)]
    conditions += (
        f"{mine.name} also fits {theirs.type}"
        for mine, theirs in pairing
        if mine.type is not theirs.type and not theirs.type.holds(mine.type)
    )
    return Member(profile.function, tuple(arguments), tuple(conditions))
