"""Expressions as operations on whole arrays.

Every operation is total, so both sides of a select may be computed. Only memory has to know which
points are really evaluated, and the scope tells it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from konrul.einsum import build
from konrul.einsum.expr import (
    Apply,
    Call,
    Const,
    Expr,
    Index,
    Load,
    NotNull,
    Op,
    Poly,
    Range,
    Reduce,
    Scalar,
)
from konrul.einsum.types import Type
from konrul.export.names import Names
from konrul.export.plan.bounds import is_nonnegative
from konrul.export.plan.contract import Shortcut
from konrul.export.python import scalars
from konrul.export.python.code import Code, call, choice, every, infix, prefix, suffix
from konrul.export.python.dialects import NumPy
from konrul.export.python.floats import fused
from konrul.export.python.integers import division, without_unsigned
from konrul.export.python.reductions import reduction
from konrul.export.python.scope import Axes, Axis, Condition, Scope, Value, aligned, permuted
from konrul.export.wording import comparison

_UFUNCS = {
    Op.ADD: "add",
    Op.SUB: "subtract",
    Op.MUL: "multiply",
    Op.DIV: "divide",
    Op.AND: "bitwise_and",
    Op.OR: "bitwise_or",
    Op.XOR: "bitwise_xor",
    Op.SHL: "left_shift",
    Op.SHR: "right_shift",
    Op.FLOORDIV: "floor_divide",
}


class Inputs(Protocol):
    """Where the values come from that an expression does not compute."""

    def scalar(self, node: Scalar | NotNull | Index) -> Code: ...

    def load(self, node: Load, scope: Scope) -> Value: ...

    def is_number(self, node: Expr) -> bool:
        """Whether an integer or a condition with no axes may be a plain Python value."""


class Vectoriser:
    def __init__(self, dialect: NumPy, inputs: Inputs, names: Names) -> None:
        self.dialect, self.inputs, self.names = dialect, inputs, names
        self.done: dict[tuple[Expr, Scope], Value] = {}
        self.lists: dict[object, Code] = {}  # the arrays and counts that ragged ranges make

    def __call__(self, expr: Expr, scope: Scope) -> Value:
        if (value := self.done.get((expr, scope))) is None:
            value = self.done[expr, scope] = self.evaluate(expr, scope)
        return value

    def evaluate(self, expr: Expr, scope: Scope) -> Value:
        in_python = isinstance(expr, Apply) and self.is_plain(expr, scope)
        if not (in_python or self.dialect.has_unsigned) and (signed := without_unsigned(expr)):
            return self(signed, scope)
        match expr:
            case Const(number, kind):
                return Value(self.dialect.literal(number, kind))
            case Index() if expr in scope.indices:
                return Value(
                    self.names.suggest(self.positions(scope.axis(expr)), expr.name), (expr,)
                )
            case Scalar() | NotNull() | Index():
                return Value(self.lists.get(expr) or self.inputs.scalar(expr))
            case Poly():
                return self.polynomial(expr, scope)
            case Load(array, (at,)) if array in self.lists:
                where = self(at, scope)
                whole = at.atom in scope.indices
                return Value(self.lists[array] if whole else self.take(array, where), where.axes)
            case Load():
                return self.unwrap(self.inputs.load(expr, scope), expr, scope)
            case Reduce():
                return self.unwrap(reduction(self, expr, scope), expr, scope)
            case Call("fma", args):
                return self(fused(*args), scope)
            case Call(function, args):
                values = [self.array(arg, scope) for arg in args]
                axes = scope.union(*values)
                return Value(self.dialect.libm(function, *self.align(values, axes)), axes)
            case Shortcut():
                return self.unwrap(self.shortcut(expr, scope), expr, scope)
            case Apply(Op.SELECT):
                return self.select(expr, scope)
            case Apply(Op.CAST):
                return self.cast(expr, scope)
        assert isinstance(expr, Apply)
        return self.apply(expr, scope)

    def take(self, array: object, where: Value) -> Code:
        return suffix(self.lists[array], "[{}]", where.code)

    def is_plain(self, expr: Expr, scope: Scope) -> bool:
        """Whether the value is a Python number, not one of the framework's arrays or scalars."""
        if expr.type.is_float:
            return isinstance(expr, Const)
        return expr.indices.isdisjoint(scope.indices) and self.inputs.is_number(expr)

    def unwrap(self, value: Value, expr: Expr, scope: Scope) -> Value:
        if not self.is_plain(expr, scope):
            return value
        number = call("bool" if expr.type is Type.BOOL else "int", value.code)
        if expr.type is Type.U64:  # which PyTorch's `int` takes to be signed
            number = suffix(value.code, ".item()")
        return Value(self.names.suggest(number, self.names.hint(value.code)))

    def array(self, expr: Expr, scope: Scope) -> Value:
        """The value, with its type even if it is a plain number."""
        value = self(expr, scope)
        if self.is_plain(expr, scope):
            return Value(self.dialect.scalar(value.code, expr.type))
        return value

    def full(self, expr: Expr, axes: Axes, scope: Scope) -> Value:
        """The value with exactly these axes, repeated along those that it does not use."""
        return self.spread(self.array(expr, scope), axes, scope)

    def spread(self, value: Value, axes: Axes, scope: Scope) -> Value:
        if len(value.axes) == len(axes):
            return self.permuted(value, axes)
        (code,) = self.align([value], axes)
        return Value(self.dialect.broadcast(code, scope.shape(axes)), axes)

    def permuted(self, value: Value, order: Sequence[Index]) -> Value:
        return permuted(value, order, self.dialect.transpose)

    def align(self, values: Sequence[Value], axes: Sequence[Index]) -> list[Code]:
        return [aligned(value, axes, self.dialect.transpose) for value in values]

    def positions(self, axis: Axis) -> Code:
        if axis.block is None:
            return self.dialect.arange(axis.extent)
        return self.dialect.arange(
            *(suffix(axis.block, e, cheap=True) for e in (".start", ".stop"))
        )

    def enter(self, scope: Scope, box: Sequence[Range]) -> Scope:
        for r in box:
            size = r.stop if is_nonnegative(r.stop, scope.facts) else build.maximum(r.stop)
            scope = replace(scope, axes=(*scope.axes, Axis(r, self(size, scope).code)))
        return scope

    def given(self, scope: Scope, condition: Expr) -> Scope:
        for part in build.parts(Op.AND, condition):
            scope = scope.given(Condition(part, self(part, scope)))
        return scope

    def mask(self, scope: Scope, axes: Sequence[Index]) -> Value | None:
        """The points along `axes` at which the conditions hold, for some value of the others."""
        if not scope.masks:
            return None
        values = [condition.value for condition in scope.masks]
        whole = scope.union(*values)
        code, *rest = self.align(values, whole)
        for other in rest:
            code = infix("&", code, other)
        if dims := [at for at, index in enumerate(whole) if index not in axes]:
            code = self.dialect.reduce(Op.MAX, Type.BOOL, code, dims)
        return Value(
            self.names.suggest(code, "mask"), tuple(index for index in whole if index in axes)
        )

    def polynomial(self, poly: Poly, scope: Scope) -> Value:
        values = {atom: self(atom, scope) for atom in poly.children}
        for atom, value in values.items():
            if self.is_plain(atom, scope):
                values[atom] = Value(call("int", value.code)) if atom.type is Type.BOOL else value
            elif atom.type not in (Type.INT, Type.I64):
                values[atom] = replace(value, code=self.dialect.convert(value.code, Type.INT))
        axes = scope.union(*values.values())
        code = scalars.polynomial(poly, lambda a: self.align([values[a]], axes)[0], not axes)
        return Value(code, axes)

    def select(self, node: Apply, scope: Scope) -> Value:
        condition, *sides = node.args
        test = self(condition, scope)
        scopes = [self.given(scope, condition), self.given(scope, build.negate(condition))]
        evaluate = self if self.is_plain(node, scope) else self.array
        values = [evaluate(side, inner) for side, inner in zip(sides, scopes, strict=True)]
        axes = scope.union(test, *values)
        if self.is_plain(condition, scope):
            return self.choose(test.code, values, scope)
        return Value(self.dialect.where(*self.align([test, *values], axes)), axes)

    def choose(self, test: Code, sides: Sequence[Value], scope: Scope) -> Value:
        axes = scope.union(*sides)
        axes = sides[0].axes if len(sides[0].axes) == len(axes) else axes
        return Value(choice(test, *(self.spread(side, axes, scope).code for side in sides)), axes)

    def shortcut(self, node: Shortcut, scope: Scope) -> Value:
        allowed = self.given(scope, node.needs)
        tests = [condition.value.code for condition in allowed.conditions[len(scope.conditions) :]]
        for ranges, operand in node.operands:
            finite = self.dialect.finite(self.array(operand, self.enter(allowed, ranges)).code)
            tests.append(self.names.suggest(finite, "finite"))
        test = every(tests)
        assert test is not None
        literal = self.array(node.literal, scope)
        return self.choose(test, [self.array(node.fast, allowed), literal], scope)

    def cast(self, node: Apply, scope: Scope) -> Value:
        (source,), kind = node.args, node.type
        if kind is Type.BOOL:
            return self(build.apply(Op.NE, source, build.const(0, source.type)), scope)
        value = self(source, scope)
        if self.is_plain(node, scope):
            if source.type.is_float:
                return Value(scalars.wrap(call("_truncate", value.code), kind))
            return Value(scalars.operation(node, [value.code]))
        if self.is_plain(source, scope):
            if (kind, source.type.bits) != (Type.F32, 64):
                return Value(self.dialect.scalar(value.code, kind))
            value = self.array(source, scope)  # a Python float in between would round twice
        return replace(value, code=self.dialect.convert(value.code, kind))

    def apply(self, node: Apply, scope: Scope) -> Value:
        op, args, dialect = node.op, node.args, self.dialect
        kind, plain = args[0].type, self.is_plain(node, scope)
        if node.type is Type.BOOL and kind is Type.INT:
            left, symbol, right = comparison(node)
            values = [self(left, scope), self(right, scope)]
            axes = scope.union(*values)
            return Value(infix(symbol, *self.align(values, axes), cheap=not axes), axes)
        if op is Op.ADD and kind.is_float and (fused := self.multiply_add(node, scope)):
            return fused
        if node.type is Type.BOOL and op in (Op.AND, Op.OR):
            open_if = args[0] if op is Op.AND else build.negate(args[0])
            values = [self(args[0], scope), self(args[1], self.given(scope, open_if))]
        elif plain or op not in (Op.DIV, Op.MIN, Op.MAX, Op.SHL, Op.SHR, Op.REM, Op.FLOORDIV):
            values = [self(arg, scope) for arg in args]
        else:
            return self.apply_typed(node, scope)
        axes = scope.union(*values)
        codes = self.align(values, axes)
        if plain:
            return Value(scalars.operation(node, codes))
        if op in (Op.NEG, Op.NOT):
            into = dialect.spell("negative") if op is Op.NEG else ""
            return Value(prefix("-" if op is Op.NEG else "~", *codes, into=into), axes)
        typed = op in _UFUNCS and not self.is_plain(args[0], scope)
        if op in (Op.ADD, Op.MUL) and not (typed or dialect.has_unsigned):
            typed, codes = True, codes[::-1]  # PyTorch's functions want the tensor first
        into = (
            dialect.spell(_UFUNCS[op]) if typed or (op in _UFUNCS and dialect.has_unsigned) else ""
        )
        return Value(infix(op.value, *codes, into=into), axes)

    def multiply_add(self, node: Apply, scope: Scope) -> Value | None:
        """`c + a * b` in one pass over memory."""
        name, indices = self.dialect.multiply_add, node.indices
        for addend, product in (node.args, node.args[::-1]) if name and indices else ():
            if isinstance(product, Apply) and product.op is Op.MUL and product.indices == indices:
                values = [self.array(arg, scope) for arg in (addend, *product.args)]
                axes = scope.union(*values)
                # It is vectorised only if at most one operand is repeated along a row.
                if sum(axes[-1:] != value.axes[-1:] for value in values) <= 1:
                    return Value(self.dialect.function(name, *self.align(values, axes)), axes)
        return None

    def apply_typed(self, node: Apply, scope: Scope) -> Value:
        """The operations that go wrong, in some framework, with a plain number on the left."""
        op, (left, right), kind, dialect = node.op, node.args, node.type, self.dialect
        divides = op in (Op.DIV, Op.REM) and not kind.is_float
        if divides and (lowered := division(node, dialect.has_unsigned)):
            return self(lowered, scope)
        extreme = op in (Op.MIN, Op.MAX)
        whole = not kind.is_float and op in (Op.DIV, Op.FLOORDIV)
        checked = whole and (op is Op.DIV or not build.number(right))
        values = [
            self.array(left, scope),
            (self.array if extreme or checked else self)(right, scope),
        ]
        axes = scope.union(*values)
        codes = self.align(values, axes)
        if extreme:
            name = f"f{op.value}" if kind.is_float else f"{op.value}imum"
            return Value(dialect.function(name, *codes), axes)
        if kind.is_float:
            return Value(dialect.divide(*codes), axes)
        if checked:
            return Value(call("_divide" if op is Op.DIV else "_floor_divide", *codes), axes)
        return Value(infix(op.value, *codes, into=dialect.spell(_UFUNCS[op])), axes)
