"""The statements of a drop-in function."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from konrul.einsum import build
from konrul.einsum.expr import (
    TRUE,
    ZERO,
    Array,
    Expr,
    Op,
    Poly,
    Range,
    Reduce,
    Scalar,
)
from konrul.einsum.program import Accumulate, Disjoint, If, Loop, Return, Statement, Write, ranked
from konrul.einsum.rewrite import substitute_ranges
from konrul.einsum.types import Type
from konrul.export.plan.blocks import Rows, reads_elsewhere
from konrul.export.plan.bounds import follows, nonempty
from konrul.export.plan.collisions import distinct
from konrul.export.plan.context import ever
from konrul.export.plan.domains import Domain, boxed, normalise_expr
from konrul.export.plan.products import used
from konrul.export.plan.traverse import written
from konrul.export.plan.views import indices_of, strided
from konrul.export.python.blocking import can_stream, in_blocks, row_width
from konrul.export.python.code import Let, Line, Suite, call, form, quoted, suffix, text
from konrul.export.python.memory import Memory, Store
from konrul.export.python.reductions import ragged
from konrul.export.python.scope import Condition, Scope

Side = Callable[[Scope], list[Line]]


class Writer:
    def __init__(self, memory: Memory, aliases: Collection[Disjoint]) -> None:
        self.memory, self.evaluate, self.dialect = memory, memory.evaluate, memory.dialect
        self.aliases = aliases  # pairs that may be one array, and are used without a copy
        self.outputs = written(memory.program.body)
        self.private: list[Array] = []  # temporaries that are local to the latest block

    def block(self, body: Sequence[Statement], scope: Scope) -> list[Line]:
        return [self.statement(part, scope) for part in in_blocks(body, self.dialect)]

    def statement(self, statement: Statement | Rows, scope: Scope) -> list[Line]:
        evaluate = self.evaluate
        match statement:
            case Return(value):
                code = evaluate(value, scope).code
                if value.type is Type.BOOL or value.type.is_float:
                    code = call("float" if value.type.is_float else "int", code)
                return [form("return {}", code)]
            case If(condition, then, otherwise):
                sides = [partial(self.block, side) for side in (then, otherwise)]
                return self.branch(condition, scope, sides[0], sides[1] if otherwise else None)
            case Loop():
                return self.loop(statement, scope)
            case Rows((write,)):
                ranges, run = write.ranges, partial(self.rows, statement)
            case Rows():
                ranges, run = (statement.range,), partial(self.rows, statement)
            case Accumulate() if can_stream(statement):
                ranges, run = statement.ranges, partial(self.stream, statement)
            case _:
                ranges, run = statement.ranges, partial(self.write, statement)

        def synced(inner: Scope) -> list[Line]:
            done = len(self.memory.entry.stores)
            return [run(inner), *(store.after for store in self.memory.entry.stores[done:])]

        sizes = [size for size in sizes_needed(ranges) if not follows(size, scope.facts)]
        return self.branch(build.all_of(sizes), scope, synced) if sizes else synced(scope)

    def loop(self, loop: Loop, scope: Scope) -> list[Line]:
        r, memory = loop.range, self.memory
        bounds = [self.evaluate(end, scope).code for end in (r.start, r.stop)]
        inner = self.branched(scope, build.all_of(nonempty([r])))
        inner = replace(inner, loops=(*inner.loops, r))
        variable = memory.loops[r.index] = text(self.evaluate.names.fresh(r.index.name))
        memory.touch(written(loop.body))
        lines = self.block(loop.body, inner)
        del memory.loops[r.index]
        memory.touch(written(loop.body))
        return [
            Suite(form("for {} in {}", variable, call("range", *bounds[r.start is ZERO :])), lines)
        ]

    def branched(self, scope: Scope, condition: Expr) -> Scope:
        for part in build.parts(Op.AND, condition):
            # This value is for the checks on entry, where no branch has been taken yet.
            untested = replace(
                scope, conditions=tuple(replace(c, branched=False) for c in scope.conditions)
            )
            once = self.in_some_round(part, scope)
            early = self.memory.is_early(once) and all(c.early for c in scope.conditions)
            value = self.evaluate(once if early else TRUE, untested)
            # What is known of memory that changes may not stay true, so it goes by a name alone.
            if not part.free.isdisjoint(self.outputs):
                early &= not scope.loops
                part = once = Scalar(self.evaluate.names.fresh("tested"), Type.BOOL)
            scope = scope.given(Condition(part, value, branched=True, early=early, ever=once))
        return scope

    def in_some_round(self, condition: Expr, scope: Scope) -> Expr:
        """Whether a branch inside sequential loops is taken in some round."""
        if not used(scope.loops, condition):
            return condition
        earlier = [c.expr for c in scope.conditions if used(scope.loops, c.expr)]
        return normalise_expr(ever((*scope.loops, *earlier, condition)))

    def branch(
        self, condition: Expr, scope: Scope, then: Side, otherwise: Side | None = None
    ) -> list[Line]:
        header = form("if {}", self.evaluate(condition, scope).code)
        scopes = [self.branched(scope, side) for side in (condition, build.negate(condition))]
        before = set(self.memory.dirty)
        lines: list[Line] = [Suite(header, then(scopes[0]))]
        if otherwise:
            before, self.memory.dirty = self.memory.dirty, before
            lines.append(Suite(text("else"), otherwise(scopes[1])))
            self.memory.dirty |= before
        return lines

    def rows(self, rows: Rows, scope: Scope) -> list[Line]:
        """Work on a few rows at a time, so that what lies between operations stays in the cache."""
        self.private = rows.private(self.memory.program.body)
        return self.in_blocks("_in_blocks", rows.writes, scope)

    def stream(self, write: Accumulate, scope: Scope) -> list[Line]:
        """Blocks may add into the same element, so they take turns."""
        return self.in_blocks("_in_turn", [write], scope)

    def in_blocks(self, runner: str, writes: Sequence[Write], scope: Scope) -> list[Line]:
        evaluate = self.evaluate
        name, variable = (text(evaluate.names.fresh(wish)) for wish in ("block", "part"))
        inner = evaluate.enter(scope, writes[0].ranges[:1])
        inner = replace(inner, axes=(replace(inner.axes[0], block=variable),))
        width = evaluate(row_width(writes), scope).code
        sizes = [inner.axes[0].extent, *[width] * (width is not text(1))]
        self.memory.touch(written(writes))  # by the blocks before
        lines: list[Line] = [self.write(replace(w, ranges=w.ranges[1:]), inner) for w in writes]
        run = call(runner, name, *sizes, device=self.dialect.device)
        return [Suite(form("def {}({})", name, variable), lines, variable), run]

    def write(self, write: Write, scope: Scope) -> list[Line]:
        evaluate = self.evaluate
        if write.ranges:
            first, *rest = write.ranges
            if box := boxed([first], scope.ranges):
                inner, values = evaluate.enter(scope, box.ranges), box.values
                inner = evaluate.given(inner, box.inside)
            else:
                points = ragged(evaluate, first, scope, scope.indices)
                inner, values = points.scope, points.values
            values = {old: new for old, new in values.items() if new is not Poly.of(old)}
            ranges, values = substitute_ranges(rest, values, ())
            return self.write(Domain(ranges, values, TRUE).write(write), inner)
        guard, rank = ranked(write)
        scope = evaluate.given(scope, guard)
        lines = [self.scatter(write, scope, checked=False)] if rank else self.store(write, scope)
        self.memory.touch([write.target.array])
        return lines

    def store(self, write: Write, scope: Scope) -> list[Line]:
        evaluate, array = self.evaluate, write.target.array
        if array in self.private:
            kept = evaluate.full(write.value, scope.indices, scope).code
            if not (kept.into or isinstance(write.value, Reduce)):
                kept = suffix(kept, self.dialect.copy)  # it may be a view of memory that changes
            # Without `into`, a later store copies it rather than computing it again.
            kept = self.memory.local[array] = evaluate.names.suggest(kept.but(into=""), array.name)
            return [Let(kept)]
        value = evaluate(write.value, scope)
        view = self.memory.early(write.target, scope)
        collides = isinstance(write, Accumulate) or (
            bool(scope.masks) and distinct(write.target, scope.ranges) is not TRUE
        )
        whole = write.target.indices >= set(scope.indices) and not collides
        late = (
            view is None
            and whole
            and not scope.masks
            and bool(strided(write.target, scope.indices))
        )
        if late and (self.dialect.has_negative_strides or not any(a.block for a in scope.axes)):
            view = self.memory.late(write.target, scope)
            lines: list[Line] = [Let(view.code)]
        elif view is None or not whole:
            return [self.scatter(write, scope, checked=view is not None)]
        else:
            lines = []
        self.memory.entry.stores.append(Store(array, view.code, [], late))
        target = self.memory.sliced(view.code, view.axes, scope)
        (code,) = evaluate.align([value], view.axes)
        others = [pair.other for pair in self.aliases if pair.output is array]
        overlaps = reads_elsewhere(write, [array, *others])
        if overlaps and not (code.into or evaluate.is_plain(write.value, scope)):
            code = suffix(code, self.dialect.copy)
        if write.value.type is Type.U64 and not value.axes:  # too large for PyTorch as a plain int
            code = evaluate.array(write.value, scope).code
        when = self.memory.when(scope, view.axes)
        if mask := evaluate.mask(scope, view.axes):
            code = code if value.axes else evaluate.array(write.value, scope).code
            line = call("_put", target, code, *evaluate.align([mask], view.axes))
        elif code.into and len(value.axes) == len(view.axes) > 0 and not overlaps:
            line = call(code.into, *code.args, out=target)
        elif target is view.code:
            line = form("{}[...] = {}", target, self.dialect.to_store(code))
        else:
            line = form("{} = {}", target, self.dialect.to_store(code))
        return [*lines, Suite(form("if {}", when), [line]) if when else line]

    def scatter(self, write: Write, scope: Scope, checked: bool) -> Line:
        evaluate, memory, array = self.evaluate, self.memory, write.target.array
        if not checked:
            memory.check_late(array)
        memory.entry.stores.append(Store(array, None, []))
        where = evaluate.full(memory.safe_address(write.target), scope.indices, scope)
        mask = evaluate.mask(scope, scope.indices)
        values = [where, evaluate.array(write.value, scope), *([mask] if mask else [])]
        _, rank = ranked(write)
        line = call(
            "_add_at" if isinstance(write, Accumulate) else "_set_at",
            quoted(array.name),
            memory.buffers[array],
            *evaluate.align(values, scope.indices),
            ranks=evaluate.full(rank, scope.indices, scope).code if rank else None,
        )
        when = memory.when(scope, scope.indices)
        return Suite(form("if {}", when), [line]) if when else line


def sizes_needed(ranges: Sequence[Range]) -> list[Expr]:
    """The conditions on scalars without which there are no points."""
    indices = indices_of(ranges)
    return list(takewhile(lambda size: size.indices.isdisjoint(indices), nonempty(ranges)))
