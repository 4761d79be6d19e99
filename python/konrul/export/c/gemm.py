"""Matrix products as BLAS sees them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from konrul.einsum import build
from konrul.einsum.expr import ONE, ZERO, Apply, Expr, Load, Op, Poly, Range, Reduce
from konrul.einsum.rewrite import substitute
from konrul.einsum.types import Type
from konrul.export.plan.bounds import interval
from konrul.export.plan.products import Product, merged_stride, used
from konrul.export.plan.views import indices_of, strided, volume


@dataclass(frozen=True)
class Matrices:
    """One matrix for each point of the batch."""

    first: Load
    down: Poly
    across: Poly


@dataclass(frozen=True)
class Gemm:
    product: Product
    a: Matrices
    b: Matrices
    c: Matrices
    add: bool


def matrices(
    value: Expr, batch: Sequence[Range], down: Sequence[Range], across: Sequence[Range]
) -> Matrices | None:
    view = strided(value, indices_of((*batch, *down, *across)))
    if view is None:
        return None
    strides = merged_stride(view, down), merged_stride(view, across)
    first = substitute(value, dict.fromkeys(indices_of((*down, *across)), ZERO))
    assert isinstance(first, Load)
    return Matrices(first, strides[0], strides[1]) if strides[0] and strides[1] else None


def is_large(product: Product) -> bool:
    """Whether a call can pay. It cannot for a matrix that is known to be a few elements wide."""
    groups = product.rows, product.columns, product.inner
    from_zero = all(r.start is ZERO for group in (product.batch, *groups) for r in group)
    first, second, _ = sorted(map(volume, groups))
    return from_zero and first > 4 and first * second > 256


@dataclass(frozen=True, eq=False)
class Exact(Expr):
    """An integer product that is too large for floating point, and so is left to plain loops."""

    literal: Expr

    @property
    def type(self) -> Type:  # type: ignore[override]
        return self.literal.type

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.literal,)


def through_floats(node: Expr, product: Product, outer: Sequence[Range]) -> Expr:
    """An integer product in floating point, where no partial sum can outgrow the mantissa."""
    if not node.type.is_integer or not all(r.extent.indices == frozenset() for r in product.inner):
        return node
    ranges, sides = (*outer, *product.inner), (product.left, product.right)
    if all(_is_short_vector(side, ranges, product.inner) for side in sides):
        return node  # processors multiply and add these about as fast as floats
    terms = [build.cast(r.extent, Type.F64) for r in product.inner]
    for side in sides:
        # The complement stands in for the negation, which could overflow. It is one too small.
        size = build.apply(Op.MAX, side, build.apply(Op.XOR, side, build.const(-1, side.type)))
        most = Reduce(Op.MAX, used(ranges, side), size if interval(side)[0] < 0 else side)
        terms.append(build.apply(Op.ADD, build.cast(most, Type.F64), build.const(1, Type.F64)))
    largest = reduce(lambda a, b: build.apply(Op.MUL, a, b), terms)
    result: Expr = Exact(node)
    for real, bits in ((Type.F64, 52), (Type.F32, 24)):
        term = build.apply(Op.MUL, *(build.cast(side, real) for side in sides))
        whole = build.cast(Reduce(Op.ADD, product.inner, term), Type.I32 if bits < 32 else Type.I64)
        fits = build.apply(Op.LT, largest, build.const(1 << bits, Type.F64))
        result = build.select(fits, build.cast(whole, node.type), result)
    return result


def _is_short_vector(side: Expr, ranges: Sequence[Range], inner: Sequence[Range]) -> bool:
    match side:
        case Apply(Op.CAST, (Load() as load,), Type.I32) if Type.I16.holds(load.type):
            view = strided(load, indices_of(ranges))
            return view is not None and merged_stride(view, inner) is ONE
    return False
