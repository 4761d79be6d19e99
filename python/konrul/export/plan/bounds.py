"""What can be said about the size of an integer without running anything."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from konrul.einsum import build
from konrul.einsum.expr import ZERO, Apply, Const, Expr, Index, Op, Poly, Range
from konrul.einsum.types import Type

Facts = Collection[Expr]  # conditions that are known to hold


def nonempty(ranges: Iterable[Range]) -> list[Expr]:
    return build.parts(Op.AND, build.all_of(build.nonnegative(r.extent - 1) for r in ranges))


def is_nonnegative(value: Poly, facts: Facts = ()) -> bool:
    known = [gap for fact in facts if (gap := _gap(fact)) is not None]
    if any((slack := (value - gap).value) is not None and slack >= 0 for gap in known):
        return True
    # Write each atom as its least value plus something that is not negative.
    least: dict[Expr, int] = {}
    for atom in value.children:
        floors = [-gap.constant for gap in known if (gap - gap.constant).atom is atom]
        least[atom] = max([interval(atom)[0], *floors])
    shifted = value.replace({atom: Poly.of(atom) + low for atom, low in least.items()})
    return all(factor >= 0 for _, factor in shifted.terms)


def follows(condition: Expr, facts: Facts) -> bool:
    gap = _gap(condition)
    return condition in facts or (gap is not None and is_nonnegative(gap, facts))


def _gap(condition: Expr) -> Poly | None:
    match condition:
        case Apply(Op.LE, (_, Poly() as gap)):
            return gap
    return None


def extreme(op: Op, value: Poly, ranges: Sequence[Range], facts: Facts = ()) -> Poly | None:
    """A lower (MIN) or upper (MAX) bound over nested ranges, exact for affine values on a box."""
    facts = [*facts, *nonempty(ranges)]
    for r in reversed(ranges):
        bound = _eliminate(op, value, r, facts)
        if bound is None:
            return None
        value = bound
    return value


def _eliminate(op: Op, value: Poly, r: Range, facts: Facts) -> Poly | None:
    total = Poly.sum(term for term in value.terms if not _uses(term[0], r.index))
    for atom in (atom for atom in value.children if r.index in atom.free):
        slope = Poly.sum(term for term in value.terms if atom in term[0]).divide(Poly.of(atom))[0]
        ends = _ends(atom, r, facts)
        if ends is None or r.index in slope.free:
            return None
        low, high = (slope * end for end in (ends if op is Op.MAX else reversed(ends)))
        if is_nonnegative(slope, facts):
            total += high
        elif is_nonnegative(-slope, facts):
            total += low
        else:
            total += Poly.of(build.apply(op, low, high))
    return total


def _uses(atoms: Iterable[Expr], index: Index) -> bool:
    return any(index in atom.free for atom in atoms)


def _ends(atom: Expr, r: Range, facts: Facts) -> tuple[Poly, Poly] | None:
    match atom:
        case Index():
            return r.start, r.stop - 1
        case Apply(Op.MIN | Op.MAX | Op.FLOORDIV | Op.DIV as op, (Poly() as a, Poly() as b)):
            if op in (Op.MIN, Op.MAX) or (b.value or 0) > 0:  # it rises with its operands
                ends = []
                for side in (Op.MIN, Op.MAX):
                    x, y = _eliminate(side, a, r, facts), _eliminate(side, b, r, facts)
                    if x is None or y is None:
                        return None
                    ends.append(Poly.of(build.apply(op, x, y)))
                return ends[0], ends[1]
    return None


def interval(expr: Expr) -> tuple[int, int]:
    """The least and the greatest value that an integer expression can have."""
    return _unwrapped(expr) if never_wraps(expr) else (expr.type.lowest, expr.type.highest)


def never_wraps(expr: Expr) -> bool:
    """Whether the outermost operation gives the same on unbounded integers."""
    low, high = _unwrapped(expr)
    return expr.type.lowest <= low and high <= expr.type.highest


_ANY = (-(1 << 200), 1 << 200)


@lru_cache(maxsize=4096)
def _unwrapped(expr: Expr) -> tuple[int, int]:
    match expr:
        case Const(int(value)):
            return value, value
        case Poly() if expr.value is not None:
            return expr.value, expr.value
        case Apply(Op.MAX, args, Type.INT) if ZERO in args:
            return 0, Type.INT.highest
        case Apply(Op.CAST, (inner,)):
            return _ANY if inner.type.is_float or inner.type is Type.INT else interval(inner)
        case Apply(Op.SELECT, (_, *sides)):
            return _span(end for side in sides for end in interval(side))
        case Apply(Op.NEG, (inner,)):
            return _span(-end for end in interval(inner))
        case Apply(op, (left, right), kind) if kind.is_integer:
            return _combine(op, interval(left), interval(right), kind)
    return expr.type.lowest, expr.type.highest


def _combine(op: Op, a: tuple[int, int], b: tuple[int, int], kind: Type) -> tuple[int, int]:
    match op:
        case Op.ADD:
            return a[0] + b[0], a[1] + b[1]
        case Op.SUB:
            return a[0] - b[1], a[1] - b[0]
        case Op.MUL:
            return _span(x * y for x in a for y in b)
        case Op.MIN:
            return min(a[0], b[0]), min(a[1], b[1])
        case Op.MAX:
            return max(a[0], b[0]), max(a[1], b[1])
        case Op.DIV if b[0] > 0:
            return _span(abs(x) // y * (1 if x > 0 else -1) for x in a for y in b)
        case Op.SHL | Op.SHR if b[0] >= 0 and b[1] < 64:
            return _span(x << y if op is Op.SHL else x >> y for x in a for y in b)
        case Op.AND if a[0] >= 0 or b[0] >= 0:
            return 0, min(high for low, high in (a, b) if low >= 0)
        case Op.SHL | Op.DIV:
            return _ANY
    return kind.lowest, kind.highest


def _span(values: Iterable[int]) -> tuple[int, int]:
    ordered = sorted(values)
    return ordered[0], ordered[-1]
