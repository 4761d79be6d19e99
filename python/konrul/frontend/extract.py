"""Copying a loop nest out into a function of its own, which can then be lifted like any other."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from konrul.frontend.ast import Node
from konrul.frontend.variables import CASES, LOOPS, Use, is_live_after, uses

RESULT = "konrul_new_"  # and a variable's name: the parameter that points to it

_VARIABLES = ("VarDecl", "ParmVarDecl")
_NO_STAND_IN = ("ReturnStmt", "PredefinedExpr", "StmtExpr")
_TYPED = ("VarDecl", "CStyleCastExpr", "CompoundLiteralExpr", "UnaryExprOrTypeTraitExpr")
_MARKER = re.compile(rb"#\s*(line|\d)")
_MEMORY = ("ArraySubscriptExpr", "*")


@dataclass(frozen=True)
class Nest:
    name: str
    start: int
    stop: int
    definition: bytes
    results: tuple[str, ...]  # the variables that it sets, and that may be read afterwards
    reachable: frozenset[str]  # the variables that a pointer might point to
    hiding: frozenset[str]  # the function's other variables: no global of such a name is in sight

    def contains(self, other: Nest) -> bool:
        return self.start <= other.start < self.stop


def extract_nests(function: Node, source: bytes) -> list[Nest]:
    """Outer ones first. A single loop inside another is too small to be worth a test each time."""
    body = function.children[-1]
    if not _keeps_its_meaning(body, source):
        return []
    extractor = _Extractor(function, source)
    loops = (node for node in body.walk() if node.kind in LOOPS)
    found = (
        extractor.nest(loop)
        for loop in loops
        if not any(outer.kind in LOOPS for outer in loop.ancestors())
        or sum(inner.kind in LOOPS for inner in loop.walk()) > 1
    )
    return [nest for nest in found if nest]


def _keeps_its_meaning(body: Node, source: bytes) -> bool:
    """Whether its text would mean the same after the function, and nothing jumps about in it."""
    changes = (b"define", b"undef", b"include")
    return not (
        body.last.from_macro
        or any(each.startswith(changes) for each in _directives(body, source))
        or any(node.kind == "LabelStmt" for node in body.walk())
        or any(node.kind.endswith("Decl") and node.kind != "VarDecl" for node in body.walk())
    )


def _directives(body: Node, source: bytes) -> list[bytes]:
    lines = map(bytes.strip, source[body.first.offset : body.last.offset].splitlines())
    return [
        line[1:].lstrip()
        for line in lines
        if (line.startswith(b"#") and not _MARKER.match(line)) or b"_Pragma" in line
    ]


class _Extractor:
    def __init__(self, function: Node, source: bytes) -> None:
        self.function, self.source = function, source
        self.variables = {node.id: node for node in function.walk() if node.kind in _VARIABLES}
        # A pragma, or a branch that another build takes, may read what the tree does not show.
        self.is_all_seen = not _directives(function.children[-1], source)
        found = list(uses(function))
        self.written = {name.id for name, use in found if use is Use.WRITE}
        self.reachable = {name.id for name, use in found if use is Use.OTHER} | {
            each.id
            for each in self.variables.values()
            if each.storage in ("static", "extern")
            or any(child.kind.endswith("Attr") for child in each.children)
        }

    def nest(self, loop: Node) -> Nest | None:
        start, stop = loop.first.offset, self._end(loop)
        if not (self._stands_alone(loop, stop) and _is_closed(loop)):
            return None
        inside = {node.id for node in loop.walk() if node.kind == "VarDecl"}
        found = [(n, use) for n, use in uses(loop) if n.id in self.variables.keys() - inside]
        written = {name.id for name, use in found if use is Use.WRITE}
        if written & self.reachable or any(use is Use.OTHER for _, use in found):
            return None
        outside = {each.detail for each in self.variables.values() if each.id not in inside}
        if any(node.kind in _TYPED and outside & _words(node.type) for node in loop.walk()):
            return None  # a use that the tree shows only as text
        arrays = {name.id for name, use in found if use is Use.DECAY}
        types = {n.id: (n.parent or n).type if use is Use.DECAY else n.type for n, use in found}
        sizes = self._sizes(set(types.values()))
        if sizes is None:
            return None
        types |= {size.id: size.type for size in sizes}
        variables = [each for each in self.variables.values() if each.id in types]
        changed = (each for each in variables if each.id in written)
        results = [v for v in changed if not self.is_all_seen or is_live_after(v, loop)]

        name, line = f"{self.function.detail}_at_{start}", self.source.count(b"\n", 0, start) + 1
        typed = {v: f"__typeof__({types[v.id]})" for v in variables}
        parameters = (f"{typed[v]} {f'*{RESULT}' * (v in results)}{v.detail}" for v in variables)
        before = "".join(f"{typed[v]} {v.detail} = *{RESULT}{v.detail}; " for v in results)
        after = "".join(f"*{RESULT}{v.detail} = {v.detail}; " for v in results)
        head = f"\n#line {line}\nvoid {name}({', '.join(parameters)}) {{ {before}"
        return Nest(
            name,
            start,
            stop,
            head.encode() + self.source[start:stop] + f"\n{after}}}\n".encode(),
            tuple(v.detail for v in results),
            frozenset(v.detail for v in variables if v.id in self.reachable - arrays),
            frozenset(outside.difference(v.detail for v in variables)),
        )

    def _end(self, loop: Node) -> int:
        """Clang's range leaves out a final semicolon."""
        at = loop.last.offset
        closed = not loop.last.from_macro and self.source[at] in b"};"
        return (at if closed else self.source.find(b";", at)) + 1

    def _stands_alone(self, loop: Node, stop: int) -> bool:
        """Whether its text is the loop and nothing else, and an `if` may come before it."""
        start = loop.first.offset
        others = set(self.function.walk()).difference(loop.walk())
        return not (
            loop.first.from_macro
            or stop <= start
            or any(start < node.first.offset < stop for node in others)
            or any(
                node.first.from_macro or _follows_pragma(self.source, node.first.offset)
                for node in (loop, *loop.ancestors())
                if node.kind in LOOPS
            )
        )

    def _sizes(self, types: set[str]) -> list[Node] | None:
        """The parameters in the bounds of variable-length arrays, if they never change."""
        bounds = (kind.partition("[")[2] for kind in types)
        sizes = []
        for name in {word for bound in bounds for word in _words(bound)}:
            match [each for each in self.variables.values() if each.detail == name]:
                case [size] if size.kind == "ParmVarDecl" and not (
                    size.id in self.written or size.id in self.reachable
                ):
                    sizes.append(size)
                case _:
                    return None
        return None if any("[" in size.type or "*" in size.type for size in sizes) else sizes


