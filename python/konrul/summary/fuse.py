"""Undoing peeling, unrolling and tiling, in sums and in writes alike.

Each rule changes variables or joins adjacent ranges. It guesses how, and then checks that the
result has the same terms.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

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
    Reduce,
    walk,
)
from konrul.einsum.program import Accumulate, Assign, Write
from konrul.einsum.rewrite import substitute, substitute_poly, substitute_ranges, transform
from konrul.summary.addresses import may_collide
from konrul.summary.extents import tidy_extent
from konrul.summary.facts import Assumptions, Facts
from konrul.summary.normal import normal, strides
from konrul.summary.simplify import count, renamed, simplify, simplify_poly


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


def fuse_sums(expr: Expr, facts: Facts) -> Expr:
    """Join the terms of a sum that belong to one loop, as a reduction's freedom allows."""
    terms = list(_terms(expr, False, TRUE))
    if not any(_is_sum(term) for _, term, _ in terms):
        return expr
    total, changed = [], False
    for negative in (False, True):
        pieces = [
            _term_piece(term, guard, facts) for sign, term, guard in terms if sign == negative
        ]
        fused = _fuse(pieces, facts)
        if (apart := [each for piece in fused for each in _term_by_term(piece)]) != fused:
            fused = min(
                fused,
                _fuse(apart, facts),
                key=lambda some: sum(len(_term_by_term(p)) for p in some),
            )
        changed |= fused != pieces
        total += [(negative, _term(piece)) for piece in fused]
    # What is left beside the sum must keep its order of operations.
    if not changed or (expr.type.is_float and sum(not _is_sum(term) for _, term in total) > 1):
        return expr
    first = build.apply(Op.NEG, total[0][1]) if total[0][0] else total[0][1]
    return reduce(lambda a, b: build.apply(Op.SUB if b[0] else Op.ADD, a, b[1]), total[1:], first)


def fuse_writes(writes: Sequence[Write], facts: Facts) -> list[Write]:
    """The same effect on one array, in as few writes as these rules can find."""
    result: list[Write] = []
    for kind, group in itertools.groupby(writes, type):
        run = [renamed(write, facts) for write in group]
        if not any(write.ranges for write in run):
            result += run
            continue
        if kind is Accumulate:
            run = _join_accumulations(run, facts)
        pieces = [Piece(w.ranges, (w.target, w.value), w.guard) for w in run]
        fused = _fuse(pieces, facts)
        new = [kind(p.parts[0], p.parts[1], p.ranges, p.guard) for p in fused]
        result += new if fused != pieces and _order_is_free(new, facts) else run
    return result


def _order_is_free(writes: Sequence[Write], facts: Facts) -> bool:
    """Whether no two points of the writes share an element."""
    for at, write in enumerate(writes):
        inside = facts.inside(write.ranges).given(write.guard)
        if any(may_collide(other, write.target, inside, assume=True) for other in writes[:at]):
            return False
        if isinstance(write, Assign) and collides_with_itself(write, facts):
            return False
    return True


def collides_with_itself(write: Write, facts: Facts) -> bool:
    write = renamed(write, facts)
    inside = facts.inside(write.ranges).given(write.guard)
    for at, r in enumerate(write.ranges):
        earlier = (Range(r.index, r.start, Poly.of(r.index)), *write.ranges[at + 1 :])
        if may_collide(replace(write, ranges=earlier), write.target, inside, assume=True):
            return True
    return False


def is_one_to_one(write: Write, facts: Facts) -> bool:
    """Whether its points have different targets, with no further precondition."""
    known = facts.assumed.conditions
    trial = replace(facts, assumed=Assumptions(list(known)))
    return not collides_with_itself(write, trial) and trial.assumed.conditions == known


