"""Joining the sums, and the writes, that a tuned loop has left in pieces."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

from konrul.einsum import build
from konrul.einsum.expr import (
    TRUE,
    Apply,
    Const,
    Expr,
    Op,
    Poly,
    Range,
    Reduce,
)
from konrul.einsum.program import Accumulate, Assign, Write
from konrul.einsum.rewrite import substitute, substitute_ranges
from konrul.summary.addresses import may_collide
from konrul.summary.facts import Assumptions, Facts
from konrul.summary.normal import normal
from konrul.summary.pieces import Piece, arrays_of, by_position, fuse_pieces, key_of
from konrul.summary.simplify import renamed, simplify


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
        fused = fuse_pieces(pieces, facts)
        if (apart := [each for piece in fused for each in _term_by_term(piece)]) != fused:
            fused = min(
                fused,
                fuse_pieces(apart, facts),
                key=lambda some: sum(len(_term_by_term(p)) for p in some),
            )
        changed |= fused != pieces
        total += [(negative, _term(piece)) for piece in fused]
    # What is left beside the sum must keep its order of operations.
    if not changed or (expr.type.is_float and sum(not _is_sum(term) for _, term in total) > 1):
        return expr
    first = build.apply(Op.NEG, total[0][1]) if total[0][0] else total[0][1]
    return reduce(lambda a, b: build.apply(Op.SUB if b[0] else Op.ADD, a, b[1]), total[1:], first)


def one_sum(expr: Expr, facts: Facts) -> Expr:
    """With signs moved out of a sum, and its next term moved in. Only a zero's sign may change."""
    match expr:
        case Reduce(Op.ADD, ranges, Apply(Op.NEG, (term,))):
            return build.apply(Op.NEG, build.reduction(Op.ADD, ranges, term))
        case Apply(Op.SUB, (Const(0), Reduce(Op.ADD) as total)):
            return build.apply(Op.NEG, total)
        case Apply(Op.ADD | Op.SUB as op, (Apply(inner, (start, most)), term)) if inner is op and (
            longer := _with_next(most, term, facts)
        ):
            return build.apply(op, start, longer)
        case Apply(Op.ADD, (left, right)):
            return _with_next(left, right, facts) or _with_next(right, left, facts) or expr
    return expr


def _with_next(total: Expr, term: Expr, facts: Facts) -> Expr | None:
    match total:
        case Reduce(Op.ADD, (r,), body) if facts.proves(build.nonnegative(r.extent)):
            following = substitute(body, {r.index: r.stop})
            if normal(simplify(following, facts)) is normal(simplify(term, facts)):
                return build.reduction(Op.ADD, [Range(r.index, r.start, r.stop + 1)], body)
    return None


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
        fused = fuse_pieces(pieces, facts)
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
        key = key_of(Piece(write.ranges, (write.target,), write.guard), facts)
        groups.setdefault(key, []).append(write)
    for group in groups.values():
        first = group[0]
        if len(group) == 1 or not any(_is_sum(write.value) for write in group):
            continue
        values = [substitute(w.value, by_position(w.ranges, first.ranges)) for w in group]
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
    alike = len({frozenset(arrays_of(replace(piece, parts=(term,)))) for term in terms}) == 1
    return [replace(piece, parts=(term,)) for term in terms] if piece.ranges and alike else [piece]


def _term(piece: Piece) -> Expr:
    total = build.reduction(Op.ADD, piece.ranges, piece.parts[0])
    return build.select(piece.guard, total, build.const(0, total.type))
