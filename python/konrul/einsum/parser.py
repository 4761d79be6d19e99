"""Reading einsum text: ours, and the paper's `a:i,j = b:i,k * c:k,j`."""

from __future__ import annotations

import textwrap
from functools import cache
from typing import Any

from lark import Lark, LarkError, Token, Transformer, UnexpectedInput, v_args
from lark.indenter import Indenter

from konrul.einsum.syntax import (
    REDUCTIONS,
    RETURN,
    Binder,
    Branch,
    Equation,
    For,
    Function,
    Line,
    Name,
    Number,
    Operation,
    Reduction,
    Tensor,
    Term,
    children,
)
from konrul.errors import InputError

MAX_CHARACTERS = 200_000
MAX_DEPTH = 200

_GRAMMAR = r"""
start: _NL* lines
lines: line+
?line: equation _NL | branch | "for" binder ":" block -> loop
branch: "if" term ":" block ["else" ":" block]
?block: _NL _INDENT lines _DEDENT
equation: target ASSIGN term ["for" binders] ["if" term]
        | "return" "="? term -> result
target: NAME ["[" terms "]"]
binders: binder ("," binder)*
binder: NAME | shift "<=" NAME "<" shift -> bounded
terms: term ("," term)*

?term: either | either "?" term ":" term -> choice
!?either: both | either "||" both -> binary
!?both: bit_or | both "&&" bit_or -> binary
!?bit_or: bit_xor | bit_or "|" bit_xor -> binary
!?bit_xor: bit_and | bit_xor "^" bit_and -> binary
!?bit_and: relation | bit_and "&" relation -> binary
!?relation: shift | shift ("<" | "<=" | ">" | ">=" | "==" | "!=") shift -> binary
          | shift "<=" shift "<" shift -> between
!?shift: sum | shift ("<<" | ">>") sum -> binary
!?sum: product | sum ("+" | "-") product -> binary
!?product: unary | product ("*" | "/" | "//" | "%") unary -> binary
!?unary: atom | ("-" | "!") unary -> prefix
?atom: NUMBER -> number | NAME -> name | NAME "[" terms "]" -> tensor
     | NAME "(" terms ")" -> call | "(" term ")"

ASSIGN: /[-+*\/]?=(?!=)/
NAME: /[^\W\d][\w$]*(\.[^\W\d][\w$]*)*/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
_NL: /((#[^\n]*)?\r?\n[\t ]*)+/
%declare _INDENT _DEDENT
%ignore /[\t ]+/
"""

_PAPER_GRAMMAR = r"""
start: operand "=" sum -> paper
!?sum: product | sum ("+" | "-") product -> binary
!?product: unary | product ("*" | "/") unary -> binary
!?unary: atom | "-" unary -> prefix
?atom: NUMBER -> number | operand | "(" sum ")"
?operand: name | NAME ":" indices -> tensor
indices: name ("," name)* -> terms
name: NAME
NAME: /(?!(return|for|if|else)\b)[^\W\d][\w$]*(\.[^\W\d][\w$]*)*/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
%ignore /\s+/
"""


