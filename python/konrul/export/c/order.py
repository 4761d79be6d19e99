"""The order in which loops should go through memory."""

from __future__ import annotations

from collections.abc import Sequence

from konrul.einsum.expr import TRUE, ZERO, Expr, Load, Range, Reduce, Scalar, walk
from konrul.einsum.program import Assign
from konrul.export.c.gemm import Exact
from konrul.export.plan.context import inner_steps
from konrul.export.plan.contract import Shortcut
from konrul.export.plan.domains import is_box
from konrul.export.plan.products import used
from konrul.export.plan.views import pitch, volume

TILE = (32, 512)  # the rows and columns of the output that a transposition works on at a time


def is_short(r: Range) -> bool:
    """Whether a loop is best left for the compiler to unroll."""
    return r.extent.value is not None and r.extent.value <= 12


def may_be_a_batch(ranges: Sequence[Range]) -> bool:
    """Whether the first range may well have one point, while the second could be shared out."""
    deep = len(ranges) > 2 and not is_short(ranges[-1]) and is_box(ranges[:2])
    return deep and isinstance(ranges[0].extent.atom, Scalar)


def always(expr: Expr) -> list[Expr]:
    """The subexpressions that are evaluated whenever the expression is, outermost first."""
    found, stack = dict[Expr, None](), [expr]
    while stack:
        if (node := stack.pop()) not in found:
            found[node] = None
            if not isinstance(node, Shortcut | Exact):
                children = zip(node.children, inner_steps(node), strict=True)
                stack += [child for child, between in children if not between]
    return list(found)


def side_by_side(write: Assign) -> list[Reduce]:
    """The reductions whose terms lie closer together along the output than along their ranges."""
    if not write.ranges or write.guard is not TRUE:
        return []
    last, found = write.ranges[-1], []
    for node in always(write.value):
        if isinstance(node, Reduce) and not any(last.index in r.free for r in node.ranges):
            loads = [n for n in walk(node.body) if isinstance(n, Load) and last.index in n.free]
            loads = [load for load in loads if used(node.ranges, load)]
            short = all(map(is_short, node.ranges))
            if (
                loads
                and not short
                and all(
                    _runs_along(load, last, node.ranges) or _hops(load, last, node, write)
                    for load in loads
                )
            ):
                found.append(node)
    return [] if is_short(last) else found


def _runs_along(load: Load, r: Range, others: Sequence[Range]) -> bool:
    return all(pitch(load, r.index) <= pitch(load, other.index) for other in used(others, load))


def _hops(load: Load, r: Range, node: Reduce, write: Assign) -> bool:
    """Whether it is a square window that moves by a step of its own. Such a window is small."""
    is_square = len(node.ranges) > 1 and len({each.extent for each in node.ranges}) == 1
    step = (load.subscripts[-1].linear(r.index) or [ZERO])[0]
    sizes = [each.extent for each in (*write.ranges, *node.ranges)]
    return is_square and isinstance(step.atom, Scalar) and step not in sizes


def transposes(write: Assign) -> bool:
    down, across = write.ranges[-2:]
    loads = [node for node in always(write.value) if isinstance(node, Load)]
    crossed = any(0 < pitch(load, down.index) < pitch(load, across.index) for load in loads)
    return crossed and is_box([down, across]) and volume([down, across]) > TILE[1]


def is_transposed(value: Expr, down: Sequence[Range], across: Sequence[Range]) -> bool:
    loads = [
        n for n in walk(value) if isinstance(n, Load) and len(used([down[-1], across[-1]], n)) == 2
    ]
    return any(pitch(load, down[-1].index) < pitch(load, across[-1].index) for load in loads[:1])
