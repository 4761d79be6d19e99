"""Lines of text from a graph of code. A value gets a name if it is shared, or too long."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from konrul.export.names import Names
from konrul.export.python.code import CHOICE, Code, Let, Line, Rank, Suite
from konrul.export.wording import INDENT, WIDTH


def render(lines: Sequence[Line], names: Names) -> list[str]:
    """The body of a function."""
    uses: Counter[Code] = Counter()
    stack = list(_roots(lines))
    while stack:
        uses[node := stack.pop()] += 1
        if uses[node] == 1 or node.cheap:
            stack += node.args
    printer = _Printer(names, uses, {}, 1)
    printer.block(lines)
    if any("device=device" in line for line in printer.out):
        return printer.out
    return [line for line in printer.out if not line.startswith(f"{INDENT}device = ")]


def _roots(lines: Sequence[Line]) -> Iterator[Code]:
    for line in lines:
        match line:
            case Suite(header, body):
                yield header
                yield from _roots(body)
            case Let(value):
                yield value
            case list():
                yield from _roots(line)
            case _:
                yield line


class _Printer:
    def __init__(
        self, names: Names, uses: Counter[Code], named: dict[Code, str], depth: int
    ) -> None:
        self.names, self.uses, self.named, self.depth = names, uses, named, depth
        self.out: list[str] = []

    def inner(self) -> _Printer:
        return _Printer(self.names, self.uses, dict(self.named), self.depth + 1)

    def write(self, source: str) -> None:
        self.out.append(INDENT * self.depth + source)

    def block(self, lines: Sequence[Line]) -> None:
        for line in lines:
            match line:
                case Let(value):
                    self.name(value)
                case Suite(header, body, varying):
                    if varying:
                        self.hoist(list(_roots(body)), varying)
                    self.write(self.fill(header) + ":")
                    inner = self.inner()
                    inner.block(body)
                    self.out += inner.out or [INDENT * inner.depth + "pass"]
                case list():
                    self.block(line)
                case _:
                    self.write(self.fill(line))

    def hoist(self, roots: Sequence[Code], varying: Code) -> None:
        seen, stack = set(), [arg for root in reversed(roots) for arg in reversed(root.eager)]
        while stack:
            if (node := stack.pop()) in seen or node in self.named:
                continue
            seen.add(node)
            if node.cheap or varying in node.leaves:
                stack += reversed(node.eager)
            else:
                self.name(node)

    def name(self, node: Code, source: str | None = None) -> str:
        if node not in self.named:
            source = source or self.source(node)
        if node not in self.named:
            self.named[node] = self.names.fresh(self.names.hint(node))
            self.write(f"{self.named[node]} = {source}")
        return self.named[node]

    def operand(self, node: Code, need: int) -> str:
        if node.template == "{}" and node not in self.named:
            return self.operand(node.args[0], need)
        source = self.named.get(node) or self.source(node)
        shared = self.uses[node] > 1 and not node.fragment
        if node in self.named or (shared and (len(source) > 40 or not node.cheap)):
            return self.name(node, source)
        return f"({source})" if node.rank < need else source

    def source(self, node: Code) -> str:
        if node.template != CHOICE:
            return self.fill(node)
        condition = self.operand(node.args[0], Rank.OR)
        sides = [self.inner(), self.inner()]
        then, otherwise = (
            side.operand(arg, Rank.OR) for side, arg in zip(sides, node.args[1:], strict=True)
        )
        source = CHOICE.format(condition, then, otherwise)
        if len(source) <= self.room and not any(side.out for side in sides):
            return source
        name = self.named[node] = self.names.fresh(self.names.hint(node))
        headers = (f"if {condition}:", "else:")
        for header, side, value in zip(headers, sides, (then, otherwise), strict=True):
            self.write(header)
            side.write(f"{name} = {value}")
            self.out += side.out
        return name

    @property
    def room(self) -> int:
        return WIDTH - len(INDENT) * self.depth - len("value = ")

    def fill(self, node: Code) -> str:
        parts = [self.operand(arg, need) for arg, need in zip(node.args, node.needs, strict=True)]
        while len(source := node.template.format(*parts)) > self.room:
            sizes = [
                len(part) * (not arg.cheap) for arg, part in zip(node.args, parts, strict=True)
            ]
            if (
                max(sizes, default=0) < 24
                or (arg := node.args[sizes.index(max(sizes))]) in self.named
            ):
                break
            at = sizes.index(max(sizes))
            parts[at] = self.name(arg, parts[at][1:-1] if arg.rank < node.needs[at] else parts[at])
        return source
