"""Putting a stage's writes in an order in which each can read memory as it then is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import Array, Expr, Load, Node, Op, Poly, Storage
from konrul.einsum.program import Assign, Write, expressions
from konrul.einsum.rewrite import transform
from konrul.einsum.types import Type
from konrul.split.sharing import after


def in_order(writes: Sequence[Write], new_array: Callable[[Expr], Array]) -> list[Write] | None:
    """None if some write needs both the old and the new contents of an array."""
    pending, done, staged = list(writes), [], set()
    while pending:
        if ready := next((w for w in pending if _is_ready(w, pending)), None):
            done.append(pending.pop(_position(ready, pending)))
            continue
        # Writes that read what one another overwrite: compute one of them aside first.
        stuck = (
            w for w in pending if w not in staged and _reads(w) & {v.target.array for v in pending}
        )
        if (write := min(stuck, key=lambda w: len(w.ranges), default=None)) is None:
            return None
        at = _position(write, pending)
        pending[at : at + 1] = parts = _aside(write, new_array)
        staged.update(parts)
    plain = {after(write.target.array): write.target.array for write in done}

    def unmark(expr: Expr) -> Expr:
        return (
            Load(plain[expr.array], expr.subscripts)
            if isinstance(expr, Load) and expr.array in plain
            else expr
        )

    return [
        replace(w, value=transform(w.value, unmark), guard=transform(w.guard, unmark)) for w in done
    ]


def _position(write: Write, writes: Sequence[Write]) -> int:
    return next(at for at, other in enumerate(writes) if other is write)


def _reads(write: Write) -> set[Node]:
    return {node for e in (*write.target.subscripts, *expressions(write)[1:]) for node in e.free}


def _is_ready(write: Write, pending: Sequence[Write]) -> bool:
    array, at = write.target.array, _position(write, pending)
    others = [other for other in pending if other is not write]
    return not (
        any(other.target.array is array for other in pending[:at])
        or any(after(other.target.array) in _reads(write) for other in others)
        or any(array in _reads(other) and not _excludes(write, other) for other in others)
        or (array.name == "return" and others)
    )


def _excludes(write: Write, other: Write) -> bool:
    """Whether their guards show that only one of the two ever happens."""
    steady = (
        c for c in build.parts(Op.AND, write.guard) if not any(isinstance(v, Array) for v in c.free)
    )
    theirs = build.parts(Op.AND, other.guard)
    own = {r.index for r in (*write.ranges, *other.ranges)}
    return any(build.negate(c) in theirs for c in steady if own.isdisjoint(c.free))


def _aside(write: Write, new_array: Callable[[Expr], Array]) -> list[Write]:
    subscripts = tuple(Poly.of(r.index) for r in write.ranges)
    parts: list[Write] = []
    guard = write.guard
    if any(isinstance(node, Array) for node in guard.free):
        flag = build.cast(guard, Type.U8)
        flags = new_array(flag)
        parts.append(Assign(Load(flags, subscripts), flag, write.ranges))
        guard = build.apply(Op.NE, Load(after(flags), subscripts), build.const(0, Type.U8))
    values = new_array(write.value)
    assert values.storage is Storage.TEMPORARY
    parts.append(Assign(Load(values, subscripts), write.value, write.ranges, write.guard))
    return [*parts, replace(write, value=Load(after(values), subscripts), guard=guard)]
