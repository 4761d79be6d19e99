"""Saying which dependence keeps a loop from being lifted."""

from __future__ import annotations

from collections.abc import Sequence

from konrul.einsum.expr import Expr, Index, Load, Poly, Range
from konrul.einsum.rewrite import substitute
from konrul.einsum.text import show_expression
from konrul.errors import Refusal
from konrul.frontend.listing import Listing, Loop
from konrul.summary.closure import Dependence
from konrul.summary.facts import Carried
from konrul.summary.machine import Access


def explain(
    dependence: Dependence,
    loop: Loop,
    listing: Listing,
    accesses: Sequence[Access],
    ranges: Sequence[Range],
) -> Refusal:
    cause, write = dependence.cause, dependence.write
    if isinstance(cause, Carried) or write is None:
        name = cause.name.partition("%")[0] if isinstance(cause, Carried) else cause.array.name
        updates = [
            instruction.position
            for number in sorted(loop.blocks)
            for instruction in listing.blocks[number]
            if instruction.op != "phi"
            and instruction.variable
            and instruction.variable.name == name
        ]
        reason = f"{name} depends on its value in the previous iteration, and is no sum or extreme"
        return Refusal(reason, next(filter(None, updates), loop.position))

    names: dict[Expr, Expr] = {
        r.index: Poly.of(Index(letter)) for r, letter in zip(ranges, "ijklmnpqrs", strict=False)
    }

    def shown(element: Load) -> str:
        if any(not isinstance(v, Index) and "%" in getattr(v, "name", "") for v in element.free):
            return f"an element of {element.array.name}"
        return show_expression(substitute(element, names))

    writes = cause is write.target and not any(
        a.element is cause and not a.writes for a in accesses
    )
    position = next(
        (a.position for a in accesses if a.element is cause and a.writes == writes), None
    )
    if writes:
        reason = f"more than one iteration may write {shown(cause)}, so their order matters"
    else:
        reason = f"{shown(write.target)} reads {shown(cause)}, "
        reason += "which an earlier iteration may have written"
    return Refusal(reason, position or loop.position)
