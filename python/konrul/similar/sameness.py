"""The proof that two functions are the same: one's program is proved against the other."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import Expr, Poly, Scalar
from konrul.einsum.program import Holds, Precondition
from konrul.einsum.text import show_precondition
from konrul.errors import Refusal
from konrul.similar.align import agreeing_wirings
from konrul.similar.profile import Profile
from konrul.similar.rename import Pairing, renamed
from konrul.similar.results import Member
from konrul.summary.summary import Fork, Tree
from konrul.verify.proof import prove

_MAX_PROOFS = 12


def as_leader(first: Profile) -> Member:
    return _member(first, list(zip(first.ports, first.ports, strict=True)), ())


def prove_same(first: Profile, second: Profile) -> Member | None:
    """The second as a member of the first's group, if it is proved to be one."""
    for wiring in itertools.islice(agreeing_wirings(first, second), _MAX_PROOFS):
        pairing = [(port, first.ports[at]) for port, at in zip(second.ports, wiring, strict=True)]
        if any(mine.kind != theirs.kind for mine, theirs in pairing):
            continue
        inverse = [(theirs, mine) for mine, theirs in pairing]
        with suppress(Refusal):
            return _member(second, pairing, _prove(first, inverse, second))
        # A program may lean on its own function's preconditions, so the direction matters.
        with suppress(Refusal):
            further = _prove(second, pairing, first)
            if set(further) <= set(first.program.preconditions):
                return _member(second, pairing, ())
    return None


def _prove(guest: Profile, pairing: Pairing, host: Profile) -> list[Holds]:
    """The conditions, in the host's names, beyond that of every size fitting both its types."""
    program, fits = renamed(guest.program, pairing, host.program), list(_fits(pairing))
    return [h for h in prove(_assuming(host.tree, fits), program) if h.condition not in fits]


def _fits(pairing: Pairing) -> Iterator[Expr]:
    for mine, theirs in pairing:
        if mine.type is not theirs.type:
            size = Poly.of(Scalar(theirs.name, theirs.type))
            if theirs.type.lowest < mine.type.lowest:
                yield build.nonnegative(size - mine.type.lowest)
            if theirs.type.highest > mine.type.highest:
                yield build.nonnegative(-size + mine.type.highest)


def _assuming(tree: Tree, conditions: Sequence[Expr]) -> Tree:
    if isinstance(tree, Fork):
        then, otherwise = (_assuming(side, conditions) for side in (tree.then, tree.otherwise))
        return Fork(tree.condition, then, otherwise)
    assumed = replace(tree.facts.assumed, conditions=[*tree.facts.assumed.conditions, *conditions])
    return replace(tree, facts=replace(tree.facts, assumed=assumed))


def _member(profile: Profile, pairing: Pairing, further: Sequence[Precondition]) -> Member:
    arguments = tuple(sorted((mine.name, theirs.name) for mine, theirs in pairing))
    conditions = [*map(show_precondition, (*profile.program.preconditions, *further))]
    conditions += (f"{a.name} also fits {b.type}" for a, b in pairing if not b.type.holds(a.type))
    return Member(profile.function, arguments, tuple(dict.fromkeys(conditions)))
