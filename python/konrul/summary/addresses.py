"""When two accesses touch the same element.

A flat address such as `i * lda + j` is not linear. It is split into one linear equation for each
axis, which is valid when the inner axes fit within the stride: that is proved, or assumed.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from konrul.einsum import build
from konrul.einsum.expr import FALSE, ONE, TRUE, ZERO, Expr, Load, Poly, Range
from konrul.einsum.program import Write
from konrul.einsum.rewrite import substitute, substitute_poly
from konrul.einsum.views import magnitude, strides_of
from konrul.summary.facts import Facts
from konrul.summary.simplify import renamed, simplify, simplify_poly


@dataclass(frozen=True)
class Hit:
    """The points of a write that reach an element: those of `ranges` where `condition` holds."""

    condition: Expr
    value: Expr
    ranges: tuple[Range, ...]


def may_collide(write: Write, access: Load, facts: Facts, assume: bool = False) -> bool:
    if _interleave(write.target, access):
        return False
    write = renamed(write, facts)
    if not write.ranges and any(gap.value for gap in _gaps(write.target, access)):
        return False
    facts = facts.inside(write.ranges).given(write.guard)
    before = len(facts.assumed.conditions)
    for assuming in dict.fromkeys([False, assume]):
        equations = _equations(write.target, access, facts, assuming)
        apart = build.negate(build.all_of(map(build.is_zero, equations)))
        # Without assumptions, strides often leave a hard question whose answer is no.
        if facts.shows(apart) or (assuming == assume and facts.proves(apart)):
            return False
    del facts.assumed.conditions[before:]
    return True


def locate(write: Write, access: Load, facts: Facts, assume: bool = False) -> Hit:
    if _interleave(write.target, access):
        return Hit(FALSE, write.value, ())
    write = renamed(write, facts)
    inside = facts.inside(write.ranges)
    equations = _equations(write.target, access, inside, assume)
    unknown = {r.index: r for r in write.ranges}
    values: dict[Expr, Expr] = {}
    conditions = []
    while equations:
        equation = substitute_poly(equations.pop(0), values)
        if solved := _solve(equation, list(unknown.values()), inside):
            r, value = solved
            del unknown[r.index]
            value = simplify_poly(
                value,
                facts.inside(list(unknown.values())) if value.indices - facts.indices else facts,
            )
            values = {index: substitute(v, {r.index: value}) for index, v in values.items()}
            values[r.index] = value
            equations.insert(0, equation)
        else:
            conditions.append(build.is_zero(equation))

    # A range that is left must not have bounds that use a solved index, which may use it in turn.
    remaining = []
    for r in write.ranges:
        if r.index in unknown and r.free.isdisjoint(values):
            remaining.append(r)
            continue
        conditions.append(build.within(Poly.of(r.index), r.start, r.stop))
        if r.index in unknown:
            start, stop = inside.lower_bound(r.start), inside.upper_bound(r.stop)
            if start is None or stop is None:
                return Hit(_meets(write, access), write.value, write.ranges)
            remaining.append(Range(r.index, start, stop))
    condition = substitute(build.all_of([*conditions, write.guard]), values)
    condition = simplify(condition, facts.inside(remaining))
    written = simplify(substitute(write.value, values), facts.inside(remaining).given(condition))
    return Hit(condition, written, tuple(remaining))


def _interleave(first: Load, second: Load) -> bool:
    """Whether they differ modulo a number that all their steps are multiples of."""
    for a, b in zip(first.subscripts, second.subscripts, strict=True):
        step = math.gcd(*(factor for monomial, factor in a.terms + b.terms if monomial))
        if step and (a.constant - b.constant) % step:
            return True
    return False


def _meets(write: Write, access: Load) -> Expr:
    return build.all_of([write.guard, *map(build.is_zero, _gaps(write.target, access))])


def _gaps(first: Load, second: Load) -> list[Poly]:
    return [a - b for a, b in zip(first.subscripts, second.subscripts, strict=True)]


def _solve(equation: Poly, unknown: Sequence[Range], facts: Facts) -> tuple[Range, Poly] | None:
    """The only value of one index that can satisfy the equation."""
    present = [r for r in unknown if r.index in equation.free]
    linear = [(r, split) for r in present if (split := equation.linear(r.index))]
    linear.sort(key=lambda pair: magnitude(pair[1][0]))
    if linear and len(linear) == len(present):
        r, (stride, rest) = linear[-1]
        known = -substitute_poly(rest, {other.index: ZERO for other, _ in linear})
        inner = rest + known
        if stride.value in (1, -1) and inner is ZERO:
            return r, known * stride
        if stride.indices:
            return None
        for sign in (1, -1):
            if facts.proves(build.within(inner * sign, ZERO, stride * sign)):
                return r, build.floordiv(known * sign, stride * sign)
    for r, (stride, rest) in reversed(linear):
        if stride.value in (1, -1):
            return r, -rest * stride
    return None


def _equations(first: Load, second: Load, facts: Facts, assume: bool) -> list[Poly]:
    """Polynomials that are all zero exactly when the two are the same element."""
    return [part for gap in _gaps(first, second) for part in _separate(gap, facts, assume)]


def _separate(gap: Poly, facts: Facts, assume: bool) -> list[Poly]:
    strides = strides_of(gap)
    if not strides or strides[0] is ONE:
        return [gap]
    stride = strides[0]
    quotient, rest = gap.divide(stride)
    if stride.value:
        carry = round(rest.constant / stride.value)
        quotient, rest = quotient + carry, rest - stride * carry
    for step in (0, 1, -1):
        margins = _margins(rest + stride * step, stride, facts)
        holds = facts.proves if step == 0 else facts.shows
        if all(holds(build.nonnegative(margin)) for margin in margins):
            return [quotient - step, *_separate(rest + stride * step, facts, assume)]
    if (
        not assume
        or stride.value
        or (need := facts.sufficient(_margins(rest, stride, facts), scan=True)) is None
    ):
        return [gap]
    # With two strides of unknown size, either may be the larger.
    if len(strides) == 2 and strides[1].value is None:
        other, nothing = rest.divide(strides[1])
        swapped = facts.sufficient(_margins(quotient * stride, strides[1], facts))
        nonzero = build.negate(build.any_of(map(build.is_zero, strides)))
        if nothing is ZERO and swapped is not None and magnitude(strides[1]) == magnitude(stride):
            either = build.all_of([nonzero, build.any_of([need, swapped])])
            return [quotient, other] if facts.assume(either) else [gap]
    if not _is_reasonable(need, facts) or not facts.assume(need):
        return [gap]
    return [quotient, *_separate(rest, facts, assume)]


def _margins(rest: Poly, stride: Poly, facts: Facts) -> list[Poly]:
    """Values that are not negative when `|rest| < |stride|`."""
    size = simplify_poly(build.maximum(stride, -stride), facts)
    return [size - rest - 1, size + rest - 1]


def _is_reasonable(need: Expr, facts: Facts) -> bool:
    """Whether the condition leaves room for loops of some length."""
    extents = filter(None, (facts.upper_bound(r.extent) for r in facts.ranges))
    long = build.all_of(build.nonnegative(e - 4) for e in extents if e.value is None)
    return need is TRUE or not facts.given(long).proves(build.negate(need))
