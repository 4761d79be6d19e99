"""Integer arithmetic in the narrowest type that holds every step, so that more fits in a vector."""

from __future__ import annotations

from collections.abc import Sequence

from konrul.einsum import build
from konrul.einsum.expr import Apply, Const, Expr, Op, Poly, Reduce
from konrul.einsum.rewrite import rebuild, transform
from konrul.einsum.types import Type
from konrul.export.plan.bounds import interval, never_wraps
from konrul.export.plan.products import factors

_EXACT = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.NEG, Op.MIN, Op.MAX, Op.SHR})


def narrow(expr: Expr, kinds: Sequence[Type]) -> Expr:
    """`kinds` are the types to try, in order."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            kind = next((k for k in kinds if k.bits < node.type.bits and _fits(node, k)), None)
            if kind and _is_step(node):
                done[node] = build.cast(convert(node, kind), node.type)
            elif isinstance(node, Poly) or (
                isinstance(node, Reduce) and len(factors(node.body)) > 1
            ):
                # A subscript is not data, and a product is better left for BLAS to see.
                done[node] = node
            else:
                done[node] = rebuild(node, [visit(child) for child in node.children])
        return done[node]

    def convert(node: Expr, kind: Type) -> Expr:
        if isinstance(node, Apply) and _is_step(node):
            args = [convert(arg, kind) for arg in node.args]
            return args[0] if node.op is Op.CAST else build.apply(node.op, *args)
        return build.cast(visit(node), kind)

    return visit(transform(expr, _as_extreme))


def _as_extreme(node: Expr) -> Expr:
    """On integers, `a < b ? a : b` needs no select."""
    match node:
        case Apply(Op.SELECT, (Apply(Op.LT | Op.LE, (a, b)), then, otherwise), kind):
            if kind.is_integer and {then, otherwise} == {a, b}:
                return build.apply(Op.MIN if then is a else Op.MAX, a, b)
    return node


def _is_step(node: Expr) -> bool:
    match node:
        case Apply(Op.SHR, (_, count)) if not (isinstance(count, Const) and 0 <= count.value < 16):
            return False
        case Apply(Op.CAST, (inner,), kind) if kind.is_integer:
            return _is_step(inner) and never_wraps(node)
        case Apply(op, _, kind) if op in _EXACT and kind.is_integer:
            return bool(node.indices) and never_wraps(node)
    return False


def _fits(node: Expr, kind: Type) -> bool:
    if not node.type.is_integer:
        return False
    low, high = interval(node)
    inside = kind.lowest <= low and high <= kind.highest
    return inside and (not _is_step(node) or all(_fits(arg, kind) for arg in node.children))
