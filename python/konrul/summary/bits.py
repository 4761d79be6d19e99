"""The bits of integers: LLVM's intrinsics on them, and words that hold several elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce

from konrul.einsum import build
from konrul.einsum.expr import BITWISE, Apply, Const, Expr, Op, walk
from konrul.einsum.types import Type, promote


def intrinsic(name: str, args: Sequence[Expr]) -> Expr | None:
    if name not in _INTRINSICS or not args[0].type.is_integer:
        return None
    kind = args[0].type.with_sign(False)
    return _INTRINSICS[name](*(build.cast(arg, kind) for arg in args))


def packed(parts: Sequence[Expr], kind: Type) -> Expr:
    """The word that lies where these do in memory, with the first in its lowest bits."""
    width, word = parts[0].type.bits, kind.with_sign(False)
    wide = (build.cast(build.cast(part, part.type.with_sign(False)), word) for part in parts)
    moved = (_with(Op.SHL, part, at * width) for at, part in enumerate(wide))
    return build.cast(reduce(partial(build.apply, Op.OR), moved), kind)


@lru_cache(maxsize=1 << 12)
def lane(word: Expr, start: int, kind: Type) -> Expr:
    """As many of its bits as the type has, from this one up. They have to lie within it."""
    end, zero = start + kind.bits, build.const(0, kind)
    match word:
        case Apply(Op.CAST, (inner,)) if inner.type.is_integer:
            if end <= inner.type.bits:
                return lane(inner, start, kind)
            if start >= inner.type.bits and not inner.type.is_signed:
                return zero
        case Apply(Op.SHL, (inner, Const(int(by)))) if 0 <= by <= start or end <= by:
            return zero if end <= by else lane(inner, start - by, kind)
        case Apply(Op.SHR, (inner, Const(int(by)))) if 0 <= by <= word.type.bits - end:
            return lane(inner, start + by, kind)
        case Apply(op, sides) if op in BITWISE:
            left, right = (lane(side, start, kind) for side in sides)
            if op is Op.AND and right in (zero, build.const(-1, kind)):
                return zero if right is zero else left
            return build.apply(op, left, right)
    return build.cast(_with(Op.SHR, word, start), kind)


def truncated(word: Expr, kind: Type) -> Expr:
    """Its low bits. Where a word was put together from parts, they may be one of those."""
    low = lane(word, 0, kind)
    return low if _shifts(word) and not _shifts(low) else build.cast(word, kind)


def _shifts(expr: Expr) -> bool:
    return any(isinstance(node, Apply) and node.op is Op.SHL for node in walk(expr))


def _with(op: Op, value: Expr, number: int) -> Expr:
    idle = op in (Op.SHL, Op.SHR) and not number
    return value if idle else build.apply(op, value, build.const(number, value.type))


def _funnel(op: Op, high: Expr, low: Expr, count: Expr) -> Expr:
    """Shift the two as one. The other half takes two steps, since one might be its whole width."""
    kept, other, back = (high, low, Op.SHR) if op is Op.SHL else (low, high, Op.SHL)
    count = _with(Op.AND, count, kept.type.bits - 1)
    rest = _with(Op.XOR, count, kept.type.bits - 1)
    if known := build.number(count):
        filling = _with(back, other, kept.type.bits - int(known))
    else:
        filling = build.apply(back, _with(back, other, 1), rest)
    return build.apply(Op.OR, build.apply(op, kept, count), filling)


def _swap_bytes(value: Expr) -> Expr:
    places = range(0, value.type.bits, 8)
    parts = (_with(Op.AND, _with(Op.SHR, value, at), 0xFF) for at in places)
    moved = (_with(Op.SHL, part, at) for part, at in zip(parts, reversed(places), strict=True))
    return reduce(partial(build.apply, Op.OR), moved)


def _count_ones(value: Expr) -> Expr:
    """In each pair of bits, then each four, then each byte, and a product adds up the bytes."""
    kind: Type = promote(value.type).with_sign(False)
    total, each_byte = build.cast(value, kind), kind.highest // 0xFF
    for width, mask in ((1, 0x55), (2, 0x33), (4, 0x0F)):
        halves = (total, _with(Op.SHR, total, width))
        total = build.apply(Op.ADD, *(_with(Op.AND, half, mask * each_byte) for half in halves))
    return build.cast(_with(Op.SHR, _with(Op.MUL, total, each_byte), kind.bits - 8), value.type)


_INTRINSICS: dict[str, Callable[..., Expr]] = {
    "llvm.fshl": partial(_funnel, Op.SHL),
    "llvm.fshr": partial(_funnel, Op.SHR),
    "llvm.bswap": _swap_bytes,
    "llvm.ctpop": _count_ones,
}
