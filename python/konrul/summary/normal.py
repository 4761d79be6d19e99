"""Normal forms. Two expressions with the same one are equal, in the contract's meaning.

Integers are polynomials modulo a power of two. Floats keep their order of operations, but for
exact identities (commuting, moving a sign) and the freedom that a reduction has.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce

from konrul.einsum import build
from konrul.einsum.expr import (
    COMMUTATIVE,
    COMPARISONS,
    ZERO,
    Apply,
    Const,
    Expr,
    Index,
    Load,
    Op,
    Poly,
    Range,
    Reduce,
    walk,
)
from konrul.einsum.rewrite import rebuild, substitute, substitute_poly
from konrul.einsum.types import Type
from konrul.summary.integers import Exact

_MAX_ORDERS = 24  # of ranges that look alike
_MAX_TERMS = 256  # of an expanded product


@lru_cache(maxsize=1 << 16)
def normal(expr: Expr) -> Expr:
    if expr.type.is_integer and (expr.children and not isinstance(expr, Load)):
        return build.cast(_residue(expr, expr.type.bits), expr.type)
    return _structural(expr)


def _structural(expr: Expr) -> Expr:
    if isinstance(expr, Reduce):
        return _reduction(expr)
    if isinstance(expr, Const) and expr.type.is_float and math.copysign(1, expr.value) < 0:
        return Apply(Op.NEG, (Const(-expr.value, expr.type),), expr.type)
    args = [normal(child) for child in expr.children]
    if isinstance(expr, Poly):
        args = [_unwrapped(arg) or arg for arg in args]
    if isinstance(expr, Apply) and expr.type is Type.INT and expr.op in (Op.MIN, Op.MAX):
        a, b = map(Poly.of, args)
        a, b = (a, b) if (a - b).terms[:1] and (a - b).terms[0][1] > 0 else (b, a)
        excess = build.maximum(a - b)
        return b + excess if expr.op is Op.MAX else a - excess
    if not isinstance(expr, Apply) or expr.type is Type.INT:
        return rebuild(expr, args)
    op = expr.op
    if op in COMPARISONS and args[0].type.is_integer:
        return build.apply(op, *map(_value, expr.args))
    if op is Op.CAST and expr.type.is_float and (exact := _unwrapped(args[0])) is not None:
        args = [exact]
    if expr.type.is_float:
        if op is Op.SUB:
            op, args = Op.ADD, [args[0], _negated(args[1])]
        elif op is Op.NEG:
            return _negated(args[0])
        elif op in (Op.MUL, Op.DIV):
            signs, args = map(list, zip(*map(_unsigned, args), strict=True))
            node = Apply(op, _sorted(args) if op is Op.MUL else tuple(args), expr.type)
            return _negated(node) if sum(map(bool, signs)) % 2 else node
    if op in (Op.AND, Op.OR) and expr.type is Type.BOOL:
        return _joined(op, [part for arg in args for part in build.parts(op, arg)] or args)
    if args[-1].type is Type.INT and op is not Op.CAST:
        return rebuild(expr, args)
    if op is Op.SELECT and (opposite := normal(build.negate(expr.args[0]))).order < args[0].order:
        args = [opposite, args[2], args[1]]
    return Apply(op, _sorted(args) if op in COMMUTATIVE else tuple(args), expr.type)


def _sorted(operands: Sequence[Expr]) -> tuple[Expr, ...]:
    return tuple(sorted(operands, key=lambda operand: operand.order))


def _joined(op: Op, operands: Sequence[Expr]) -> Expr:
    return reduce(lambda a, b: Apply(op, (a, b), a.type), _sorted(operands))


def _unsigned(expr: Expr) -> tuple[bool, Expr]:
    return (True, expr.args[0]) if isinstance(expr, Apply) and expr.op is Op.NEG else (False, expr)


def _negated(expr: Expr) -> Expr:
    negative, magnitude = _unsigned(expr)
    return magnitude if negative else Apply(Op.NEG, (expr,), expr.type)


def _reduction(node: Reduce) -> Expr:
    def finish(ranges: tuple[Range, ...], body: Expr) -> Expr:
        body = normal(body)
        if not body.type.is_float or node.op not in (Op.ADD, Op.MUL):
            return Reduce(node.op, ranges, body)
        negative, term = _unsigned(body) if node.op is Op.ADD else (False, body)
        total = Reduce(node.op, ranges, _joined(Op.MUL, build.parts(Op.MUL, term)))
        return _negated(total) if negative else total

    forms = (finish(*form) for form in canonical_ranges(node.ranges, node.body))
    return min(forms, key=lambda form: form.order)


def canonical_ranges(
    ranges: Sequence[Range], body: Expr
) -> Iterator[tuple[tuple[Range, ...], Expr]]:
    """The ranges from zero, upward in memory and renamed, in each order that might be the least."""
    values: dict[Expr, Expr] = {}
    based = []
    for r in ranges:
        start, stop = (substitute_poly(bound, values) for bound in (r.start, r.stop))
        backward = next(iter(strides(r.index, body)), ZERO).terms[:1]
        index = Poly.of(r.index)
        values[r.index] = stop - 1 - index if backward and backward[0][1] < 0 else start + index
        based.append(Range(r.index, ZERO, stop - start))
    body = substitute(body, {k: v for k, v in values.items() if v is not Poly.of(k)})

    level = 1 + max((_level(node) for node in walk(body, *(r.stop for r in based))), default=0)
    taken = body.indices.union(*(r.stop.indices for r in based))
    while any(index.name.startswith(f"#{level}.") for index in taken - {r.index for r in based}):
        level += 1
    for order in itertools.islice(_orders(based, body), _MAX_ORDERS):
        names: dict[Expr, Expr] = {
            r.index: Poly.of(Index(f"#{level}.{at}")) for at, r in enumerate(order)
        }
        renamed = tuple(
            Range(Index(f"#{level}.{at}"), ZERO, Poly.of(normal(substitute(r.stop, names))))
            for at, r in enumerate(order)
        )
        yield renamed, substitute(body, names)


@lru_cache(maxsize=1 << 16)
def _level(expr: Expr) -> int:
    """How deeply reductions nest."""
    return max(map(_level, expr.children), default=0) + isinstance(expr, Reduce)


def strides(index: Index, expr: Expr) -> list[Poly]:
    """The index's stride in each subscript that is linear in it, in the order of array names."""
    loads = [node for node in walk(expr) if isinstance(node, Load) and index in node.free]
    found = [
        (load.array.name, split[0])
        for load in loads
        for subscript in load.subscripts
        if (split := subscript.linear(index)) and split[0] is not ZERO
    ]
    return [stride for _, stride in sorted(found, key=lambda pair: (pair[0], pair[1].order))]


