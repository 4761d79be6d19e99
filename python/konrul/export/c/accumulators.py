"""The running value of a reduction."""

from __future__ import annotations

from konrul.einsum import build
from konrul.einsum.expr import (
    Op,
    Reduce,
)
from konrul.einsum.types import Type
from konrul.export.c.syntax import TYPES, Text, call, cast, literal, prefix


class Accumulator:
    """A reduction's running value. Floats are compared by an integer rank, with NaN last."""

    def __init__(self, node: Reduce) -> None:
        self.node, kind = node, node.type
        extreme = node.op in (Op.MIN, Op.MAX)
        self.by_rank = extreme and kind.is_float
        self.symbol = "max" if self.by_rank else node.op.value
        if self.by_rank:
            kind = Type.I32 if kind is Type.F32 else Type.I64
        elif kind.is_integer and not extreme:
            kind = Type.U64 if kind.bits == 64 else Type.U32
        unit = build.number(build.identity(Op.MAX if self.by_rank else node.op, kind))
        self.type, self.unit = TYPES[kind], literal(unit or 0, kind)
        self.converts, self.single = kind is not node.type, "f" * (node.type is Type.F32)

    def ranked(self, term: Text) -> Text:
        return call(f"konrul_rank{self.single}", self.signed(term)) if self.by_rank else term

    def result(self, total: Text) -> Text:
        if self.by_rank:
            return self.signed(call(f"konrul_unrank{self.single}", total))
        return cast(self.node.type, total) if self.converts else total

    def signed(self, value: Text) -> Text:
        return prefix("-", value) if self.node.op is Op.MIN else value
