"""The scalars and arrays through which a program meets its caller."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from konrul.einsum.expr import Array, Expr, Load, NotNull, Reduce, Scalar, Storage
from konrul.einsum.program import Loop, Program, Write, expressions, statements
from konrul.einsum.types import Type
from konrul.export.plan.traverse import OWN, nodes


class Role(StrEnum):
    EXTENT = "extent"  # it bounds a loop
    STRIDE = "stride"  # it enters only subscripts
    DATA = "data"


@dataclass(frozen=True)
class Kind:
    """Only ports of one kind can stand for each other in a proof."""

    role: Role
    type: Type  # INT for an extent or a stride, whichever integer type C gives it
    storage: Storage | None  # None for a scalar
    global_name: str | None


@dataclass(frozen=True)
class Port:
    name: str
    type: Type
    kind: Kind
    depth: int  # of its shallowest use in an expression
    rank: int  # how many indices that use has


def ports_of(program: Program) -> tuple[Port, ...]:
    every = list(nodes(program.body))
    ranges = [r for node in every if isinstance(node, Reduce) for r in node.ranges]
    for statement in statements(program.body):
        ranges += statement.ranges if isinstance(statement, Write) else ()
        ranges += [statement.range] if isinstance(statement, Loop) else ()
    subscripts = (s for node in every if isinstance(node, Load) for s in node.subscripts)
    roles = {node: Role.STRIDE for subscript in subscripts for node in subscript.free}
    roles |= {node: Role.EXTENT for r in ranges for node in r.free}

    ports: dict[str, Port] = {}
    # A name may be an array and also be tested for null, and then the array speaks for it.
    for use, depth in sorted(_uses(program), key=lambda use: not isinstance(use[0], Load)):
        node = use.array if isinstance(use, Load) else use
        role = Role.DATA if node.type.is_float else roles.get(node, Role.DATA)
        storage = node.storage if isinstance(node, Array) else None
        is_size = role is not Role.DATA and storage is None and node.type.is_integer
        is_global = node.name.partition(".")[0] not in program.signature.parameters
        kind = Kind(
            role, Type.INT if is_size else node.type, storage, is_global * node.name or None
        )
        if storage not in OWN:
            ports.setdefault(node.name, Port(node.name, node.type, kind, depth, len(use.indices)))
    return tuple(ports.values())


def _uses(program: Program) -> Iterator[tuple[Load | Scalar | NotNull, int]]:
    """Breadth first."""
    level = [expr for statement in statements(program.body) for expr in expressions(statement)]
    seen: set[Expr] = set()
    depth = 0
    while level:
        yield from ((node, depth) for node in level if isinstance(node, Load | Scalar | NotNull))
        seen.update(level)
        level = list(dict.fromkeys(c for node in level for c in node.children if c not in seen))
        depth += 1