class _Blocks(Indenter):
    NL_type = "_NL"
    OPEN_PAREN_types = ["LPAR", "LSQB"]  # noqa: RUF012
    CLOSE_PAREN_types = ["RPAR", "RSQB"]  # noqa: RUF012
    INDENT_type = "_INDENT"
    DEDENT_type = "_DEDENT"
    tab_len = 8


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def start(self, lines: tuple[Line, ...]) -> tuple[Line, ...]:
        return lines

    def lines(self, *items: Any) -> tuple[Any, ...]:
        return items

    terms = binders = lines

    def paper(self, target: Name | Tensor, value: Term) -> tuple[Line, ...]:
        return (Equation(target, value),)

    def loop(self, binder: Binder, body: tuple[Line, ...]) -> For:
        return For(binder, body)

    def branch(self, condition: Term, then: tuple[Line, ...], otherwise: Any) -> Branch:
        return Branch(condition, then, otherwise or ())

    def equation(self, target: Any, symbol: Token, value: Term, over: Any, guard: Any) -> Equation:
        return Equation(target, value, str(symbol), over or (), guard)

    def result(self, value: Term) -> Equation:
        return Equation(RETURN, value, "=")

    def target(self, name: Token, subscripts: tuple[Term, ...] | None) -> Term:
        return Tensor(str(name), subscripts) if subscripts else Name(str(name))

    tensor = target

    def binder(self, name: Token) -> Binder:
        return Binder(str(name))

    def bounded(self, start: Term, name: Token, stop: Term) -> Binder:
        return Binder(str(name), (start, stop))

    def choice(self, *operands: Term) -> Term:
        return Operation("?", operands)

    def binary(self, left: Term, symbol: Token, right: Term) -> Term:
        return Operation(str(symbol), (left, right))

    def between(self, low: Term, _: Token, middle: Term, __: Token, high: Term) -> Term:
        return Operation("&&", (Operation("<=", (low, middle)), Operation("<", (middle, high))))

    def prefix(self, symbol: Token, operand: Term) -> Term:
        return Operation(str(symbol), (operand,))

    def number(self, text: Token) -> Term:
        return Number(str(text))

    def name(self, name: Token) -> Term:
        return Name(str(name))

    def call(self, name: Token, operands: tuple[Term, ...]) -> Term:
        if name not in REDUCTIONS:
            return Function(str(name), operands)
        if len(operands) < 2:
            raise InputError(f"einsum: {name} takes indices and then a term, as in {name}(k, x[k])")
        return Reduction(str(name), tuple(map(_binder, operands[:-1])), operands[-1])


def _binder(term: Term) -> Binder:
    match term:
        case Name(name):
            return Binder(name)
        case Operation("&&", (Operation("<=", (start, Name(name))), Operation("<", (same, stop)))):
            if same == Name(name):
                return Binder(name, (start, stop))
    raise InputError("einsum: a reduction's index is written as k, or as 0 <= k < n")


@cache
def _parser(paper: bool) -> Lark:
    if paper:
        return Lark(_PAPER_GRAMMAR, parser="lalr", transformer=_Builder())
    return Lark(_GRAMMAR, parser="lalr", transformer=_Builder(), postlex=_Blocks())


def parse(text: str) -> tuple[Line, ...]:
    """
    >>> parse("a:i = b:i,k * c:k") == parse("a[i] = b[i,k] * c[k]")
    True
    """
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"einsum: longer than the limit of {MAX_CHARACTERS} characters")
    paper = ":" in text and not any(mark in text.strip() for mark in "[?\n")
    try:
        lines: Any = _parser(paper).parse(textwrap.dedent(text).strip() + "\n")
    except UnexpectedInput as error:
        token = getattr(error, "token", None) or getattr(error, "char", "")
        found = f"'{token}'" if token.strip() and "\n" not in token else "end of line"
        place = f"einsum:{error.line}:{error.column}" if error.line and error.line > 0 else "einsum"
        raise InputError(f"{place}: unexpected {found}") from None
    except (LarkError, AssertionError):
        raise InputError("einsum: the indentation or the brackets do not match up") from None
    _check_depth(lines)
    return tuple(lines)


def _check_depth(lines: tuple[Line, ...]) -> None:
    level: list[Any] = list(lines)
    for _ in range(MAX_DEPTH):
        level = [part for item in level for part in _parts(item)]
    if level:
        raise InputError(f"einsum: nested deeper than the limit of {MAX_DEPTH}")


def _parts(item: Any) -> tuple[Any, ...]:
    match item:
        case Equation(target, value, _, binders, guard):
            return (target, value, guard, *binders)
        case Branch(condition, then, otherwise):
            return (condition, *then, *otherwise)
        case For(binder, body):
            return (binder, *body)
        case Binder(_, bounds):
            return bounds or ()
        case Reduction(_, binders, body):
            return (*binders, body)
    return children(item)
