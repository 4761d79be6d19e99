"""What the names in einsum text refer to, for one function."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from konrul.einsum.expr import (
    ONE,
    ZERO,
    Array,
    Expr,
    Index,
    Load,
    Poly,
    Range,
    Reduce,
    Scalar,
    Storage,
    walk,
)
from konrul.einsum.program import (
    Accumulate,
    Assign,
    Loop,
    Program,
    Signature,
    Table,
    Temporary,
    expressions,
    statements,
)
from konrul.einsum.views import View, natural_view

Bounds = tuple[Poly, Poly]


@dataclass(frozen=True)
class Tensor:
    """An array under one rank, with the bounds that each axis gives to an index by default."""

    view: View
    axes: tuple[Bounds | None, ...]


@dataclass(frozen=True)
class Scope:
    signature: Signature
    scalars: Mapping[str, Scalar]
    tensors: Mapping[str, Sequence[Tensor]]  # by falling rank
    temporaries: tuple[Temporary, ...] = ()  # the source's own
    tables: tuple[Table, ...] = ()

    @staticmethod
    def of(
        program: Program, temporaries: Sequence[Temporary] = (), scalars: Sequence[Scalar] = ()
    ) -> Scope:
        """The scope in which the program's accesses look simplest."""
        accesses: dict[Array, list[tuple[Load, Mapping[Index, Range]]]] = {}
        named = {scalar.name: scalar for scalar in scalars}
        for node, ranges in _nodes(program):
            if isinstance(node, Scalar):
                named[node.name] = node
            elif isinstance(node, Load) and node.array.storage is not Storage.TEMPORARY:
                accesses.setdefault(node.array, []).append((node, ranges))
        tensors = {}
        for array, uses in accesses.items():
            views = _views([load for load, _ in uses])
            tensors[array.name] = [Tensor(view, _axes(view, views, uses)) for view in views]
        return Scope(program.signature, named, tensors, tuple(temporaries), program.tables)

    def tensor(self, name: str, rank: int) -> Tensor | None:
        return next((t for t in self.tensors.get(name, ()) if len(t.axes) == rank), None)

    def subscripts(self, load: Load) -> tuple[Poly, ...]:
        views = [tensor.view for tensor in self.tensors.get(load.array.name, ())]
        if load.array.storage is Storage.TEMPORARY or not (chosen := _chosen(views, load)):
            return load.subscripts
        return chosen.subscripts(load) or load.subscripts


def _nodes(program: Program) -> Iterator[tuple[Expr, Mapping[Index, Range]]]:
    for statement in statements(program.body):
        nodes = list(walk(*expressions(statement)))
        ranges = [r for node in nodes if isinstance(node, Reduce) for r in node.ranges]
        if isinstance(statement, Assign | Accumulate):
            ranges += statement.ranges
        elif isinstance(statement, Loop):
            ranges.append(statement.range)
        by_index = {r.index: r for r in reversed(ranges)}
        yield from ((node, by_index) for node in nodes)


def _views(loads: Sequence[Load]) -> list[View]:
    """The view that shows most structure, and a flat one if some load does not suit it."""
    natural = list(dict.fromkeys(map(natural_view, loads)))
    best = max(natural, key=lambda view: (sum(_suits(view, load) for load in loads), view.rank))
    best = max((v for v in natural if v.rank > best.rank), key=lambda v: v.rank, default=best)
    if len({view.offset for view in natural}) > 1:
        best = best.from_start()
    if best.strides is None or all(_suits(best, load) for load in loads):
        return [best]
    flat = View(best.array, ZERO, (ONE,))
    return [best, flat] if best.rank > 1 else [flat]


def _suits(view: View, load: Load) -> bool:
    subscripts = view.subscripts(load)
    if subscripts is None:
        return False
    is_flat = view.strides is not None and len(subscripts) > 1 and subscripts[0] is ZERO
    return not (is_flat and subscripts[-1].indices)


def _chosen(views: Sequence[View], load: Load) -> View | None:
    suited = (view for view in views if _suits(view, load))
    return next(suited, next((view for view in views if view.subscripts(load)), None))


def _is_plain(r: Range) -> bool:
    """Whether it may go without saying. One that ends where a search does may not."""
    return not any(isinstance(node, Index | Reduce) for node in walk(r.start, r.stop))


def _axes(
    view: View, views: Sequence[View], uses: Sequence[tuple[Load, Mapping[Index, Range]]]
) -> tuple[Bounds | None, ...]:
    axes: list[Bounds | None] = [None] * view.rank
    for load, ranges in uses:
        subscripts = view.subscripts(load) if _chosen(views, load) == view else None
        for axis, subscript in enumerate(subscripts or ()):
            r = ranges.get(subscript.atom) if isinstance(subscript.atom, Index) else None
            if r and not axes[axis] and _is_plain(r):
                axes[axis] = (r.start, r.stop)
    return tuple(axes)