def _words(kind: str) -> set[str]:
    return set(re.findall(r"\b[A-Za-z_]\w*", kind))


def _is_closed(loop: Node) -> bool:
    """Whether it works on memory, and control enters only at its top and leaves only at its end."""
    nodes = list(loop.walk())
    switches = {node for node in nodes if node.kind == "SwitchStmt"}
    return (
        any(node.kind in _MEMORY or node.detail in _MEMORY for node in nodes)
        and not any(node.kind in _NO_STAND_IN for node in nodes)
        and not any(node.kind == "StmtExpr" for node in loop.ancestors())
        and all(switches.intersection(node.ancestors()) for node in nodes if node.kind in CASES)
    )


def _follows_pragma(source: bytes, offset: int) -> bool:
    """Also if it only might: after a continued line, a conditional, or what looks like a macro."""
    lines = _code_before(source, offset)
    last, earlier = next(lines, b""), next(lines, b"")
    return (
        b"pragma" in last.lower()
        or last.replace(b" ", b"").startswith(b"#e")
        or earlier.endswith(b"\\")
        or (last[:1].isupper() and b";" not in last and b"{" not in last)
    )


def _code_before(source: bytes, offset: int) -> Iterator[bytes]:
    """The lines that are not blank, comments or line markers, backwards."""
    while offset > 0:
        start = source.rfind(b"\n", 0, offset)
        line, offset = source[start + 1 : offset].strip(), start
        if line and not line.startswith((b"//", b"/*", b"* ", b"*/")) and not _MARKER.match(line):
            yield line
