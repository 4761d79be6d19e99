"""Statements on shaped arrays. A write makes a new array, and gives it the old one's name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import (
    ZERO,
    Array,
    Expr,
    Index,
    Load,
    NotNull,
    Op,
    Poly,
    Reduce,
    Scalar,
    walk,
)
from konrul.einsum.program import Accumulate, If, Loop, Return, Statement, Write, ranked
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.export.names import Names
from konrul.export.plan.bounds import follows
from konrul.export.plan.context import Steps
from konrul.export.plan.domains import boxed
from konrul.export.plan.shapes import Shaped, is_inside
from konrul.export.plan.traverse import written
from konrul.export.plan.views import view_of
from konrul.export.python.code import (
    Code,
    Let,
    Line,
    Suite,
    call,
    form,
    fragment,
    group,
    infix,
    suffix,
    text,
)
from konrul.export.python.dialects import NumPy
from konrul.export.python.scope import Axes, Scope, Value
from konrul.export.python.signature import RESERVED
from konrul.export.python.vectorise import Vectoriser

RESULT = Scalar("#result", Type.INT)  # only its name is used


class Functional:
    def __init__(self, layout: Shaped, dialect: NumPy) -> None:
        self.layout, self.shapes, self.dialect = layout, layout.shapes, dialect
        self.names = Names({*RESERVED, "device"})
        self.evaluate = Vectoriser(dialect, self, self.names)
        self.versions: Counter[Array] = Counter()
        self.spellings: dict[str | Index, Code] = {}

    def spell(self, node: Array | Scalar | NotNull) -> Code:
        if node.name not in self.spellings:
            self.spellings[node.name] = text(self.names.fresh(node.name))
        return self.spellings[node.name]

    def is_number(self, node: Expr) -> bool:
        return not any(n.type.is_float or isinstance(n, Load | Reduce) for n in walk(node))

    def scalar(self, node: Scalar | NotNull | Index) -> Code:
        if isinstance(node, NotNull):
            return infix("is not", self.spell(node), text("None"), cheap=True)
        return self.spellings[node] if isinstance(node, Index) else self.spell(node)

    def bind(self, array: Array, value: Code) -> Code:
        self.changed([array])
        return form("{} = {}", self.spell(array), value)

    def changed(self, arrays: Iterable[Array]) -> None:
        self.versions.update(arrays)
        self.evaluate.done.clear()

    def current(self, array: Array) -> Code:
        return self.spell(array).but(version=self.versions[array])

    def block(self, body: Sequence[Statement], scope: Scope) -> list[Line]:
        return [self.statement(statement, scope) for statement in body]

    def statement(self, statement: Statement, scope: Scope) -> Line:
        evaluate = self.evaluate
        match statement:
            case Return(value):
                name = self.spell(RESULT)
                if scope.conditions:
                    raise Refusal("which value it returns depends on a branch on the data")
                return form("{} = {}", name, evaluate.array(value, scope).code)
            case If(condition, then, otherwise) if self.is_number(condition):
                lines: list[Line] = []
                for header, side, known in (
                    (form("if {}", evaluate(condition, scope).code), then, condition),
                    (text("else"), otherwise, build.negate(condition)),
                ):
                    inner = replace(scope, settled=(*scope.settled, *build.parts(Op.AND, known)))
                    lines += [Suite(header, self.block(side, inner))] * bool(side or side is then)
                return lines
            case If(condition, then, otherwise):  # both sides run, and each writes under a mask
                scopes = [evaluate.given(scope, c) for c in (condition, build.negate(condition))]
                added = (c for inner in scopes for c in inner.conditions[len(scope.conditions) :])
                tests: list[Line] = [Let(c.value.code) for c in added]
                return [tests, self.block(then, scopes[0]), self.block(otherwise, scopes[1])]
            case Loop(r, body):
                steps = call(
                    "range",
                    *(evaluate(end, scope).code for end in (r.start, r.stop)[r.start is ZERO :]),
                )
                variable = self.spellings[r.index] = text(self.names.fresh(r.index.name))
                self.changed(written(body))
                inside = self.block(body, replace(scope, loops=(*scope.loops, r)))
                return Suite(form("for {} in {}", variable, steps), inside)
        return self.write(statement, scope)

    def write(self, write: Write, scope: Scope) -> Line:
        evaluate, array = self.evaluate, write.target.array
        box = boxed(write.ranges)
        if ranked(write)[1]:
            raise Refusal("it may store to one element more than once")
        if box is None:
            raise Refusal("the length of a loop depends on the data")
        whole, write = self.layout.overwrites(write) and not scope.conditions, box.write(write)
        inner = evaluate.given(evaluate.enter(scope, write.ranges), write.guard)
        axes = inner.indices
        if whole:
            order = tuple(at.atom for at in write.target.subscripts if isinstance(at.atom, Index))
            value = evaluate.full(write.value, order, inner).code
            if not value.into:  # it may be a view of an argument
                value = suffix(value, self.dialect.copy)
            # A later part of a longer array is left as it was.
            if not self.layout.is_input(array) or all(map(is_exact, self.shapes[array])):
                return self.bind(array, value)
        value, mask = evaluate.array(write.value, inner).code, self.mask(inner)
        part = self.slices(write.target, inner)
        if part and not isinstance(write, Accumulate) and len(part[1]) == len(axes):
            (value,) = evaluate.align([evaluate.array(write.value, inner)], part[1])
            if mask:
                old = suffix(self.current(array), "[{}]", part[0])
                value = call("_choose", *evaluate.align([mask], part[1]), value, old)
            return self.bind(
                array,
                call("_updated", self.current(array), suffix(text("_at"), "[{}]", part[0]), value),
            )
        places = group(evaluate.full(at, axes, inner).code for at in write.target.subscripts)
        values = evaluate.full(write.value, axes, inner).code
        code = call(
            "_scattered",
            self.current(array),
            places,
            values,
            mask=evaluate.align([mask], axes)[0] if mask else None,
            add=text("True") if isinstance(write, Accumulate) else None,
        )
        return self.bind(array, code)

    def mask(self, scope: Scope) -> Value | None:
        values = [
            self.evaluate.array(c.expr, scope) if self.evaluate.is_plain(c.expr, scope) else c.value
            for c in scope.conditions
        ]
        if not values:
            return None
        axes = scope.union(*values)
        code, *rest = self.evaluate.align(values, axes)
        for other in rest:
            code = infix("&", code, other)
        return Value(code, axes)

    def slices(self, load: Load, scope: Scope) -> tuple[Code, Axes] | None:
        """A subscript of slices and integers, and the axes that it leaves, if there is one."""
        shape, parts, axes = self.shapes[load.array], [], list[Index]()
        steps: Steps = (*scope.settled, *scope.loops, *scope.ranges)
        if scope.conditions and not is_inside(load, shape, steps):
            return None
        for subscript, length in zip(load.subscripts, shape, strict=True):
            view = view_of(subscript, scope.indices)
            if not self.evaluate.is_plain(view.offset, scope) or len(view.indices) > 1:
                return None
            start = self.evaluate(view.offset, scope).code
            if not view.indices:
                parts.append(start)
                continue
            (index,), step = view.indices, view.strides[0].value or 0
            if step <= 0 or index in axes:
                return None
            axes.append(index)
            count = scope.axis(index).range.stop
            if not follows(build.nonnegative(count), scope.facts):
                count = build.maximum(count)
            stop = self.evaluate(view.offset + count * step, scope).code
            whole = (view.offset, scope.axis(index).range.stop) == (ZERO, length) and is_exact(
                length
            )
            ends = [
                text("") if view.offset is ZERO else start,
                text("") if whole and step == 1 else stop,
            ]
            parts.append(fragment("{}:{}" + f":{step}" * (step > 1), *ends))
        return fragment(", ".join(["{}"] * len(parts)) or "...", *parts), tuple(axes)

    def load(self, node: Load, scope: Scope) -> Value:
        array = self.current(node.array)
        if part := self.slices(node, scope):
            whole = all(
                arg.template == "{}:{}" and arg.args == (text(""),) * 2 for arg in part[0].args
            )
            return Value(array if whole else suffix(array, "[{}]", part[0], cheap=True), part[1])
        values = [self.evaluate.array(subscript, scope) for subscript in node.subscripts]
        axes = scope.union(*values)
        return Value(call("_take", array, *self.evaluate.align(values, axes)), axes)


def is_exact(length: Poly | None) -> bool:
    return length is not None and (isinstance(length.atom, Scalar) or length.value is not None)
