"""C's spelling of types, constants and operators."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from string import ascii_letters, digits

from konrul.einsum.types import Number, Type
from konrul.export.wording import shortest

TYPES = {
    Type.I8: "signed char",
    Type.I16: "short",
    Type.I32: "int",
    Type.I64: "konrul_i64",
    Type.U8: "unsigned char",
    Type.U16: "unsigned short",
    Type.U32: "unsigned",
    Type.U64: "konrul_u64",
    Type.F32: "float",
    Type.F64: "double",
    Type.BOOL: "_Bool",
    Type.INT: "long long",
}
KEYWORDS = frozenset(
    """asm auto bool break case char const continue default do double else enum extern false float
    for goto if inline int linux long register restrict return short signed sizeof static struct
    switch true typedef typeof union unix unsigned void volatile while""".split()  # noqa: SIM905
)
_PLAIN = ascii_letters + digits + " ./:_-"
_LEVELS = ["?", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"]
_RANKS = {symbol: rank for rank, level in enumerate(_LEVELS) for symbol in level.split()}
UNARY = len(_LEVELS)


@dataclass(frozen=True)
class Text:
    source: str
    rank: int = UNARY + 1

    def __str__(self) -> str:
        return self.source

    def at(self, rank: int) -> str:
        return self.source if self.rank >= rank else f"({self.source})"


def infix(symbol: str, left: Text, right: Text) -> Text:
    rank = _RANKS[symbol]
    if symbol in ("+", "-", "*", "/", "%"):
        return Text(f"{left.at(rank)} {symbol} {right.at(rank + 1)}", rank)
    # Compilers warn where the other operators meet without parentheses.
    need = (
        _RANKS["=="]
        if rank <= _RANKS["&&"]
        else _RANKS["+"]
        if "=" in symbol or symbol in "<>"
        else UNARY
    )
    chained = symbol in ("&&", "||") and left.rank == rank
    return Text(f"{left.at(rank if chained else need)} {symbol} {right.at(need)}", rank)


def prefix(symbol: str, operand: Text) -> Text:
    return Text(symbol + operand.at(UNARY + operand.source.startswith("-")), UNARY)


def cast(kind: Type, operand: Text) -> Text:
    return prefix(f"({TYPES[kind]})", operand)


def call(function: str, *args: Text | str) -> Text:
    return Text(f"{function}({', '.join(map(str, args))})")


def ternary(condition: Text, then: Text, otherwise: Text) -> Text:
    return Text(f"{condition.at(1)} ? {then.at(1)} : {otherwise}", 0)


def string(text: str) -> str:
    plain = (chr(b) if chr(b) in _PLAIN else f"\\{b:03o}" for b in os.fsencode(text))
    return f'"{"".join(plain)}"'


def literal(value: Number, kind: Type) -> Text:
    if kind is not Type.INT:
        value = kind.convert(value)
    if value < 0 or (kind.is_float and math.copysign(1, value) < 0):
        if kind.is_float or value != kind.lowest or kind.bits < 32:
            positive = Type.I32 if kind.bits < 32 else kind
            return prefix("-", literal(-value, positive))
        return infix("-", literal(value + 1, kind), Text("1"))
    single = "f" * (kind is Type.F32)
    if kind.is_float and not math.isfinite(value):
        return Text(f"__builtin_inf{single}()" if value > 0 else f'__builtin_nan{single}("")')
    if kind.is_float:
        return Text(repr(shortest(value, kind)) + single)
    if kind is Type.INT and value > kind.highest:
        high, low = divmod(int(value), 1 << 62)
        return Text(f"((__int128){high} << 62 | {low})")
    suffix = {Type.U32: "u", Type.U64: "ull", Type.I64: "ll"}.get(kind, "")
    return Text(f"{value}{suffix}")