def _join_accumulations(run: list[Write], facts: Facts) -> list[Write]:
    """Add up what accumulates into the same elements, where that makes one sum of it."""
    groups: dict[object, list[Write]] = {}
    for write in run:
        key = _key(Piece(write.ranges, (write.target,), write.guard), facts)
        groups.setdefault(key, []).append(write)
    for group in groups.values():
        first = group[0]
        if len(group) == 1 or not any(_is_sum(write.value) for write in group):
            continue
        values = [substitute(w.value, _by_position(w.ranges, first.ranges)) for w in group]
        total = reduce(lambda a, b: build.apply(Op.ADD, a, b), values)
        total = fuse_sums(total, facts.inside(first.ranges).given(first.guard))
        if len(list(_terms(total, False, TRUE))) == 1:
            run = [
                replace(w, value=total) if w is first else w
                for w in run
                if w is first or w not in group
            ]
    return run


def _is_sum(expr: Expr) -> bool:
    match expr:
        case Apply(Op.NEG, (inner,)):
            return _is_sum(inner)
    return isinstance(expr, Reduce) and expr.op is Op.ADD


def _terms(expr: Expr, negative: bool, guard: Expr) -> Iterator[tuple[bool, Expr, Expr]]:
    """Each term's sign, the term, and the condition under which it counts."""
    match expr:
        case Apply(Op.ADD | Op.SUB as op, (left, right)):
            yield from _terms(left, negative, guard)
            yield from _terms(right, negative != (op is Op.SUB), guard)
        case Apply(Op.NEG, (inner,)):
            yield from _terms(inner, not negative, guard)
        case Apply(Op.SELECT, (condition, Apply(Op.ADD | Op.SUB as op, (kept, term)), same)) if (
            kept is same
        ):
            yield from _terms(kept, negative, guard)
            yield negative != (op is Op.SUB), term, build.all_of([guard, condition])
        case Apply(Op.SELECT, (condition, same, Apply(Op.ADD | Op.SUB, (kept, _)) as more)) if (
            kept is same
        ):
            flipped = Apply(Op.SELECT, (build.negate(condition), more, same), expr.type)
            yield from _terms(flipped, negative, guard)
        case _:
            yield negative, expr, guard


def _term_piece(term: Expr, guard: Expr, facts: Facts) -> Piece:
    if not (isinstance(term, Reduce) and term.op is Op.ADD):
        return Piece((), (term,), guard)
    ranges, names = substitute_ranges(term.ranges, {}, facts.indices)
    return Piece(ranges, (substitute(term.body, names),), guard)


def _term_by_term(piece: Piece) -> list[Piece]:
    """An unrolled body may add up its terms before it adds them to the sum."""
    terms = build.parts(Op.ADD, piece.parts[0])
    alike = len({frozenset(_arrays(replace(piece, parts=(term,)))) for term in terms}) == 1
    return [replace(piece, parts=(term,)) for term in terms] if piece.ranges and alike else [piece]


def _term(piece: Piece) -> Expr:
    total = build.reduction(Op.ADD, piece.ranges, piece.parts[0])
    return build.select(piece.guard, total, build.const(0, total.type))


def _by_position(old: Sequence[Range], new: Sequence[Range]) -> dict[Expr, Expr]:
    return {a.index: Poly.of(b.index) for a, b in zip(old, new, strict=True)}


def _key(piece: Piece, facts: Facts) -> tuple[Expr, ...]:
    """Equal for pieces that are the same but for their indices' names."""
    ranges = [Range(Index(f"@{at}"), r.start, r.stop) for at, r in enumerate(piece.ranges)]
    piece = piece.substitute(_by_position(piece.ranges, ranges), ranges)
    inside = facts.inside(piece.ranges)
    guard = simplify(piece.guard, inside)
    parts = (normal(simplify(part, inside.given(guard))) for part in piece.parts)
    return (*(bound for r in piece.ranges for bound in (r.start, r.stop)), guard, *parts)


