"""Writing einsum text, which `parser.parse` reads back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import assert_never

from konrul.einsum.syntax import (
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
)

_LEVELS = ["?", "||", "&&", "|", "^", "&", "< <= > >= == !=", "<< >>", "+ -", "* / // %"]
_PRECEDENCE = {symbol: level for level, row in enumerate(_LEVELS) for symbol in row.split()}
_RELATION, _UNARY = _PRECEDENCE["<"], len(_LEVELS)


def print_lines(lines: Sequence[Line]) -> list[str]:
    return [text for line in lines for text in _line(line)]


def print_term(term: Term, least: int = 0) -> str:
    """In brackets, if its operator binds less tightly than level `least`."""
    match term:
        case Name(text) | Number(text):
            return text
        case Tensor(name, subscripts):
            plain = all(isinstance(subscript, Name | Number) for subscript in subscripts)
            return f"{name}[{(',' if plain else ', ').join(map(print_term, subscripts))}]"
        case Function(name, operands):
            return f"{name}({', '.join(map(print_term, operands))})"
        case Reduction(name, binders, body):
            return f"{name}({', '.join([*map(_binder, binders), print_term(body)])})"
        case Operation(symbol, operands):
            level = _UNARY if len(operands) == 1 else _PRECEDENCE[symbol]
            text = _operation(symbol, operands, level)
            return f"({text})" if level < least else text
    assert_never(term)


def _operation(symbol: str, operands: Sequence[Term], level: int) -> str:
    if len(operands) == 1:
        return symbol + print_term(operands[0], level + 1)
    if len(operands) == 3:
        condition, then = (print_term(operand, level + 1) for operand in operands[:2])
        return f"{condition} ? {then} : {print_term(operands[2])}"
    left, right = level + (level == _RELATION), level + 1
    if symbol in ("<<", ">>", "&", "^", "|"):  # few readers know how tightly these bind
        left = right = _UNARY
    return f"{print_term(operands[0], left)} {symbol} {print_term(operands[1], right)}"


def _binder(binder: Binder) -> str:
    if binder.bounds is None:
        return binder.name
    start, stop = (print_term(bound, _RELATION + 1) for bound in binder.bounds)
    return f"{start} <= {binder.name} < {stop}"


def _line(line: Line) -> Iterator[str]:
    match line:
        case Equation(target, value, symbol, binders, guard):
            text = "return" if target == RETURN else f"{print_term(target)} {symbol}"
            text += f" {print_term(value)}"
            text += f"  for {', '.join(map(_binder, binders))}" if binders else ""
            yield text + (f"  if {print_term(guard)}" if guard else "")
        case Branch(condition, then, otherwise):
            yield from _block(f"if {print_term(condition)}", then)
            yield from _block("else", otherwise) if otherwise else ()
        case For(binder, body):
            yield from _block(f"for {_binder(binder)}", body)


def _block(head: str, body: Sequence[Line]) -> list[str]:
    return [f"{head}:", *(f"    {text}" for text in print_lines(body))]
