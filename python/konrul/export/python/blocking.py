"""Which statements run a few rows at a time, so that intermediate arrays stay in the cache."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from konrul.einsum.expr import ONE, Apply, Call, Load, Op, Poly, Reduce, walk
from konrul.einsum.program import Accumulate, Assign, Statement, Write
from konrul.export.plan.blocks import Rows, fuse, loads
from konrul.export.plan.bounds import is_nonnegative, nonempty
from konrul.export.plan.domains import is_box
from konrul.export.plan.products import as_product, reductions, used
from konrul.export.plan.traverse import reads, reads_memory, written
from konrul.export.plan.views import indices_of, pitch, strided, typical, view_of, volume
from konrul.export.python.dialects import NumPy

SMALL = 1 << 14  # elements; with no more than this, a statement is not worth blocking


def in_blocks(body: Sequence[Statement], dialect: NumPy) -> list[Statement | Rows]:
    writes = [statement for statement in body if isinstance(statement, Assign)]
    apart = [write for write in writes if not _can_block(write)]
    if dialect.has_negative_strides or not _may_reverse(writes):
        parts = fuse(body, apart)
    else:  # a reversed view is a copy, which is brought up to date after each statement
        parts = [part for statement in body for part in fuse([statement], apart)]
    for at, part in enumerate(parts):
        if isinstance(part, Rows) and len(part.writes) == 1 and not _gains(part.writes[0], dialect):
            parts[at] = part.writes[0]
    return parts


def _may_reverse(writes: Sequence[Assign]) -> bool:
    outputs = written(writes)
    return not all(
        is_nonnegative(stride, nonempty(used(ranges, load)))
        for write in writes
        for load, ranges in loads(write)
        if load.array in outputs
        for subscript in load.subscripts
        for stride in view_of(subscript, indices_of(ranges)).strides
    )


def _gains(write: Assign, dialect: NumPy) -> bool:
    """Whether blocks make one statement faster. A plain product is fast as it is."""
    for node, outer in reductions(write.value, write.ranges):
        space = used((*outer, *node.ranges), node.body)
        if len(space) > len(write.ranges) and (product := as_product(node, outer)):
            whole = [s for s in (product.left, product.right) if used(space, s) == space]
            if any(strided(side, indices_of(space)) for side in whole):
                return False
    steps = [
        n
        for n in walk(write.value)
        if used(write.ranges[:1], n) and isinstance(n, Apply | Call | Reduce)
    ]
    gathers = [
        n for n in walk(write.value) if isinstance(n, Poly) and reads_memory([n]) and n.indices
    ]
    divisions = [  # which take several passes
        n for n in steps if isinstance(n, Apply) and n.op in (Op.DIV, Op.REM) and n.type.is_integer
    ]
    return len(steps) + len(gathers) + len(divisions) > 1 or not dialect.has_threads


def _can_block(write: Write) -> bool:
    """BLAS does its own blocking, a ragged row has no width, and a column is not worth cutting."""
    if not (write.ranges and is_box(write.ranges)):
        return False
    found, row = list(reductions(write.value, write.ranges)), write.ranges[0].index
    for node, outer in found:
        if not is_box(node.ranges, outer):
            return False
        space = used((*outer, *node.ranges), node.body)
        if row not in node.free or len(space) <= len(write.ranges):
            continue
        if (product := as_product(node, outer)) and product.is_matrix:
            return False
        for load in (n for n in walk(node.body) if isinstance(n, Load) and used(space, n) == space):
            if any(pitch(load, r.index) > pitch(load, row) for r in node.ranges):
                return False
    sizes = [
        r.extent.value for r in (*write.ranges, *(r for node, _ in found for r in node.ranges))
    ]
    return not (all(sizes) and prod(size or 0 for size in sizes) <= SMALL)


def can_stream(write: Accumulate) -> bool:
    """Whether to scatter a few rows at a time. It is worth it where the data say where to."""
    apart = not any(write.target.array in expr.free for expr in reads(write))
    return apart and reads_memory(write.target.subscripts) and _can_block(write)


def row_width(writes: Sequence[Write]) -> Poly:
    """The number of elements that one row spans in the largest array."""
    spaces = [write.ranges[1:] for write in writes]
    for write in writes:
        for node, outer in reductions(write.value, write.ranges):
            if write.ranges[0].index in node.free:
                spaces.append(used((*outer[1:], *node.ranges), node.body))
    sizes = (r.extent for r in max(spaces, key=volume))
    # A size in memory is read only if it is needed, and an estimate is no reason to.
    return prod((Poly.of(typical(s)) if reads_memory([s]) else s for s in sizes), start=ONE)
