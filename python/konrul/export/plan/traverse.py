"""Walking and rebuilding the statements of a program."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from konrul.einsum.expr import Array, Expr, Load, Poly, Range, Storage, walk
from konrul.einsum.program import (
    Disjoint,
    Holds,
    If,
    Loop,
    Program,
    Return,
    Statement,
    Write,
    expressions,
    statements,
)
from konrul.errors import Refusal

Body = tuple[Statement, ...]
OWN = (Storage.TEMPORARY, Storage.TABLE)  # the program's own arrays


def nodes(body: Sequence[Statement]) -> Iterator[Expr]:
    return walk(*(expr for statement in statements(body) for expr in expressions(statement)))


def mentioned(program: Program) -> list[Expr]:
    holds = (p.condition for p in program.preconditions if isinstance(p, Holds))
    aliases = (p.same_if for p in program.preconditions if isinstance(p, Disjoint))
    sizes = (size for temporary in program.temporaries for size in temporary.shape)
    return list(dict.fromkeys([*nodes(program.body), *walk(*holds, *aliases, *sizes)]))


def arrays(body: Sequence[Statement]) -> list[Array]:
    return list(dict.fromkeys(node.array for node in nodes(body) if isinstance(node, Load)))


def written(body: Sequence[Statement]) -> list[Array]:
    return list(dict.fromkeys(s.target.array for s in statements(body) if isinstance(s, Write)))


def reads(write: Write) -> tuple[Expr, ...]:
    """The expressions that a write evaluates."""
    return (*write.target.subscripts, *expressions(write)[1:])


def reads_memory(exprs: Iterable[Expr]) -> bool:
    return any(isinstance(node, Array) for expr in exprs for node in expr.free)


def map_leaves(
    body: Sequence[Statement], change: Callable[[Write | Return], Iterable[Statement]]
) -> Body:
    result: list[Statement] = []
    for statement in body:
        match statement:
            case If(condition, then, otherwise):
                result.append(If(condition, *(map_leaves(s, change) for s in (then, otherwise))))
            case Loop(r, inner):
                result.append(Loop(r, map_leaves(inner, change)))
            case _:
                result += change(statement)
    return tuple(result)


def map_expressions(body: Sequence[Statement], change: Callable[[Expr], Expr]) -> Body:
    def bounds(r: Range) -> Range:
        return Range(r.index, Poly.of(change(r.start)), Poly.of(change(r.stop)))

    def visit(statement: Statement) -> Statement:
        match statement:
            case If(condition, then, otherwise):
                return If(change(condition), tuple(map(visit, then)), tuple(map(visit, otherwise)))
            case Loop(r, inner):
                return Loop(bounds(r), tuple(map(visit, inner)))
            case Return(value):
                return Return(change(value))
        target = change(statement.target)
        assert isinstance(target, Load)
        value, guard = change(statement.value), change(statement.guard)
        ranges = tuple(map(bounds, statement.ranges))
        return replace(statement, target=target, value=value, ranges=ranges, guard=guard)

    return tuple(map(visit, body))


def require_plain_memory(program: Program) -> None:
    """For what passes only numbers and pointers to them."""
    loads = (node for node in mentioned(program) if isinstance(node, Load))
    if program.signature.record or any(load.array.storage is Storage.FIELD for load in loads):
        raise Refusal("it returns a struct, writes to one, or uses several of mixed types")
