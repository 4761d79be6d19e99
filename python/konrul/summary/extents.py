"""Finding the plain form of an extent that was added up from parts."""

from __future__ import annotations

from konrul.einsum import build
from konrul.einsum.expr import Apply, Expr, Poly, walk
from konrul.einsum.rewrite import transform
from konrul.einsum.types import Type
from konrul.summary import smt
from konrul.summary.facts import Facts
from konrul.summary.simplify import simplify_poly


def tidy_extent(total: Poly, facts: Facts) -> Poly:
    """An extent with `total` points. For `4 * max(n // 4, 0) + max(n % 4, 0)` and the like, `n`."""
    total = simplify_poly(total, facts)
    plain = [
        node - node.constant
        for node in walk(total)
        if isinstance(node, Poly) and node.children and not any(map(_is_compound, node.children))
    ]
    guesses = []
    for part in dict.fromkeys(p * sign for p in plain for sign in (1, -1)):
        if (gap := _sample(total - part, 1009)) is not None and abs(gap) < 1009:
            guesses.append(part + gap)
            if (least := _sample(total, 0)) is not None and least > 0:
                guesses.append(build.maximum(part + gap, Poly.of(least)))
    for guess in guesses:
        if facts.proves(build.is_zero(build.maximum(guess) - total)):
            return guess
    return total


def _is_compound(atom: Expr) -> bool:
    return isinstance(atom, Apply) and atom.type is Type.INT


def _sample(poly: Poly, size: int) -> int | None:
    """Its value when every size is about this large, and every index is zero."""
    numbers: dict[Expr, Expr] = {
        unknown: Poly.of(0 if unknown.indices else size)
        for unknown in smt.unknowns(poly)
        if unknown.type is not Type.BOOL
    }
    sampled = transform(poly, lambda e: e.replace(numbers) if isinstance(e, Poly) else e)
    return Poly.of(sampled).value
