"""The ways in which people write a loop, and reach an element from inside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from random import Random

# The text before the body, the text after it, and whether the index falls.
_STYLES = [
    *[("for ({t} {i} = 0; {i} < {n}; {i}++) {{", "}}", False)] * 6,
    ("for ({t} {i} = 0; {i} != {n}; ++{i}) {{", "}}", False),
    ("{{ {t} {i} = 0; while ({i} < {n}) {{", "{i} += 1; }} }}", False),
    ("if ({n} > 0) {{ {t} {i} = 0; do {{", "}} while (++{i} < {n}); }}", False),
    ("for ({t} left = {n}; left > 0; left--) {{ {t} {i} = {n} - left;", "}}", False),
    ("for ({t} {i} = {n} - 1; {i} >= 0; {i}--) {{", "}}", True),
    ("{{ {t} {i} = {n}; while ({i}-- > 0) {{", "}} }}", True),
]


@dataclass
class Loop:
    """A loop that is being written. What is inside it may add to `before` and `tail`."""

    index: str
    extent: str
    opening: str
    closing: str
    falls: bool
    before: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    tail: list[str] = field(default_factory=list)

    @staticmethod
    def draw(chance: Random, index: str, extent: str, counter: str) -> Loop:
        *ends, falls = chance.choice(_STYLES)
        opening, closing = (str(end).format(t=counter, i=index, n=extent) for end in ends)
        return Loop(index, extent, opening, closing, bool(falls))

    def lines(self) -> list[str]:
        inside = (f"  {line}" for line in (*self.body, *self.tail))
        return [*self.before, self.opening, *inside, self.closing]


class Layout(Enum):
    FLAT = auto()
    PADDED = auto()  # a leading dimension, or a vector's increment
    NESTED = auto()  # T a[m][n]
    ROWS = auto()  # T **a


@dataclass(frozen=True)
class Array:
    name: str
    element: str
    extents: tuple[str, ...]
    layout: Layout

    @property
    def parameters(self) -> list[str]:
        match self.layout:
            case Layout.NESTED:
                return [f"{self.element} {self.name}[{']['.join(self.extents)}]"]
            case Layout.ROWS:
                return [f"{self.element} **{self.name}"]
        pointer = f"{self.element} *{self.name}"
        return [pointer, f"int ld_{self.name}"] if self.layout is Layout.PADDED else [pointer]

    @property
    def strides(self) -> list[str]:
        if self.layout is Layout.PADDED:
            return [f"ld_{self.name}", "1"][: len(self.extents)]
        return [" * ".join(self.extents[at + 1 :]) or "1" for at in range(len(self.extents))]

    def indexed(self, indices: Sequence[str], horner: bool) -> str:
        if self.layout in (Layout.NESTED, Layout.ROWS):
            return f"{self.name}[{']['.join(indices)}]"
        if horner and self.layout is Layout.FLAT:
            offset = indices[0]
            for index, extent in zip(indices[1:], self.extents[1:], strict=True):
                offset = f"({offset}) * {extent} + {index}"
            return f"{self.name}[{offset}]"
        terms = (
            f"{i} * {s}".removesuffix(" * 1") for i, s in zip(indices, self.strides, strict=True)
        )
        return f"{self.name}[{' + '.join(terms)}]"

    def walked(self, indices: Sequence[str], loops: Sequence[Loop], pointer: str) -> str:
        """Through a pointer that each loop moves, starting from that of the loop around it."""
        moving = [loop for loop in loops if loop.index in indices]
        if self._is_in_order(indices, loops):
            moving[0].before.append(f"{self.element} *{pointer} = {self.name};")
            moving[-1].tail.append(f"{pointer}++;")
            return f"*{pointer}"
        outer = self.name
        for depth, loop in enumerate(moving):
            own = (s for i, s in zip(indices, self.strides, strict=True) if i == loop.index)
            stride, name = " + ".join(own), f"{pointer}_{depth}"
            start = f"{outer} + ({loop.extent} - 1) * ({stride})" if loop.falls else outer
            loop.before.append(f"{self.element} *{name} = {start};")
            loop.tail.append(f"{name} {'-' if loop.falls else '+'}= {stride};")
            outer = name
        return f"*{outer}"

    def _is_in_order(self, indices: Sequence[str], loops: Sequence[Loop]) -> bool:
        inner = loops[-len(indices) :]
        rising = [loop.index for loop in inner if not loop.falls]
        return self.layout is Layout.FLAT and rising == list(indices)
