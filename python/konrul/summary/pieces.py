"""Undoing peeling, unrolling and tiling, in sums and in writes alike.

Each rule changes variables or joins adjacent ranges. It guesses how, and then checks that the
result has the same terms.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from konrul.einsum import build
from konrul.einsum.expr import (
    ONE,
    TRUE,
    ZERO,
    Apply,
    Expr,
    Index,
    Load,
    Op,
    Poly,
    Range,
    walk,
)
from konrul.einsum.rewrite import substitute, substitute_poly, transform
from konrul.summary.extents import tidy_extent
from konrul.summary.facts import Facts
from konrul.summary.normal import normal, strides
from konrul.summary.simplify import count, simplify, simplify_poly


@dataclass(frozen=True)
class Piece:
    """A term of a sum, or a write's target and value, at each point of ranges that start at 0."""

    ranges: tuple[Range, ...]
    parts: tuple[Expr, ...]
    guard: Expr = TRUE

    def substitute(self, values: dict[Expr, Expr], ranges: Sequence[Range]) -> Piece:
        bounded = tuple(Range(r.index, r.start, substitute_poly(r.stop, values)) for r in ranges)
        parts = tuple(substitute(part, values) for part in self.parts)
        return Piece(bounded, parts, substitute(self.guard, values))

    def with_extent(self, at: int, extent: Poly) -> Piece:
        changed = Range(self.ranges[at].index, ZERO, extent)
        return replace(self, ranges=(*self.ranges[:at], changed, *self.ranges[at + 1 :]))


def fuse_pieces(pieces: list[Piece], facts: Facts) -> list[Piece]:
    if any(r.start is not ZERO for piece in pieces for r in piece.ranges):
        return pieces
    pieces = [_detile(piece, facts, len(pieces) > 1) for piece in pieces]
    while len(pieces) > 1 and (fewer := _reroll(pieces, facts) or _join(pieces, facts)):
        pieces = fewer
    return pieces


def key_of(piece: Piece, facts: Facts) -> tuple[Expr, ...]:
    """Equal for pieces that are the same but for their indices' names."""
    ranges = [Range(Index(f"@{at}"), r.start, r.stop) for at, r in enumerate(piece.ranges)]
    piece = piece.substitute(by_position(piece.ranges, ranges), ranges)
    inside = facts.inside(piece.ranges)
    guard = simplify(piece.guard, inside)
    parts = (normal(simplify(part, inside.given(guard))) for part in piece.parts)
    return (*(bound for r in piece.ranges for bound in (r.start, r.stop)), guard, *parts)


def by_position(old: Sequence[Range], new: Sequence[Range]) -> dict[Expr, Expr]:
    return {a.index: Poly.of(b.index) for a, b in zip(old, new, strict=True)}


def arrays_of(piece: Piece) -> set[object]:
    return {node.array for node in walk(*piece.parts) if isinstance(node, Load)}


def _reroll(pieces: list[Piece], facts: Facts) -> list[Piece] | None:
    """`f(u * i + r)`, one piece for each `r` below `u`, is `f(i)` over `u` times the range."""
    numbers: dict[tuple[Expr, ...], int] = {}
    for first, piece in enumerate(pieces):
        for at, factor in _unrollings(piece, len(pieces)):
            numbers = numbers or {key_of(other, facts): n for n, other in enumerate(pieces)}
            r = piece.ranges[at]
            fine, found = _refined(piece, r.index, factor), list[int]()
            for offset in range(factor):
                copy = fine.substitute({r.index: Poly.of(r.index) * factor + offset}, fine.ranges)
                if (number := numbers.get(key_of(copy, facts))) is None or number in found:
                    break
                found.append(number)
            if len(found) == factor and first in found:
                return _replaced(pieces, found, first, fine.with_extent(at, r.stop * factor))
    return None


def _unrollings(piece: Piece, most: int) -> Iterator[tuple[int, int]]:
    """Each range's position, with each factor that its strides have in common."""
    for at, r in enumerate(piece.ranges):
        if not any(r.index in other.free for other in piece.ranges):
            steps = (stride for part in piece.parts for stride in strides(r.index, part))
            shared = math.gcd(*(factor for step in steps for _, factor in step.terms))
            yield from ((at, u) for u in range(min(shared, most), 1, -1) if shared % u == 0)


def _replaced(pieces: list[Piece], old: Sequence[int], at: int, new: Piece) -> list[Piece]:
    return [new if n == at else piece for n, piece in enumerate(pieces) if n == at or n not in old]


