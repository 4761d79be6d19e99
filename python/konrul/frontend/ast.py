"""A function's syntax tree, as clang dumps it. IR knows points in the source; this knows ranges."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from konrul.errors import Refusal
from konrul.frontend.clang import dump_ast


@dataclass(frozen=True)
class Token:
    offset: int  # for a token from a macro, that of the macro's name where it is used
    length: int
    from_macro: bool


@dataclass(eq=False)
class Node:
    kind: str  # empty for a part that is left out, as in `for (;;)`
    id: str  # for a use of a name, that of its declaration
    detail: str  # the name, the operator or the kind of cast
    type: str
    storage: str
    first: Token
    last: Token
    parent: Node | None = field(repr=False)
    children: list[Node] = field(default_factory=list)

    def walk(self) -> Iterator[Node]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.children)

    def ancestors(self) -> Iterator[Node]:
        node = self.parent
        while node:
            yield node
            node = node.parent


def read_function(path: Path, name: str, flags: Sequence[str]) -> Node:
    """The function's definition. Its last child is its body."""
    for declaration in _documents(dump_ast(path, flags, name)):
        if (declaration.get("kind"), declaration.get("name")) == ("FunctionDecl", name):
            parts = [part for part in declaration.get("inner", ()) if "Attr" not in part["kind"]]
            for at, part in enumerate(parts):
                brace = part["range"]["begin"] if part["kind"] == "CompoundStmt" else {}
                if "offset" in brace and "includedFrom" not in brace:
                    return _node(declaration | {"inner": parts[: at + 1]}, None)
    raise Refusal("its body comes from a macro or a header, so this file cannot be rewritten")


def _documents(text: str) -> Iterator[Any]:
    decoder, at = json.JSONDecoder(), 0
    while (at := text.find("{", at)) >= 0:
        document, at = decoder.raw_decode(text, at)
        yield document


def _node(row: Any, parent: Node | None) -> Node:
    named, ends = row.get("referencedDecl", row), row.get("range", {})
    arrow = "->" * row.get("isArrow", False)
    node = Node(
        row.get("kind", ""),
        named.get("id", ""),
        arrow or named.get("name") or row.get("opcode") or row.get("castKind", ""),
        row.get("argType", row.get("type", {})).get("qualType", ""),
        row.get("storageClass", ""),
        _token(ends.get("begin", {})),
        _token(ends.get("end", {})),
        parent,
    )
    parts = (*row.get("inner", ()), *row.get("array_filler", ()))
    node.children = [_node(part, node) for part in parts]
    return node


def _token(location: Any) -> Token:
    used = location.get("expansionLoc", location)
    return Token(used.get("offset", -1), used.get("tokLen", 0), used is not location)
