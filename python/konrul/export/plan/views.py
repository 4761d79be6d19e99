"""Subscripts as strided views, and the sizes that planning assumes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod

from konrul.einsum.expr import ZERO, Expr, Index, Load, Poly, Range

TYPICAL_SIZE = 100  # stands for every size that is known only at run time


@dataclass(frozen=True)
class View:
    """`offset + sum(stride * index)`. The offset holds whatever is not affine: a gather."""

    indices: tuple[Index, ...]
    strides: tuple[Poly, ...]
    offset: Poly

    def stride(self, index: Index) -> Poly:
        return self.strides[self.indices.index(index)] if index in self.indices else ZERO


def view_of(subscript: Poly, indices: Sequence[Index]) -> View:
    strides: dict[Index, Poly] = {}
    for index in indices:
        match subscript.linear(index):
            case (slope, rest) if slope is not ZERO and slope.indices.isdisjoint(indices):
                strides[index], subscript = slope, rest
    return View(tuple(strides), tuple(strides.values()), subscript)


def strided(expr: Expr, indices: Sequence[Index]) -> View | None:
    """The view that an expression is, if it is a load from one block of memory with no gather."""
    if not isinstance(expr, Load) or len(expr.subscripts) != 1:
        return None
    view = view_of(expr.subscripts[0], indices)
    return view if view.offset.indices.isdisjoint(indices) else None


def indices_of(ranges: Iterable[Range]) -> tuple[Index, ...]:
    return tuple(r.index for r in ranges)


def typical(size: Poly) -> int:
    """The magnitude to plan for."""
    return sum(abs(factor) * TYPICAL_SIZE ** len(atoms) for atoms, factor in size.terms)


def volume(ranges: Iterable[Range]) -> int:
    return prod(r.extent.value or TYPICAL_SIZE for r in ranges)


def pitch(load: Load, index: Index) -> int:
    """The typical distance in memory between neighbours along an index."""
    total = 0
    for subscript in load.subscripts:
        parts = subscript.linear(index)
        total = total * TYPICAL_SIZE**2 + (typical(parts[0]) if parts else TYPICAL_SIZE**3)
    return total