def _orders(ranges: Sequence[Range], body: Expr) -> Iterator[list[Range]]:
    own = {r.index for r in ranges}
    if len(ranges) == 1 or any(own & r.stop.indices for r in ranges):
        yield list(ranges)
        return

    def look(r: Range) -> tuple[int, ...]:
        return tuple(0 if p.indices else p.order for p in (r.stop, *strides(r.index, body)))

    alike = [list(group) for _, group in itertools.groupby(sorted(ranges, key=look), look)]
    shuffles = (itertools.islice(itertools.permutations(group), _MAX_ORDERS) for group in alike)
    for choice in itertools.product(*shuffles):
        yield [r for group in choice for r in group]


@lru_cache(maxsize=1 << 16)
def _residue(expr: Expr, bits: int) -> Poly:
    """Its value modulo `2 ** bits`, where its type has at least that many bits."""
    half = 1 << bits - 1
    terms = _expand(expr, bits).terms
    return Poly.sum((monomial, (factor + half) % (2 * half) - half) for monomial, factor in terms)


def _expand(expr: Expr, bits: int) -> Poly:
    match expr:
        case Exact(_, value):
            return Poly.of(normal(value))
        case Apply(Op.ADD | Op.SUB | Op.MUL | Op.NEG as op, args):
            operands = [_residue(arg, bits) for arg in args]
            if op is not Op.MUL or math.prod(len(p.terms) for p in operands) <= _MAX_TERMS:
                return Poly.of(build.apply(op, *operands))
        case Apply(Op.SHL, (left, Const(int(places)))) if 0 <= places < expr.type.bits:
            return _residue(left, bits) * (1 << places)
        case Apply(Op.CAST, (inner,)) if inner.type.is_integer and inner.type.bits >= bits:
            return _residue(inner, bits)
        case Apply(Op.CAST, (inner,)) if not inner.type.is_float:
            return _value(inner)
        case Apply(Op.DIV | Op.REM as op, args):
            return Poly.of(build.apply(op, *map(_value, args)))
        case Apply(Op.SHR, (left, Const(int(places)))) if 0 <= places < expr.type.bits:
            return build.floordiv(_value(left), 1 << places)
        case Reduce(Op.ADD, ranges, body):
            return _sum(ranges, _residue(body, bits), Type(f"u{bits}"))
    return Poly.of(_structural(expr))


def _sum(ranges: tuple[Range, ...], body: Poly, kind: Type) -> Poly:
    """One sum for each product, with every factor that does not vary moved out of it."""
    own = {r.index for r in ranges}
    total = ZERO
    for monomial, factor in body.terms:
        outside = Poly(((tuple(a for a in monomial if own.isdisjoint(a.free)), factor),))
        inside = Poly(((tuple(a for a in monomial if not own.isdisjoint(a.free)), 1),))
        total += outside * Poly.of(_reduction(Reduce(Op.ADD, ranges, build.cast(inside, kind))))
    return total


def _value(expr: Expr) -> Poly:
    """The number that an integer stands for."""
    form = normal(expr)
    return _unwrapped(form) or Poly.of(form)


def _unwrapped(form: Expr) -> Poly | None:
    """The polynomial under a normal form's conversion, if its atoms are too small to wrap it."""
    match form:
        case Apply(Op.CAST, (Poly() as value,), kind) if kind.is_integer:
            low, high = _interval(value)
            return value if kind.lowest <= low and high <= kind.highest else None
    return None


def _interval(expr: Expr) -> tuple[float, float]:
    match expr:
        case Poly(terms):
            ends = [reduce(_times, [(f, f), *map(_interval, atoms)]) for atoms, f in terms]
            return sum(low for low, _ in ends), sum(high for _, high in ends)
        case Apply(Op.DIV | Op.FLOORDIV, (top, Poly(value=int(divisor))), Type.INT) if divisor > 0:
            low, high = _interval(top)
            if math.isfinite(low) and math.isfinite(high):
                return min(low, 0) // divisor, max(high, 0) // divisor
    return (-math.inf, math.inf) if expr.type is Type.INT else (expr.type.lowest, expr.type.highest)


def _times(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return min(corners), max(corners)
