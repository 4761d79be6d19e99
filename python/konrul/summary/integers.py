"""From machine integers to polynomials, for addresses, bounds and conditions on sizes.

In the terms that the executor builds, signed arithmetic never overflows, since C leaves that
undefined; whatever may wrap is done in an unsigned type.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto

from konrul.einsum import build
from konrul.einsum.expr import (
    COMPARISONS,
    ONE,
    TRUE,
    ZERO,
    Apply,
    Const,
    Expr,
    Load,
    Op,
    Poly,
    Reduce,
    Scalar,
    walk,
)
from konrul.einsum.types import Type
from konrul.summary import smt
from konrul.summary.facts import Carried, Facts

_RING = (Op.ADD, Op.SUB, Op.MUL, Op.NEG)
_NONLINEAR = (Op.DIV, Op.REM, Op.SHR, Op.AND, Op.MIN, Op.MAX)
# Code that wraps when its sizes are this small means to, so no precondition may forbid it.
_MODEST_SIZE = 16


@dataclass(frozen=True, eq=False)
class Exact(Expr):
    """A machine integer that is known to equal a polynomial."""

    type: Type
    value: Poly

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.value,)


class Wrap(Enum):
    """What to do about a value that may have wrapped around."""

    KEEP = auto()  # leave it wrapped, unless it can only overflow at a huge size
    FORBID = auto()  # rule it out by a precondition
    IGNORE = auto()  # for guesses that are checked later


@dataclass(frozen=True)
class Sizes:
    facts: Facts
    wrap: Wrap = Wrap.FORBID

    def exact(self, value: Expr) -> Poly:
        """The number that a machine integer stands for."""
        match value:
            case Exact(_, poly):
                return poly
            case Apply(Op.CAST, (inner,), kind) if inner.type is Type.BOOL:
                return Poly.of(build.select(self.condition(inner), ONE, ZERO))
            case Apply(Op.CAST, (inner,), kind) if kind.holds(inner.type):
                return self.exact(inner)
            case Apply(Op.CAST, (inner,), kind) if (
                inner.type.is_integer and inner.type.bits < kind.bits
            ):
                whole = self.exact(inner)  # a signed value, widened to an unsigned type
                return whole if self._fits(whole, kind) else Poly.of(value)
            case Apply(op, args, kind) if (
                op in _RING and kind.is_signed and value not in self.facts.assumed.may_wrap
            ):
                return Poly.of(build.apply(op, *map(self.exact, args)))
            case Apply(op, _, Type.U64) if op in _NONLINEAR and not is_size(value):
                return Poly.of(value)  # a hash may pass 2**63, which targets' subscripts cannot
            case Apply(Op.MIN | Op.MAX as op, args):
                return Poly.of(build.apply(op, *map(replace(self, wrap=self._lenient).exact, args)))
            case Apply(Op.SELECT, (condition, then, otherwise)) if is_size(value):
                return self._choice(self.condition(condition), then, otherwise)
            case Apply(Op.DIV | Op.REM as op, (left, right), kind):
                a, b = self.exact(left), self.exact(right)
                quotient = Poly.of(build.apply(Op.DIV if kind.is_signed else Op.FLOORDIV, a, b))
                return quotient if op is Op.DIV else a - b * quotient
            case Apply(Op.SHR, (left, Const(int(places)))) if 0 <= places < value.type.bits:
                return build.floordiv(self.exact(left), 1 << places)
            case Apply(Op.AND, (left, Const(int(mask))), kind):
                low, high = mask + 1, (kind.highest if not kind.is_signed else -1) - mask + 1
                if low > 0 and low.bit_count() == 1:
                    whole = self.residue(left)
                    return whole - build.floordiv(whole, low) * low
                if high > 0 and high.bit_count() == 1:
                    return build.floordiv(self.exact(left), high) * high
        if _is_modular(value) and self._fits(residue := self.residue(value), value.type):
            return residue
        if _is_modular(value) and is_size(value):
            return Poly.of(build.cast(self.residue(value), value.type))
        return Poly.of(value)

    def residue(self, value: Expr) -> Poly:
        """A number that is congruent to it, modulo two to the power of its width."""
        if isinstance(value, Const):
            return Poly.of(int(value.type.with_sign(True).convert(value.value)))
        match value:
            case Apply(Op.CAST, (inner,), kind) if (
                inner.type.is_integer and inner.type.bits < kind.bits
            ):
                return self.exact(inner)
        if not (isinstance(value, Apply) and _is_modular(value)):
            return self.exact(value)
        if value.op is Op.CAST:
            return self.residue(value.args[0])
        operands = [self.residue(arg) for arg in value.args]
        if value.op is Op.SHL:
            return operands[0] * (1 << operands[1].constant)
        return -operands[0] - 1 if value.op is Op.XOR else Poly.of(build.apply(value.op, *operands))

    def condition(self, condition: Expr) -> Expr:
        """The same condition, with its comparisons of sizes and counters as polynomials."""
        match condition:
            case Apply(Op.AND | Op.OR as op, (left, right)):
                first = self.condition(left)
                facts = self.facts.given(first if op is Op.AND else build.negate(first))
                return build.apply(op, first, replace(self, facts=facts).condition(right))
            case Apply(op, (left, right)) if op in COMPARISONS and left.type.is_integer:
                if self.wrap is not Wrap.KEEP or (is_size(left) and is_size(right)):
                    gap = self.exact(left) - self.exact(right)
                    if all(map(self._is_moderate, smt.unknowns(gap) | set(gap.children))):
                        return _compare(op, gap)
        return condition

    def _is_moderate(self, atom: Expr) -> bool:
        """Targets compare sizes as signed 64-bit numbers, and check only scalars for that."""
        if (
            atom.type is not Type.U64
            or isinstance(atom, Scalar | Carried)
            or self.wrap is Wrap.IGNORE
        ):
            return True
        small = build.apply(Op.LE, atom, build.const(Type.I64.highest, Type.U64))
        return self.wrap is Wrap.FORBID and (bool(atom.indices) or self.facts.assume(small))

    @property
    def _lenient(self) -> Wrap:
        return Wrap.KEEP if self.wrap is Wrap.FORBID else self.wrap

    def _choice(self, condition: Expr, then: Expr, otherwise: Expr) -> Poly:
        def side(value: Expr, known: Expr) -> Poly:
            return replace(self, facts=self.facts.given(known)).exact(value)

        first, second = side(then, condition), side(otherwise, build.negate(condition))
        return Poly.of(build.select(condition, first, second))

    def _fits(self, value: Poly, kind: Type) -> bool:
        if self.wrap is Wrap.IGNORE:
            return True
        above = self.facts.sufficient([value - kind.lowest])
        if above is None or not (above is TRUE or self.wrap is Wrap.FORBID or kind.is_signed):
            return False
        below = self.facts.sufficient([Poly.of(kind.highest) - value])
        if below is not TRUE and kind is Type.U64:
            below = self.facts.sufficient([Poly.of(Type.I64.highest) - value])
        if below is None or (below is not TRUE and not self._is_modest(value, kind)):
            return False
        return self.facts.assume(above) and self.facts.assume(below)

    def _is_modest(self, value: Poly, kind: Type) -> bool:
        if kind.bits < 32 and self.wrap is Wrap.KEEP:
            return False
        top = self.facts.upper_bound(value)
        assert top is not None
        return (
            top.replace(dict.fromkeys(top.children, Poly.of(_MODEST_SIZE))).constant <= kind.highest
        )


def is_size(value: Expr) -> bool:
    """Whether an integer is made of arguments and counters, rather than of data."""
    loads = (node for node in walk(value) if isinstance(node, Load))
    if any(load.indices or load.type.bits == 64 for load in loads):
        return False
    return not any(isinstance(node, Reduce) or node.type.is_float for node in walk(value))


def _is_modular(value: Expr) -> bool:
    match value:
        case Apply(Op.CAST, (inner,), kind):
            return inner.type is Type.INT or (
                inner.type.is_integer and inner.type.bits >= kind.bits
            )
        case Apply(Op.SHL, (_, Const(places)), kind):
            return 0 <= places < kind.bits
        case Apply(Op.XOR, (_, Const(mask)), kind):
            return mask == kind.convert(-1)
    return isinstance(value, Apply) and value.op in _RING


def _can_be_constant(value: Poly) -> bool:
    match value.children:
        case [Apply(Op.SELECT, (_, Poly() as then, Poly() as otherwise))]:
            return _can_be_constant(then) or _can_be_constant(otherwise)
    return not value.children


def _compare(op: Op, gap: Poly) -> Expr:
    """`gap op 0`. A choice between numbers, such as a status code, turns back into logic."""
    for atom in gap.children:
        if isinstance(atom, Apply) and atom.op is Op.SELECT:
            sides = [gap.replace({atom: side}) for side in atom.args[1:]]
            if any(map(_can_be_constant, sides)):
                return build.select(atom.args[0], *(_compare(op, side) for side in sides))
    return build.apply(op, gap, ZERO)