def _fuse(pieces: list[Piece], facts: Facts) -> list[Piece]:
    if any(r.start is not ZERO for piece in pieces for r in piece.ranges):
        return pieces
    pieces = [_detile(piece, facts, len(pieces) > 1) for piece in pieces]
    while len(pieces) > 1 and (fewer := _reroll(pieces, facts) or _join(pieces, facts)):
        pieces = fewer
    return pieces


def _reroll(pieces: list[Piece], facts: Facts) -> list[Piece] | None:
    """`f(u * i + r)`, one piece for each `r` below `u`, is `f(i)` over `u` times the range."""
    keys: dict[tuple[Expr, ...], int] = {}
    for first, piece in enumerate(pieces):
        for at, r in enumerate(piece.ranges):
            steps = [f for part in piece.parts for s in strides(r.index, part) for _, f in s.terms]
            shared = math.gcd(*steps)
            for factor in (u for u in range(min(shared, len(pieces)), 1, -1) if shared % u == 0):
                keys = keys or {_key(other, facts): number for number, other in enumerate(pieces)}
                fine = _refined(piece, r.index, factor)
                if any(r.index in other.free for other in piece.ranges):
                    continue
                found: list[int] = []
                for offset in range(factor):
                    copy = fine.substitute(
                        {r.index: Poly.of(r.index) * factor + offset}, fine.ranges
                    )
                    if (number := keys.get(_key(copy, facts))) is None or number in found:
                        break
                    found.append(number)
                else:
                    whole = fine.with_extent(at, r.stop * factor)
                    kept = [
                        whole if n == first else p
                        for n, p in enumerate(pieces)
                        if n == first or n not in found
                    ]
                    if first in found:
                        return kept
    return None


def _refined(piece: Piece, index: Index, factor: int) -> Piece:
    def divide(expr: Expr) -> Expr:
        if not isinstance(expr, Poly):
            return expr
        return Poly.sum((m, f // factor if index in m else f) for m, f in expr.terms)

    parts = tuple(transform(part, divide) for part in piece.parts)
    return Piece(piece.ranges, parts, transform(piece.guard, divide))


def _join(pieces: list[Piece], facts: Facts) -> list[Piece] | None:
    for (a, main), (b, extra) in itertools.permutations(enumerate(pieces), 2):
        if len(main.ranges) - len(extra.ranges) not in (0, 1) or _arrays(main) != _arrays(extra):
            continue
        for at in range(len(main.ranges)):
            if (joined := _extended(main, at, extra, facts)) is not None:
                return [
                    joined if n == min(a, b) else p for n, p in enumerate(pieces) if n != max(a, b)
                ]
    return None


def _arrays(piece: Piece) -> set[object]:
    return {node.array for node in walk(*piece.parts) if isinstance(node, Load)}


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
    length, wanted = count(r.stop, facts), _key(extra, known)
    if len(extra.ranges) == len(main.ranges):
        more = extra.ranges[at].stop
        if not own.isdisjoint(more.free):
            return None
        shifted = main.substitute({r.index: index + length}, main.with_extent(at, more).ranges)
        joined = main if _key(shifted, known) == wanted else None
        more = count(more, known)
    elif _key(main.substitute({r.index: length}, others), known) == wanted:
        joined, more = main, ONE
    elif only_if is TRUE and _key(main.substitute({r.index: -ONE}, others), known) == wanted:
        joined, more = main.substitute({r.index: index - 1}, main.ranges), ONE
    else:
        return None
    total = length + Poly.of(build.select(only_if, more, ZERO))
    return joined and joined.with_extent(at, tidy_extent(total, facts))


def _detile(piece: Piece, facts: Facts, has_remainder: bool) -> Piece:
    """`f(size * tile + i)`, over tiles that fill a range, is `f(i)` over that range."""
    for (at, outer), (_, inner) in itertools.permutations(enumerate(piece.ranges), 2):
        cut_short = outer.index in inner.free
        if inner.index in outer.free or not cut_short and not (has_remainder and inner.stop.value):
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
        if _key(again, facts) != _key(piece, facts):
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
