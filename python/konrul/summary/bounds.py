"""Bounding polynomials, quickly and incompletely. Z3 is slow on the products that strides bring."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from konrul.einsum.build import (
    floordiv,
    maximum,
    minimum,
)
from konrul.einsum.expr import (
    ZERO,
    Apply,
    Expr,
    Index,
    Load,
    Op,
    Poly,
    Range,
    Reduce,
)
from konrul.einsum.rewrite import substitute
from konrul.einsum.types import Type


@dataclass(frozen=True)
class Bounds:
    ranges: tuple[Range, ...]
    inequalities: Sequence[Poly]  # polynomials that are known not to be negative

    def is_nonnegative(self, value: Poly, depth: int = 4) -> bool:
        if value.value is not None:
            return value.value >= 0
        known = self.inequalities
        if any(fact.terms[0] == value.terms[0] and _at_least(value, fact) for fact in known):
            return True
        if not depth:
            return False
        if value.indices:
            bound = self.lower_bound(value)
            return bound is not None and self.is_nonnegative(bound, depth - 1)
        for atom in value.children:
            if isinstance(atom, Apply) and atom.op in (Op.MIN, Op.MAX) and atom.type is Type.INT:
                cases = (
                    self.is_nonnegative(value.replace({atom: a}), depth - 1) for a in atom.args
                )
                split, sign = value.linear(atom), 1 if atom.op is Op.MAX else -1
                one_will_do = split is not None and self.is_nonnegative(split[0] * sign, depth - 1)
                return any(cases) if one_will_do else all(cases)
            if isinstance(atom, Apply) and atom.op is Op.FLOORDIV and (split := value.linear(atom)):
                a, b = map(Poly.of, atom.args)
                times, rest = split[0].divide(b)
                if rest is ZERO and self.is_nonnegative(
                    b - 1, depth - 1
                ):  # b * (a // b) is nearly a
                    ends = (split[1] + times * (a - remainder) for remainder in (ZERO, b - 1))
                    if all(self.is_nonnegative(end, depth - 1) for end in ends):
                        return True
        return _least(value, known) >= 0

    def lower_bound(self, value: Poly, scan: bool = False) -> Poly | None:
        """A bound that depends on no index. With `scan`, it may take the extremes of an array."""
        bound: Poly | None = value
        for r in reversed(self.ranges):
            if bound and r.index in bound.free:
                bound = self._eliminate(self._scanned(bound, r) if scan else bound, r)
        return None if bound is None or bound.indices else bound

    def _scanned(self, value: Poly, r: Range) -> Poly:
        stop = self.upper_bound(r.stop) if r.start is ZERO else None
        for atom in value.children:
            slope = (value.linear(atom) or (value,))[0].value
            if isinstance(atom, Load) and atom.indices == {r.index} and stop and slope:
                each = Range(Index("each"), ZERO, stop + int(bool(r.stop.indices)))
                element = substitute(atom, {r.index: Poly.of(each.index)})
                value = value.replace(
                    {atom: Reduce(Op.MIN if slope > 0 else Op.MAX, (each,), element)}
                )
        return value

    def _eliminate(self, value: Poly, r: Range) -> Poly | None:
        """A lower bound that does not depend on this range's index."""
        for atom in value.children:
            if r.index not in atom.free:
                continue
            if atom is r.index and any(r.index in a.free for a in value.children if a is not atom):
                continue
            if (split := value.linear(atom)) is None:
                return None
            slope, rest = split
            rising = self.is_nonnegative(slope, 2)
            falling = not rising and self.is_nonnegative(-slope, 2)
            if atom is r.index:
                if rising or falling:
                    return rest + slope * (r.start if rising else r.stop - 1)
                alone = rest + slope * r.start - maximum(slope, -slope) * (r.extent - 1)
                return self._jointly(value, slope) or alone
            if not (rising or falling) or (bound := self._bound(atom, r, upper=falling)) is None:
                return None
            value = rest + slope * bound
            return self._eliminate(value, r) if r.index in value.free else value
        return value

    def _jointly(self, value: Poly, stride: Poly) -> Poly | None:
        """Bounds `stride * (i - j)` as a whole. Index by index, it would seem twice as far."""
        multiple = value.divide(stride)[0]
        steps = Poly.sum(term for term in multiple.terms if any(a.indices for a in term[0]))
        if stride.indices or len(steps.indices) < 2:
            return None
        up, down = self.upper_bound(steps), self.upper_bound(-steps)
        if up is None or down is None:
            return None
        far = down if self.is_nonnegative(down - up, 2) else maximum(up, down)
        return value - stride * steps - maximum(stride, -stride) * far

    def _bound(self, atom: Expr, r: Range, upper: bool) -> Poly | None:
        def bound(side: Expr) -> Poly | None:
            found = self._eliminate(Poly.of(side) * (-1 if upper else 1), r)
            return found and found * (-1 if upper else 1)

        match atom:
            case Apply(Op.MIN | Op.MAX as op, args, Type.INT):
                if upper == (op is Op.MIN):
                    return bound(min(args, key=lambda side: len(side.indices)))
                first, second = map(bound, args)
                return first and second and (maximum if upper else minimum)(first, second)
            case Apply(Op.FLOORDIV, (a, Poly() as b)) if not b.indices and self.is_nonnegative(
                b - 1
            ):
                return (top := bound(a)) and floordiv(top, b)
        return None

    def upper_bound(self, value: Poly) -> Poly | None:
        bound = self.lower_bound(-value)
        return None if bound is None else -bound


def _at_least(value: Poly, fact: Poly) -> bool:
    gap = (value - fact).value
    return gap is not None and gap >= 0


def _least(value: Poly, known: Sequence[Poly]) -> float:
    """The least value, by interval arithmetic on atoms."""
    low: dict[Expr, float] = {}
    high: dict[Expr, float] = {}
    for atom in value.children:
        bounded = atom.type is not Type.INT
        low[atom] = atom.type.lowest if bounded else -float("inf")
        high[atom] = atom.type.highest if bounded else float("inf")
    for fact in known:
        match fact.terms:
            case (((atom,), sign),) | (((atom,), sign), ((), _)) if atom in low:
                if sign > 0:
                    low[atom] = max(low[atom], -fact.constant)
                else:
                    high[atom] = min(high[atom], fact.constant)
    # Counted from their lower bounds, the atoms are not negative, so no positive term can hurt.
    if any(abs(bound) == float("inf") for bound in low.values()):
        return -1
    corner = sum(factor * prod(int(low[a]) for a in monomial) for monomial, factor in value.terms)
    rises = all(f > 0 and all(low[a] >= 0 for a in m) for m, f in value.terms if m)
    if corner < 0 or rises:  # which saves multiplying out
        return corner
    shifted = value.replace({atom: Poly.of(atom) + int(bound) for atom, bound in low.items()})
    least: float = shifted.constant
    for monomial, factor in shifted.terms:
        if monomial and factor < 0:
            worst: float = factor
            for atom in monomial:
                worst *= high[atom] - low[atom]
            least += worst
    return least if shifted is not ZERO else 0
