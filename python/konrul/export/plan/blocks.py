"""Finding the statements that can run together, a few rows at a time."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from konrul.einsum.expr import TRUE, Array, Expr, Index, Load, Poly, Range, Reduce, Storage
from konrul.einsum.program import Assign, Statement, Write, expressions, statements
from konrul.einsum.rewrite import substitute
from konrul.export.plan.collisions import distinct
from konrul.export.plan.context import is_within
from konrul.export.plan.domains import Domain, is_box
from konrul.export.plan.products import used
from konrul.export.plan.traverse import arrays, reads, written


@dataclass(frozen=True)
class Rows:
    """Assignments that share their first range, and whose rows do not depend on one another."""

    writes: tuple[Assign, ...]

    @property
    def range(self) -> Range:
        return self.writes[0].ranges[0]

    def private(self, body: Sequence[Statement]) -> list[Array]:
        """The temporaries that need to exist only for the row in hand, in a program's body."""
        found = []
        for at, write in enumerate(self.writes):
            array, later = write.target.array, self.writes[at + 1 :]
            users = [other for other in later if array in arrays([other])]
            mentions = [s for s in statements(body) if any(array in e.free for e in expressions(s))]
            whole = write.guard is TRUE and used(write.ranges, write.target) == write.ranges
            uses = [use for user in (write, *users) for use in loads(user) if use[0].array is array]
            if (
                array.storage is Storage.TEMPORARY
                and whole
                and is_box(write.ranges)
                and len(mentions) == 1 + len(users)
                and array not in (*write.value.free, *written(later))
                and len({_pattern(*use) for use in uses}) == 1
            ):
                found.append(array)
        return found


def fuse(body: Sequence[Statement], apart: Collection[Statement] = ()) -> list[Statement | Rows]:
    """Group neighbouring statements, but for those in `apart`."""
    result: list[Statement | Rows] = []
    for statement in body:
        if not (isinstance(statement, Assign) and statement.ranges) or statement in apart:
            result.append(statement)
        elif result and isinstance(last := result[-1], Rows) and (both := _join(last, statement)):
            result[-1] = both
        else:
            result.append(Rows((statement,)) if _independent([statement]) else statement)
    return result


def _join(rows: Rows, write: Assign) -> Rows | None:
    first, shared = write.ranges[0], rows.range
    if (first.start, first.stop) != (shared.start, shared.stop):
        return None
    if first.index is not shared.index:
        if shared.index in _bound(write):
            return None
        values: dict[Expr, Expr] = {first.index: Poly.of(shared.index)}
        inner = [
            Range(r.index, *(Poly.of(substitute(end, values)) for end in (r.start, r.stop)))
            for r in write.ranges[1:]
        ]
        renamed = Domain((shared, *inner), values, TRUE).write(write)
        assert isinstance(renamed, Assign)
        write = renamed
    writes = (*rows.writes, write)
    return Rows(writes) if _independent(writes) else None


def _bound(write: Assign) -> set[Index]:
    return {r.index for _, ranges in loads(write) for r in ranges} | {r.index for r in write.ranges}


def _independent(writes: Sequence[Assign]) -> bool:
    """Whether each array that is written is used only in the row that writes it."""
    for array in written(writes):
        own = [write for write in writes if write.target.array is array]
        uses = [use for write in writes for use in loads(write) if use[0].array is array]
        (first, *more), depth = own, len(own[0].ranges)
        in_place = all((load, at[:depth]) == (first.target, first.ranges) for load, at in uses)
        if in_place and not more and (first.guard is TRUE or _never_collides(first)):
            continue
        if _stays_in_row(uses):
            continue
        if any(write.guard is not TRUE or not is_box(write.ranges) for write in own):
            return False
        if len({_pattern(*use) for use in uses}) > 1:
            return False
    return True


def _stays_in_row(uses: Sequence[tuple[Load, tuple[Range, ...]]]) -> bool:
    slopes = set()
    for load, ranges in uses:
        parts = load.subscripts[0].linear(ranges[0].index)
        if parts is None or parts[0].indices or not is_within(parts[1], parts[0], ranges):
            return False
        slopes.add(parts[0])
    return len(slopes) == 1


def _never_collides(write: Assign) -> bool:
    return is_box(write.ranges) and distinct(write.target, write.ranges) is TRUE


def _pattern(load: Load, ranges: Sequence[Range]) -> tuple[object, ...]:
    """What a load touches in one row, whatever its other indices are called."""
    inner = used(ranges[1:], load)
    values: dict[Expr, Expr] = {r.index: Poly.of(Index(f"#{n}")) for n, r in enumerate(inner)}
    return substitute(load, values), *((r.start, r.stop) for r in inner)


def loads(write: Write) -> Iterator[tuple[Load, tuple[Range, ...]]]:
    seen = set()
    stack: list[tuple[Expr, tuple[Range, ...]]]
    stack = [(expr, write.ranges) for expr in (write.target, *reads(write))]
    while stack:
        if (item := stack.pop()) not in seen:
            seen.add(item)
            node, ranges = item
            if isinstance(node, Load):
                yield node, ranges
            inner = (*ranges, *node.ranges) if isinstance(node, Reduce) else ranges
            stack += [(child, inner) for child in node.children]


def reads_elsewhere(write: Write, among: Collection[Array]) -> bool:
    """Whether a write reads these arrays anywhere but at the element that it sets."""
    return any(
        load.array in among and load.subscripts != write.target.subscripts
        for load, _ in loads(write)
    )
