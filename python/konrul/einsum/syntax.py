"""Einsum as it is written: names and structure, with no strides, extents or types.

This is what the guesser predicts and what edits change. `bind` gives it a meaning.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from konrul.einsum.expr import Op

REDUCTIONS = {
    "sum": Op.ADD,
    "product": Op.MUL,
    "maximum": Op.MAX,
    "minimum": Op.MIN,
    "bit_and": Op.AND,
    "bit_or": Op.OR,
    "bit_xor": Op.XOR,
}


@dataclass(frozen=True)
class Name:
    """A scalar or an index."""

    name: str


@dataclass(frozen=True)
class Number:
    text: str


@dataclass(frozen=True)
class Tensor:
    name: str
    subscripts: tuple[Term, ...]


@dataclass(frozen=True)
class Operation:
    """An operator of C, with one, two or (for `?`) three operands."""

    symbol: str
    operands: tuple[Term, ...]


@dataclass(frozen=True)
class Function:
    """A libm function, a conversion such as `f32`, `min`, `max` or `mod`."""

    name: str
    operands: tuple[Term, ...]


@dataclass(frozen=True)
class Binder:
    """An index. Without bounds, it runs over the first axis that it subscripts."""

    name: str
    bounds: tuple[Term, Term] | None = None


@dataclass(frozen=True)
class Reduction:
    name: str  # one of REDUCTIONS
    binders: tuple[Binder, ...]
    body: Term


Term = Name | Number | Tensor | Operation | Function | Reduction

RETURN = Name("return")


@dataclass(frozen=True)
class Equation:
    target: Name | Tensor
    value: Term
    symbol: str = "="  # or +=, -=, *=, /=
    binders: tuple[Binder, ...] = ()
    guard: Term | None = None


@dataclass(frozen=True)
class Branch:
    condition: Term
    then: tuple[Line, ...]
    otherwise: tuple[Line, ...] = ()


@dataclass(frozen=True)
class For:
    binder: Binder
    body: tuple[Line, ...]


Line = Equation | Branch | For


def children(term: Term) -> tuple[Term, ...]:
    match term:
        case Tensor(_, parts) | Operation(_, parts) | Function(_, parts):
            return parts
        case Reduction(_, _, body):
            return (body,)
    return ()


def with_children(term: Term, new: Sequence[Term]) -> Term:
    match term:
        case Tensor():
            return replace(term, subscripts=tuple(new))
        case Operation() | Function():
            return replace(term, operands=tuple(new))
        case Reduction():
            return replace(term, body=new[0])
    return term


def subterms(term: Term) -> Iterator[Term]:
    """Parents before their children, and left before right."""
    yield term
    for child in children(term):
        yield from subterms(child)


def free_names(term: Term) -> list[str]:
    """The scalars and the unbound indices, in order of appearance."""
    if isinstance(term, Name):
        return [term.name]
    parts, bound = children(term), set()
    if isinstance(term, Reduction):
        parts += tuple(end for binder in term.binders for end in binder.bounds or ())
        bound = {binder.name for binder in term.binders}
    names = (name for part in parts for name in free_names(part) if name not in bound)
    return list(dict.fromkeys(names))
