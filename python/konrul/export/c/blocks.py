"""Nested blocks of C, each with the values that have names in it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from konrul.einsum.expr import Array, Expr, Index
from konrul.export.c.syntax import Text


@dataclass
class Block:
    parent: Block | None = None
    indices: Collection[Index] = ()
    writes: Collection[Array] = ()
    always_runs: bool = False  # at least once whenever its parent does, so work may move out
    lines: list[str] = field(default_factory=list)
    values: dict[Expr, Text] = field(default_factory=dict)
    has_loop: bool = False

    def chain(self) -> Iterator[Block]:
        block: Block | None = self
        while block:
            yield block
            block = block.parent

    def find(self, expr: Expr) -> Text | None:
        for block in self.chain():
            if expr in block.values:
                return block.values[expr]
            if not expr.free.isdisjoint(block.indices):
                break
        return None

    def home(self, expr: Expr) -> Block:
        """The outermost block in which an expression has the same value and is sure to be used."""
        return next(
            block
            for block in self.chain()
            if not (block.always_runs and expr.free.isdisjoint((*block.indices, *block.writes)))
        )

    def forget(self, arrays: Collection[Array]) -> None:
        for block in self.chain():
            block.values = {e: v for e, v in block.values.items() if e.free.isdisjoint(arrays)}

    def add(self, header: str, inner: Block) -> None:
        self.has_loop |= inner.has_loop
        simple = len(inner.lines) == 1 and not header.startswith(("if", "else"))
        self.lines += [header + " {" * (not simple), *(f"    {line}" for line in inner.lines)]
        self.lines += ["}"] * (not simple)

    @contextmanager
    def nested(self, header: str) -> Iterator[Block]:
        inner = Block(self)
        yield inner
        self.add(header, inner)
