"""One function's program, in the names of another."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from konrul.einsum import build
from konrul.einsum.expr import Array, Expr, Load, NotNull, Poly, Scalar, walk
from konrul.einsum.program import Holds, Program, Table, Temporary
from konrul.einsum.rewrite import rebuild
from konrul.export.plan.traverse import map_expressions
from konrul.similar.ports import Port

Pairing = Sequence[tuple[Port, Port]]


def renamed(program: Program, pairing: Pairing, host: Program) -> Program:
    """It means the same wherever each size fits the types of both its ports."""
    ports = {mine.name: theirs for mine, theirs in pairing}
    own = _own_arrays(program, host)
    sizes: dict[Expr, Expr] = {
        build.cast(size, mine.type): size
        for mine, theirs in pairing
        if mine.type is not theirs.type
        for size in [Scalar(theirs.name, theirs.type)]
    }

    @cache
    def visit(expr: Expr) -> Expr:
        match expr:
            case Scalar(name, kind):
                return build.cast(Scalar(ports[name].name, ports[name].type), kind)
            case NotNull(name):
                return NotNull(ports[name].name)
            case Load(array, subscripts):
                array = own.get(array) or Array(ports[array.name].name, array.type, array.storage)
                return Load(array, tuple(map(visit_poly, subscripts)))
        result = rebuild(expr, list(map(visit, expr.children)))
        return result.replace(sizes) if isinstance(result, Poly) else result

    def visit_poly(poly: Poly) -> Poly:
        return Poly.of(visit(poly))

    def is_paired(expr: Expr) -> bool:
        node = expr.array if isinstance(expr, Load) else expr
        return not isinstance(node, Array | Scalar | NotNull) or node.name in ports

    holds = (each for each in program.preconditions if isinstance(each, Holds))
    return Program(
        host.signature,
        map_expressions(program.body, visit),
        tuple(
            Temporary(own[t.array], tuple(map(visit_poly, t.shape))) for t in program.temporaries
        ),
        tuple(Table(own[table.array], table.values) for table in program.tables),
        tuple(Holds(visit(h.condition)) for h in holds if all(map(is_paired, walk(h.condition)))),
    )


def _own_arrays(program: Program, host: Program) -> dict[Array, Array]:
    """The host's counterpart of each temporary and table, or else a name that the host lacks."""
    arrays = [each.array for each in program.temporaries] + [each.array for each in program.tables]
    own = {array: Array(f"{array.name}'", array.type, array.storage) for array in arrays}
    for mine, theirs in zip(program.temporaries, host.temporaries, strict=False):
        if (mine.array.type, len(mine.shape)) == (theirs.array.type, len(theirs.shape)):
            own[mine.array] = theirs.array
    # A proof knows a table only by its name. As text, -0.0 is not 0.0 and NaN is NaN.
    twins = {(table.array.type, repr(table.values)): table.array for table in host.tables}
    for table in program.tables:
        own[table.array] = twins.get((table.array.type, repr(table.values)), own[table.array])
    return own
