"""C's `fma`, which no framework has."""

from __future__ import annotations

from konrul.einsum import build
from konrul.einsum.expr import Apply, Call, Expr, Op
from konrul.einsum.types import Type


def fused(a: Expr, b: Expr, c: Expr) -> Expr:
    """`a * b + c` without the product's rounding error, to within one unit in the last place."""
    if a.type is Type.F32:
        a, b, c = (build.cast(arg, Type.F64) for arg in (a, b, c))
        return build.cast(_add(_times(a, b), c), Type.F32)
    # Dekker's exact product, and Knuth's exact sum.
    product, (a1, a2), (b1, b2) = _times(a, b), _halves(a), _halves(b)
    error = _minus(_times(a1, b1), product)
    for x, y in ((a1, b2), (a2, b1), (a2, b2)):
        error = _add(error, _times(x, y))
    total = Apply(Op.SUB, (product, Apply(Op.NEG, (c,), c.type)), c.type)  # a sum might be fused
    shift = _minus(total, product)
    error = _add(error, _add(_minus(product, _minus(total, shift)), _minus(c, shift)))
    finite = build.apply(
        Op.LT, Call("fabs", (error,), Type.F64), build.const(float("inf"), Type.F64)
    )
    return build.select(finite, _add(total, error), total)


def _halves(x: Expr) -> tuple[Expr, Expr]:
    scaled = _times(x, build.const(2**27 + 1, Type.F64))
    high = _minus(scaled, _minus(scaled, x))
    return high, _minus(x, high)


def _add(a: Expr, b: Expr) -> Expr:
    return build.apply(Op.ADD, a, b)


def _minus(a: Expr, b: Expr) -> Expr:
    return build.apply(Op.SUB, a, b)


def _times(a: Expr, b: Expr) -> Expr:
    return build.apply(Op.MUL, a, b)
