"""How C spells the paths, such as `layer.weights`, by which a program names its inputs."""

from __future__ import annotations

from collections.abc import Collection

from konrul.errors import Refusal
from konrul.frontend.ctype import CType, Kind
from konrul.frontend.listing import Listing


def steps(listing: Listing, path: str, exposed: Collection[str]) -> list[tuple[str, CType, bool]]:
    """Each prefix of a path: its C spelling, its type, and whether a pointer could reach it.

    A pointer can reach a global, and the `exposed` parameters.
    """
    root, *fields = path.split(".")
    variables = {g.variable.name: (g.variable.type, True) for g in listing.globals if g.variable}
    variables |= {p.name: (p.type, p.name in exposed) for p in listing.parameters}
    if root not in variables:
        raise Refusal(f"the global {root} cannot be named at the start of the function")
    found = [(root, *variables[root])]
    for name in fields:
        spelling, ctype, reachable = found[-1]
        indirect = ctype.kind in (Kind.POINTER, Kind.ARRAY)
        member = _member(ctype.of if indirect else ctype, name)
        if member is None:
            raise Refusal(f"{path} cannot be named at the start of the function")
        reachable |= ctype.kind is Kind.POINTER
        found.append((f"{spelling}{'->' if indirect else '.'}{name}", member, reachable))
    return found


def _member(struct: CType, name: str) -> CType | None:
    for field in struct.fields:
        if (
            found := field.type
            if field.name == name
            else not field.name and _member(field.type, name)
        ):
            return found
    return None