def _refined(piece: Piece, index: Index, factor: int) -> Piece:
    def divide(expr: Expr) -> Expr:
        if not isinstance(expr, Poly):
            return expr
        return Poly.sum((m, f // factor if index in m else f) for m, f in expr.terms)

    parts = tuple(transform(part, divide) for part in piece.parts)
    return Piece(piece.ranges, parts, transform(piece.guard, divide))


def _join(pieces: list[Piece], facts: Facts) -> list[Piece] | None:
    arrays, patterns = list(map(arrays_of, pieces)), list(map(_pattern, pieces))
    # What follows a range of unknown length lies no constant step away from it.
    may_adjoin = [
        [
            at
            for at, r in enumerate(p.ranges)
            if r.index not in p.parts[0].free or not count(r.stop, facts).children
        ]
        for p in pieces
    ]
    for (a, main), (b, extra) in itertools.permutations(enumerate(pieces), 2):
        if len(main.ranges) - len(extra.ranges) not in (0, 1) or arrays[a] != arrays[b]:
            continue
        alongside = len(main.ranges) == len(extra.ranges) and patterns[a] == patterns[b]
        for at in may_adjoin[a] if alongside else range(len(main.ranges)):
            if (joined := _extended(main, at, extra, facts)) is not None:
                return _replaced(pieces, (a, b), min(a, b), joined)
    return None


def _pattern(piece: Piece) -> set[Poly]:
    """The subscripts of its first part but for their constants, with indices named by position."""
    names = by_position(
        piece.ranges, [Range(Index(f"@{at}"), ZERO, ZERO) for at in range(len(piece.ranges))]
    )
    loads = (node for node in walk(piece.parts[0]) if isinstance(node, Load))
    return {substitute_poly(s - s.constant, names) for load in loads for s in load.subscripts}


def _extended(main: Piece, at: int, extra: Piece, facts: Facts) -> Piece | None:
    """`main`, with one range extended to take in `extra`: a further range, or a single point."""
    r = main.ranges[at]
    index, others = Poly.of(r.index), (*main.ranges[:at], *main.ranges[at + 1 :])
    if any(r.index in other.free or other.index in r.free for other in others):
        return None
    own = {other.index for other in extra.ranges}
    shared = build.parts(Op.AND, main.guard)
    if not {c for c in shared if not c.indices} <= set(build.parts(Op.AND, extra.guard)):
        return None
    only_if = build.all_of(
        c for c in build.parts(Op.AND, extra.guard) if c not in shared and own.isdisjoint(c.free)
    )
    known = facts.given(only_if)
    length, wanted = count(r.stop, facts), key_of(extra, known)
    if len(extra.ranges) == len(main.ranges):
        more = extra.ranges[at].stop
        if not own.isdisjoint(more.free):
            return None
        shifted = main.substitute({r.index: index + length}, main.with_extent(at, more).ranges)
        joined = main if key_of(shifted, known) == wanted else None
        more = count(more, known)
    elif key_of(main.substitute({r.index: length}, others), known) == wanted:
        joined, more = main, ONE
    elif only_if is TRUE and key_of(main.substitute({r.index: -ONE}, others), known) == wanted:
        joined, more = main.substitute({r.index: index - 1}, main.ranges), ONE
    else:
        return None
    total = length + Poly.of(build.select(only_if, more, ZERO))
    return joined and joined.with_extent(at, tidy_extent(total, facts))


def _detile(piece: Piece, facts: Facts, has_remainder: bool) -> Piece:
    """`f(size * tile + i)`, over tiles that fill a range, is `f(i)` over that range."""
    for (at, outer), (_, inner) in itertools.permutations(enumerate(piece.ranges), 2):
        cut_short = outer.index in inner.free
        if inner.index in outer.free or (
            not cut_short and not (has_remainder and inner.stop.value)
        ):
            continue
        others = [r for r in piece.ranges if r not in (outer, inner)]
        pair = {outer.index, inner.index}
        if any(pair & r.free or r.index in outer.free | inner.free for r in others):
            continue
        steps = [(strides(outer.index, part), strides(inner.index, part)) for part in piece.parts]
        sizes = [a[0].divide(b[0])[0] for a, b in steps if a and b]
        if not sizes or sizes[0] is ZERO:
            continue
        place = sizes[0] * Poly.of(outer.index) + Poly.of(inner.index)
        flat = piece.substitute({outer.index: ZERO}, piece.ranges)
        again = replace(flat.substitute({inner.index: place}, ()), ranges=piece.ranges)
        if key_of(again, facts) != key_of(piece, facts):
            continue
        if (extent := _tiled_extent(outer, inner, sizes[0], facts)) is not None:
            others.insert(min(at, len(others)), Range(inner.index, ZERO, extent))
            return _detile(replace(flat, ranges=tuple(others)), facts, has_remainder)
    return piece


def _tiled_extent(outer: Range, inner: Range, size: Poly, facts: Facts) -> Poly | None:
    """The extent of the range that the tiles cover once each, if they do."""
    tile, index = Poly.of(outer.index), Poly.of(inner.index)
    ends = [size * outer.stop]
    for atom in (size * tile + inner.stop).children:
        if isinstance(atom, Apply) and atom.op is Op.MIN:
            ends += [(size * tile + inner.stop).replace({atom: side}) for side in atom.args]
    for extent in (simplify_poly(e, facts) for e in reversed(ends) if outer.index not in e.free):
        within = build.all_of(
            map(build.nonnegative, (size - index - 1, extent - size * tile - index - 1))
        )
        if not facts.inside([outer, inner]).proves(within):
            continue
        place = Poly.of(Index("@place"))
        number = build.floordiv(place, size)
        stop = substitute_poly(inner.stop, {outer.index: number})
        covered = [
            build.within(number, ZERO, outer.stop),
            build.within(place - size * number, ZERO, stop),
        ]
        if facts.inside([Range(Index("@place"), ZERO, extent)]).proves(build.all_of(covered)):
            return extent
    return None
