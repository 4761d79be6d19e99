"""The arguments of a drop-in function, and checked views of them.

A view whose place is known on entry is made there. Any other access checks itself when it
happens, and if that can be after a write, the function undoes its writes before it raises.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from konrul.einsum import build
from konrul.einsum.expr import ZERO, Array, Expr, Index, Load, NotNull, Op, Poly, Scalar, Storage
from konrul.einsum.program import Program
from konrul.einsum.types import Type
from konrul.export.names import Names
from konrul.export.plan.bounds import extreme, follows, is_nonnegative, nonempty
from konrul.export.plan.views import View, pitch, view_of
from konrul.export.python.code import (
    Code,
    Line,
    call,
    choice,
    every,
    form,
    group,
    infix,
    quoted,
    suffix,
    text,
)
from konrul.export.python.dialects import NumPy
from konrul.export.python.scope import Axes, Scope, Value
from konrul.export.python.signature import Parameters
from konrul.export.python.vectorise import Vectoriser


@dataclass(frozen=True)
class Early:
    """A view that is made on entry, and is real wherever all of `conditions` hold."""

    array: Array
    layout: tuple[Poly, ...]
    conditions: frozenset[Expr]
    code: Code
    may_reverse: bool


@dataclass(frozen=True)
class Store:
    """A write, through a view or not, and lines to run after it that are not known yet."""

    array: Array
    view: Code | None
    after: list[Line]
    late: bool = False


@dataclass
class Entry:
    """What one path through the function has to do before its first write."""

    views: list[Early] = field(default_factory=list)
    checks: list[Code] = field(default_factory=list)
    fields: dict[Code, None] = field(default_factory=dict)
    scattered: set[Array] = field(default_factory=set)  # used through more than `views`
    needs_undo: bool = False
    stores: list[Store] = field(default_factory=list)


class Memory:
    def __init__(self, program: Program, dialect: NumPy, parameters: Parameters, names: Names):
        self.program, self.dialect, self.parameters = program, dialect, parameters
        self.evaluate, self.names = Vectoriser(dialect, self, names), names
        self.entry = Entry()
        self.buffers: dict[Array, Code] = {}
        self.local: dict[Array, Code] = {}  # temporaries that are only a value in a block
        self.versions: Counter[Array] = Counter()
        self.dirty: set[Array] = set()  # written by the time that the code in hand runs
        self.loops: dict[Index, Code] = {}

    def is_number(self, node: Expr) -> bool:
        return True

    def scalar(self, node: Scalar | NotNull | Index) -> Code:
        if isinstance(node, Index):
            return self.loops[node]
        code = self.parameters.value(node)
        if code.args and isinstance(node, Scalar):
            self.entry.fields[code] = None
        return code

    def touch(self, arrays: Iterable[Array]) -> None:
        for array in arrays:
            self.versions[array] += 1
            self.dirty.add(array)
        self.evaluate.done.clear()

    def is_early(self, *exprs: Expr) -> bool:
        changing = (*self.dirty, *self.loops, *self.evaluate.lists)
        return all(expr.free.isdisjoint(changing) for expr in exprs)

    def load(self, node: Load, scope: Scope) -> Value:
        if node.array in self.local:
            return Value(self.local[node.array], tuple(i for i in scope.indices if i in node.free))
        value = self.early(node, scope) or self.late(node, scope)
        code = self.current(node.array, value.code)
        if not value.axes:
            code = self.names.suggest(suffix(code, "[()]"), self.names.hint(value.code))
        return Value(self.sliced(code, value.axes, scope), value.axes)

    def current(self, array: Array, code: Code) -> Code:
        return form("{}", code, cheap=True).but(version=self.versions[array])

    def sliced(self, code: Code, axes: Axes, scope: Scope) -> Code:
        """An early view covers every block. This is the part for the block in hand."""
        for at, index in enumerate(axes):
            if (block := scope.axis(index).block) and block not in code.leaves:
                return suffix(code, f"[{':, ' * at}{{}}]", block, cheap=True)
        return code

    def early(self, node: Load, scope: Scope) -> Value | None:
        """The load as a view made on entry, if it is affine and every element of it is used."""
        view = view_of(self.address(node), scope.indices)
        columns = view_of(node.subscripts[-1], scope.indices)
        if not view.offset.indices.isdisjoint(scope.indices) or not self.is_early(*node.subscripts):
            return None
        if not columns.offset.indices.isdisjoint(scope.indices):
            return None
        axes = _in_memory_order(node, scope)
        ranges = [scope.axis(index).range for index in axes]
        layout = (view.offset, *map(view.stride, axes), *(r.stop for r in ranges), *columns.strides)
        others = nonempty(r for r in scope.ranges if r not in ranges)
        conditions = {*others, *(c.ever or c.expr for c in scope.conditions)}
        if not self.is_early(*layout):
            return None
        unchanged = (c for c in conditions if c.free.isdisjoint(self.dirty))
        known = [*unchanged, *nonempty(ranges), *scope.settled]
        for made in self.entry.views:
            same = (made.array, made.layout) == (node.array, layout)
            if same and all(follows(condition, known) for condition in made.conditions):
                return Value(made.code, axes)
        if scope.masks or not self.is_early(*others):
            return None
        if not all(c.early and (c.branched or self.is_early(c.expr)) for c in scope.conditions):
            return None
        when = self.when(scope, axes, branches=True)
        shape = [scope.axis(index).extent for index in axes]
        code = self.view("_view", node.array, view, axes, shape, scope, when=when)
        facts = [*scope.facts, *nonempty(ranges)]
        reverses = not all(is_nonnegative(stride, facts) for stride in view.strides)
        self.entry.views.append(Early(node.array, layout, frozenset(conditions), code, reverses))
        if node.array.storage is Storage.ROWS:
            self.check_columns(node, scope, when, axes)
        return Value(code, axes)

    def check_columns(self, node: Load, scope: Scope, when: Code | None, axes: Axes) -> None:
        ranges = [scope.axis(index).range for index in axes]
        low, high = (extreme(op, node.subscripts[1], ranges) for op in (Op.MIN, Op.MAX))
        assert low is not None and high is not None
        width = Poly.of(self.parameters.width(node.array))
        fits = [build.nonnegative(low), build.nonnegative(width - high - 1)]
        empty = [build.negate(c) for c in nonempty(ranges) if not follows(c, scope.settled)]
        test = self.evaluate(build.any_of([*empty, build.all_of(fits)]), scope).code
        if when:
            test = choice(when, test, text("True"))
        message = quoted(f"the rows of {node.array.name} are long enough")
        self.entry.checks.append(call("_require", test, message))

    def address(self, node: Load) -> Poly:
        if node.array.storage is not Storage.ROWS:
            return node.subscripts[0]
        row, column = node.subscripts
        return row * Poly.of(self.parameters.width(node.array)) + column

    def safe_address(self, node: Load) -> Poly:
        """An address that is out of bounds whenever the column is."""
        if node.array.storage is not Storage.ROWS:
            return node.subscripts[0]
        inside = build.within(node.subscripts[1], ZERO, Poly.of(self.parameters.width(node.array)))
        return Poly.of(build.select(inside, self.address(node), Poly.of(-1)))

    def when(self, scope: Scope, axes: Sequence[Index], branches: bool = False) -> Code | None:
        """The scalar conditions under which an access along `axes` happens at all."""
        tests = [
            c.value.code
            for c in scope.conditions
            if not c.value.axes and (branches or not c.branched)
        ]
        known = [*scope.facts, *(c.expr for c in scope.conditions)] if branches else scope.facts
        for axis in scope.axes:
            if axis.range.index not in axes and not is_nonnegative(axis.range.stop - 1, known):
                tests.append(infix(">", axis.extent, text(0), cheap=True))
        return every(tests)

    def view(
        self,
        function: str,
        array: Array,
        view: View,
        axes: Axes,
        shape: Sequence[Code],
        scope: Scope,
        offset: Code | None = None,
        **keywords: Code | None,
    ) -> Code:
        strides = [self.evaluate(view.stride(index), scope).code for index in axes]
        buffer = self.buffers[array]
        if offset is None:
            offset = self.evaluate(view.offset, scope).code
        else:
            buffer = self.current(array, buffer)
        args = [quoted(array.name), buffer, group(shape), group(strides)]
        code = call(function, *args, *[offset] * (offset is not text(0)), **keywords)
        along = "".join(index.name.partition("'")[0] for index in axes)
        return self.names.suggest(code, f"{array.name}_{along or view.offset.value or 0}")

    def late(self, node: Load, scope: Scope) -> Value:
        """A gather, or a view that is only partly used, or whose place is not known on entry."""
        self.check_late(node.array)
        evaluate = self.evaluate
        view = view_of(self.safe_address(node), _in_memory_order(node, scope))
        start = evaluate(view.offset, scope)
        free = tuple(index for index in scope.indices if index in node.free)
        if scope.masks and start.axes:
            view, start = View((), (), ZERO), evaluate.full(self.safe_address(node), free, scope)
        offset = start.code
        for index in view.indices:
            if block := scope.axis(index).block:
                first = Scalar(f"{block.template}.start", Type.U32)
                evaluate.lists[first] = suffix(block, ".start", cheap=True)
                offset = evaluate(view.offset + view.stride(index) * Poly.of(first), scope).code
        axes = (*start.axes, *view.indices)
        mask = evaluate.mask(scope, axes)
        code = self.view(
            "_gather" if start.axes else "_partial_view" if mask else "_view",
            node.array,
            view,
            view.indices,
            scope.shape(view.indices),
            scope,
            offset,
            mask=evaluate.align([mask], axes)[0] if mask else None,
            when=self.when(scope, axes),
        )
        return Value(code, axes)

    def check_late(self, array: Array) -> None:
        self.entry.scattered.add(array)
        if array.storage is not Storage.TEMPORARY:
            self.entry.needs_undo |= any(a.storage is not Storage.TEMPORARY for a in self.dirty)


def _in_memory_order(node: Load, scope: Scope) -> Axes:
    return tuple(
        sorted((i for i in scope.indices if i in node.free), key=lambda i: -pitch(node, i))
    )
