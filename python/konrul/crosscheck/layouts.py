"""A function's parameters and globals, as `calling` takes them."""

from __future__ import annotations

from collections.abc import Collection

from konrul.crosscheck.calling import IN_REGISTERS, Interface, Layout, ctype_of
from konrul.einsum.program import Program
from konrul.errors import Refusal
from konrul.export.names import Names
from konrul.export.python.dialects import NumPy
from konrul.export.python.signature import RESERVED, Parameters
from konrul.frontend.ctype import CType, Kind
from konrul.frontend.listing import Global, Listing


def variables(listing: Listing) -> list[Global]:
    """The globals whose values a call has to set."""
    return [each for each in listing.globals if each.contents is None]


def interface(listing: Listing, paths: Collection[str]) -> Interface:
    """Only what leads to one of the paths is laid out in full."""
    if listing.vectors or listing.returns.kind is Kind.VECTOR:
        raise Refusal("it takes or returns a C++ container")
    parameters = [_layout(p.name, p.type, paths) for p in listing.parameters]
    try:
        for parameter in parameters:
            ctype_of(parameter)
    except ValueError as error:
        raise Refusal(str(error)) from None
    used = [_layout(g.variable.name, g.variable.type, paths) for g in variables(listing)]
    returns = listing.returns.number
    return Interface(returns.dtype if returns else None, parameters, used)


def keywords(program: Program) -> dict[str, str]:
    """The name that the drop-in function gives to each global."""
    parameters = Parameters(program, NumPy(), Names(RESERVED))
    return {name: parameters.spellings[name] for name in parameters.globals}


def _layout(path: str, ctype: CType, paths: Collection[str], offset: int = 0) -> Layout:
    def is_used(start: str) -> bool:
        return any(each == start or each.startswith(f"{start}.") for each in paths)

    if ctype.kind is Kind.POINTER:
        if ctype.of.fields and any(each.startswith(f"{path}.") for each in paths):
            target = _layout(path, ctype.of, paths)
        else:
            target = Layout(path, "block", ctype.of.size)
        return Layout(path, "pointer", ctype.size, None, offset, [target])
    named = [(".".join(filter(None, [path, field.name])), field) for field in ctype.fields]
    parts = [
        _layout(name, field.type, paths, field.offset)
        for name, field in named
        if ctype.size <= IN_REGISTERS or is_used(name)
    ]
    kind = "number" if ctype.kind is Kind.NUMBER else "block"
    return Layout(path, kind, ctype.size, ctype.uniform and ctype.uniform.dtype, offset, parts)
