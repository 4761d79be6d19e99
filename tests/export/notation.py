"""Operators for writing programs by hand, with C's conversions."""

from dataclasses import dataclass

from konrul.einsum import build
from konrul.einsum.expr import (
    TRUE,
    Array,
    Call,
    Expr,
    Index,
    Load,
    NotNull,
    Op,
    Poly,
    Range,
    Scalar,
    Storage,
)
from konrul.einsum.program import Accumulate, Assign, Program, Return, Signature, statements
from konrul.einsum.types import Type, common
from konrul.export.plan.traverse import nodes


def binary(op, swap=False):
    def method(self, other):
        a, b = self.expr, other.expr if isinstance(other, E) else build.const(other, self.expr.type)
        if a.type is not b.type:
            kind = common(a.type, b.type)
            a, b = build.cast(a, kind), build.cast(b, kind)
        return E(build.apply(op, *((b, a) if swap else (a, b))))

    return method


@dataclass(frozen=True)
class E:
    expr: Expr

    __add__, __radd__ = binary(Op.ADD), binary(Op.ADD, True)
    __sub__, __rsub__ = binary(Op.SUB), binary(Op.SUB, True)
    __mul__, __rmul__ = binary(Op.MUL), binary(Op.MUL, True)
    __truediv__, __rtruediv__ = binary(Op.DIV), binary(Op.DIV, True)
    __floordiv__, __mod__, __rshift__ = binary(Op.FLOORDIV), binary(Op.REM), binary(Op.SHR)
    __lt__, __gt__ = binary(Op.LT), binary(Op.LT, True)
    __le__, __ge__ = binary(Op.LE), binary(Op.LE, True)
    __and__, __or__ = binary(Op.AND), binary(Op.OR)
    equals, differs, least, greatest = map(binary, (Op.EQ, Op.NE, Op.MIN, Op.MAX))

    def __neg__(self):
        return E(build.apply(Op.NEG, self.expr))

    def to(self, kind):
        return E(build.cast(self.expr, Type(kind)))

    def upto(self, stop, start=0):
        return Range(self.expr.atom, poly(start), poly(stop))


@dataclass(frozen=True)
class A:
    array: Array

    def __getitem__(self, at):
        return E(Load(self.array, tuple(map(poly, at if isinstance(at, tuple) else (at,)))))

    @property
    def given(self):
        return E(NotNull(self.array.name))


def poly(value):
    return Poly.of(value.expr if isinstance(value, E) else value)


def indices(names):
    return [E(Poly.of(Index(name))) for name in names.split()]


def sizes(names):
    return [E(Poly.of(Scalar(name, Type.I32))) for name in names.split()]


def scalars(kind, names):
    return [E(Scalar(name, Type(kind))) for name in names.split()]


def arrays(kind, names, storage=Storage.POINTER):
    return [A(Array(name, Type(kind), storage)) for name in names.split()]


def where(condition, then, otherwise):
    kind = (then if isinstance(then, E) else otherwise).expr.type
    sides = (s.expr if isinstance(s, E) else build.const(s, kind) for s in (then, otherwise))
    return E(build.select(condition.expr, *sides))


def over(op):
    return lambda *args: E(build.reduction(op, args[:-1], args[-1].expr))


total, product, least, greatest = map(over, (Op.ADD, Op.MUL, Op.MIN, Op.MAX))


def libm(name, *args):
    return E(Call(name, tuple(arg.expr for arg in args), args[0].expr.type))


def assign(target, value, *ranges, guard=None, kind=Assign):
    value = value.expr if isinstance(value, E) else build.const(value, target.expr.type)
    return kind(
        target.expr, build.cast(value, target.expr.type), ranges, guard.expr if guard else TRUE
    )


def add(target, value, *ranges, guard=None):
    return assign(target, value, *ranges, guard=guard, kind=Accumulate)


def program(*body, name="kernel", **parts):
    """Its parameters are whatever the body names, in alphabetical order."""
    found = [node.array if isinstance(node, Load) else node for node in nodes(body)]
    own = (Storage.TEMPORARY, Storage.TABLE)
    named = [
        n for n in found if isinstance(n, Scalar | Array) and getattr(n, "storage", 0) not in own
    ]
    parameters = tuple(sorted({node.name.partition(".")[0] for node in named}))
    returns = next((s.value.type for s in statements(body) if isinstance(s, Return)), None)
    return Program(Signature(name, parameters, returns), body, **parts)
