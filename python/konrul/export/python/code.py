"""Python source as a graph. Equal pieces are one object, so what is shared is computed once."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

from konrul.einsum.expr import Node


class Rank(IntEnum):
    """Python's precedences, loosest first."""

    ANY = 0
    OR = 1
    AND = 2
    NOT = 3
    COMPARE = 4
    BIT_OR = 5
    XOR = 6
    BIT_AND = 7
    SHIFT = 8
    SUM = 9
    PRODUCT = 10
    UNARY = 11
    ATOM = 12


_RANKS = {
    "or": Rank.OR,
    "and": Rank.AND,
    "|": Rank.BIT_OR,
    "^": Rank.XOR,
    "&": Rank.BIT_AND,
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!=", "is not"], Rank.COMPARE),
    **dict.fromkeys(["<<", ">>"], Rank.SHIFT),
    **dict.fromkeys(["+", "-"], Rank.SUM),
    **dict.fromkeys(["*", "/", "//", "%", "@"], Rank.PRODUCT),
}
CHOICE = "{1} if {0} else {2}"


@dataclass(frozen=True, eq=False)
class Code(Node):
    template: str
    args: tuple[Code, ...]
    needs: tuple[int, ...]  # the rank below which each argument takes parentheses
    rank: Rank
    cheap: bool  # better repeated than named
    fragment: bool  # part of a call or a subscript, and no value that could have a name
    into: str  # a function of the same arguments that takes `out=`
    version: int  # tells apart reads of the same memory before and after a write

    @cached_property
    def leaves(self) -> frozenset[Code]:
        if not self.args:
            return frozenset({self})
        return frozenset().union(*(arg.leaves for arg in self.args))

    @property
    def eager(self) -> tuple[Code, ...]:
        """The arguments that are always evaluated."""
        return self.args[:1] if self.template == CHOICE else self.args

    def but(self, **changes: Any) -> Code:
        return Code(*(changes.get(name, getattr(self, name)) for name in self.__match_args__))


def form(
    template: str,
    *args: Code,
    needs: Sequence[int] = (),
    rank: Rank = Rank.ATOM,
    cheap: bool = False,
    into: str = "",
) -> Code:
    needs = (*needs, *[Rank.ANY] * (len(args) - len(needs)))
    return Code(template, args, needs, rank, cheap, False, into, 0)


def fragment(template: str, *args: Code) -> Code:
    return form(template, *args, cheap=True).but(fragment=True)


def text(source: str | int) -> Code:
    rank = Rank.UNARY if str(source).startswith("-") else Rank.ATOM
    return form(str(source), rank=rank, cheap=True)


def quoted(name: str) -> Code:
    return text(json.dumps(name).replace("{", "{{").replace("}", "}}"))


def call(function: str, *args: Code, **keywords: Code | None) -> Code:
    given = {key: value for key, value in keywords.items() if value is not None}
    holes = ["{}"] * len(args) + [f"{key}={{}}" for key in given]
    return form(f"{function}({', '.join(holes)})", *args, *given.values())


def suffix(base: Code, template: str, *args: Code, cheap: bool = False) -> Code:
    """An attribute, a method call or a subscript."""
    return form("{}" + template, base, *args, needs=[Rank.ATOM], cheap=cheap)


def infix(symbol: str, left: Code, right: Code, *, cheap: bool = False, into: str = "") -> Code:
    rank = _RANKS[symbol]
    needs = [rank + (rank is Rank.COMPARE), rank + (rank > Rank.AND)]
    return form(f"{{}} {symbol} {{}}", left, right, needs=needs, rank=rank, cheap=cheap, into=into)


def prefix(symbol: str, operand: Code, *, cheap: bool = False, into: str = "") -> Code:
    rank = Rank.NOT if symbol == "not " else Rank.UNARY
    return form(symbol + "{}", operand, needs=[rank], rank=rank, cheap=cheap, into=into)


def choice(condition: Code, then: Code, otherwise: Code) -> Code:
    return form(CHOICE, condition, then, otherwise, needs=[Rank.OR, Rank.OR], rank=Rank.ANY)


def group(items: Iterable[Code], brackets: str = "()") -> Code:
    items = tuple(items)
    holes = ", ".join(["{}"] * len(items)) + "," * (len(items) == 1 and brackets == "()")
    return fragment(brackets[0] + holes + brackets[1], *items)


def numbers(values: Iterable[int]) -> Code:
    return group(map(text, values))


def every(conditions: Iterable[Code]) -> Code | None:
    result = None
    for condition in dict.fromkeys(conditions):
        result = condition if result is None else infix("and", result, condition, cheap=True)
    return result


@dataclass(frozen=True)
class Let:
    """Evaluate now, and give the value a name."""

    value: Code


@dataclass(frozen=True)
class Suite:
    """A compound statement. Where `varying` is given, what does not use it moves out in front."""

    header: Code
    body: Sequence[Line]
    varying: Code | None = None


Line = Code | Let | Suite | list["Line"]
