"""Tensors as strided views of flat arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from konrul.einsum.expr import ONE, ZERO, Apply, Array, Expr, Load, Poly, Storage, divisor_of


@dataclass(frozen=True)
class View:
    """`tensor[a, b]` is the array's element `offset + a * strides[0] + b * strides[1]`.

    A table of rows has axes of its own. It has no strides, and the offset is that of its columns.
    """

    array: Array
    offset: Poly = ZERO
    strides: tuple[Poly, ...] | None = None

    @property
    def rank(self) -> int:
        return 2 if self.strides is None else len(self.strides)

    def from_start(self) -> View:
        """The view with no offset, whose subscripts show it instead."""
        if self.offset is ZERO or self.strides is None or self.strides[-1] is ONE:
            return View(self.array, ZERO, self.strides)
        return View(self.array, ZERO, (*self.strides, ONE) if self.rank > 1 else (ONE,))

    def load(self, subscripts: Sequence[Poly]) -> Load:
        if self.strides is None:
            return Load(self.array, (subscripts[0], subscripts[1] + self.offset))
        steps = (at * stride for at, stride in zip(subscripts, self.strides, strict=True))
        return Load(self.array, (sum(steps, self.offset),))

    def subscripts(self, load: Load) -> tuple[Poly, ...] | None:
        """The inverse of `load`."""
        rest, subscripts = load.subscripts[-1] - self.offset, []
        if self.strides is None:
            return (load.subscripts[0], rest)
        for stride in self.strides:
            wrapped = Poly(
                tuple(
                    t
                    for t in rest.terms
                    if t[1] < 0
                    and stride.atom in t[0]
                    and any(divisor_of(a) is stride for a in t[0])
                    and len(t[0]) == 2
                )
            )
            subscript, rest = (rest - wrapped).divide(stride)
            rest += wrapped  # the `- n * (j // n)` of a remainder stays with its `j`
            backward = rest.constant < 0 and all(factor < 0 for _, factor in rest.terms)
            if backward and subscript.constant > 0:  # from a row's end
                subscript, rest = subscript - 1, rest + stride
            subscripts.append(subscript)
        return tuple(subscripts) if rest is ZERO else None


def natural_view(load: Load) -> View:
    """The view whose axes are the strides that this load uses."""
    array, address = load.array, load.subscripts[-1]
    # The quotient in `i - n * (i // n)` is part of a remainder, and no axis.
    strides = strides_of(
        Poly(
            tuple(
                t for t in address.terms if t[1] > 0 or not any(isinstance(a, Apply) for a in t[0])
            )
        )
    )
    for diagonal in [s for s in strides if s.children and s.constant == 1]:
        if len(strides) == 1 or diagonal - 1 in strides:
            strides = list(dict.fromkeys([*(s - 1 if s is diagonal else s for s in strides), ONE]))
    # An offset that the caller sets is part of the view. A constant belongs in a subscript.
    offset = Poly(tuple(t for t in address.terms if t[0] and not any(a.indices for a in t[0])))
    backward = any(f < 0 and any(atom.indices for atom in m) for m, f in address.terms)
    if not strides or backward or any(offset.divide(s)[1] is ZERO for s in strides if s.children):
        offset = ZERO
    if array.storage is Storage.ROWS:
        return View(array, offset)
    view = View(array, offset, tuple(strides))
    if not strides or view.subscripts(load) is None:
        view = View(array, offset, (*strides, ONE))
    return (
        View(array, offset, (ONE,))
        if view.rank == 1 and not (view.strides or [ONE])[0].children
        else view
    )


def strides_of(address: Poly) -> list[Poly]:
    """The distinct steps by which indices move an address, the largest first."""
    steps: dict[tuple[Expr, ...], list[tuple[tuple[Expr, ...], int]]] = {}
    for monomial, factor in address.terms:
        if moving := tuple(atom for atom in monomial if atom.indices):
            fixed = tuple(atom for atom in monomial if not atom.indices)
            steps.setdefault(moving, []).append((fixed, factor))
    # Of two that are alike in size, that of the outer index is likely to be the larger.
    outermost = sorted(
        steps,
        key=lambda moving: min((len(i.name), i.name) for atom in moving for i in atom.indices),
    )
    strides = (Poly.sum(steps[moving]) for moving in outermost)
    positive = dict.fromkeys(s if s.terms[0][1] > 0 else -s for s in strides)
    return sorted(positive, key=magnitude, reverse=True)


def magnitude(stride: Poly) -> tuple[int, int]:
    """How large it is likely to be: the number of sizes that it multiplies, then its constant."""
    return max(((len(monomial), abs(factor)) for monomial, factor in stride.terms), default=(0, 0))
