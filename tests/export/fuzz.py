"""Random programs over the whole language."""

import random
from math import inf, nan

import numpy as np
from export.notation import program
from export.oracle import arguments, inputs
from konrul.einsum import build
from konrul.einsum.expr import (
    FALSE,
    TRUE,
    ZERO,
    Array,
    Call,
    Index,
    Load,
    Op,
    Poly,
    Range,
    Scalar,
    Storage,
)
from konrul.einsum.program import Accumulate, Assign, Disjoint, If, Loop, Return
from konrul.einsum.types import Type
from konrul.export.plan.traverse import arrays, written

KINDS = [Type.F32, Type.F64, Type.I32] * 3 + [kind for kind in Type if kind.is_integer]
SIZES = [Poly.of(Scalar(name, Type.I32)) for name in "mnp"]
STRIDE = Poly.of(Scalar("inc", Type.I32))
PLACES = Array("places", Type.I32, Storage.POINTER)
LENGTH = 300


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick, self.chance = self.rng.choice, lambda p: self.rng.random() < p

    def program(self):
        body = [self.statement([], 1) for _ in range(self.pick([1, 1, 2, 3]))]
        if self.chance(0.3):
            body.append(Return(self.value(self.pick(KINDS), [], 3)))
        outputs = written(body)
        pairs = (
            Disjoint(output, other, FALSE if other in outputs else TRUE)
            for output in outputs
            for other in arrays(body)
            if other is not output
        )
        return program(*body, preconditions=tuple(pairs))

    def statement(self, scope, depth):
        if depth and self.chance(0.1):
            sides = [(self.statement(scope, 0),) for _ in range(self.pick([1, 2]))]
            return If(self.condition(scope, 1), *sides)
        if depth and self.chance(0.1):
            r = Range(Index("t"), ZERO, self.pick(SIZES))
            return Loop(r, tuple(self.statement([*scope, Poly.of(r.index)], 0) for _ in range(2)))
        ranges, inner = self.ranges("ij"[: self.pick([0, 1, 1, 2, 2])], scope)
        kind = self.pick(KINDS)
        guard = self.condition(inner, 1) if self.chance(0.2) else build.all_of([])
        value = self.value(kind, inner, 3)
        if self.chance(0.35):
            return Accumulate(self.load(kind, inner), value, ranges, guard)
        strides = self.rng.sample([self.pick([1, -1]), self.pick([16, -16])], len(ranges))
        at = sum((Poly.of(r.index) * s for r, s in zip(ranges, strides, strict=True)), Poly.of(140))
        return Assign(Load(self.array(kind), (at,)), value, ranges, guard)

    def ranges(self, names, scope):
        ranges = []
        for name in names:
            start, stop = Poly.of(self.pick([0, 0, 0, 1, -1])), self.pick([*SIZES, Poly.of(3)])
            if scope and self.chance(0.3):
                outer = self.pick(scope)
                start, stop = self.pick(
                    [
                        (start, outer + self.pick([0, 1])),
                        (outer, stop),
                        (outer - 1, outer + 2),
                        (build.maximum(outer - 1), build.minimum(outer + 2, stop)),
                        (self.place(outer), self.place(outer + 1)),
                    ]
                )
            ranges.append(Range(Index(name), start, stop))
            scope = [*(i for i in scope if i.atom is not Index(name)), Poly.of(Index(name))]
        return tuple(ranges), scope

    def place(self, at):
        return Poly.of(Load(PLACES, (at + 20,)))

    def array(self, kind):
        return Array(f"{self.pick('xy')}_{kind}", kind, Storage.POINTER)

    def load(self, kind, scope):
        at = Poly.of(self.pick([100] * 12 + [0, 1, LENGTH - 3]))
        for index in (index for index in scope if self.chance(0.75)):
            if self.chance(0.15):
                index = self.pick([self.place(index), build.floordiv(index, 2), index * index])
            at += index * self.pick([1, 1, -1, 2, STRIDE, self.pick(SIZES)])
        return Load(self.array(kind), (at,))

    def condition(self, scope, depth):
        if depth and self.chance(0.25):
            both = (self.condition(scope, depth - 1) for _ in range(2))
            return build.apply(self.pick([Op.AND, Op.OR]), *both)
        op = self.pick([Op.LT, Op.LE, Op.EQ, Op.NE])
        if self.chance(0.5):
            return build.apply(op, *(self.pick([*scope, *scope, *SIZES, ZERO]) for _ in range(2)))
        kind = self.pick(KINDS)
        return build.apply(op, self.load(kind, scope), self.value(kind, scope, 0))

    def value(self, kind, scope, depth):
        def operand(kind=kind):
            return self.value(kind, scope, depth - 1)

        inner = ["arithmetic"] * 3 + ["reduce", "product", "select", "cast", "special"]
        match self.pick(
            [*inner, "load"] if depth else ["load"] * 6 + ["constant", "scalar", "index"]
        ):
            case "constant":
                return build.const(self.pick([0, 1, 2, -3, 7]), kind)
            case "scalar":
                return Scalar(f"s_{kind}", kind)
            case "index":
                return build.cast(self.pick([*scope, *SIZES]), kind)
            case "arithmetic":
                op = self.pick([Op.ADD, Op.SUB, Op.MUL, Op.MIN, Op.MAX])
                return build.apply(op, operand(), operand())
            case "select":
                return build.select(self.condition(scope, 1), operand(), operand())
            case "cast":
                sources = [k for k in KINDS if k.is_integer and (kind.is_integer or k.bits == 8)]
                if self.chance(0.2):
                    return build.cast(self.condition(scope, 0), kind)
                return build.cast(operand(self.pick(sources + [Type.F32] * kind.is_float)), kind)
            case "reduce":
                ranges, inside = self.ranges(self.rng.sample("klj", self.pick([1, 1, 2])), scope)
                op = self.pick([Op.ADD, Op.ADD, Op.MIN, Op.MAX] + [Op.MUL] * kind.is_integer)
                return build.reduction(op, ranges, self.value(kind, inside, depth - 1))
            case "product":
                return self.product(kind, scope)
            case "special":
                return self.special(kind, operand(), operand())
        return self.load(kind, scope)

    def product(self, kind, scope):
        ranges, inside = self.ranges("kl"[: self.pick([1, 1, 2])], scope)
        term = self.load(kind, inside)
        for _ in range(self.pick([1, 1, 2])):
            term = build.apply(Op.MUL, term, self.load(kind, inside))
        if self.chance(0.25):
            term = build.select(self.condition(inside, 1), term, build.const(0, kind))
        return build.reduction(Op.ADD, ranges, term)

    def special(self, kind, a, b):
        if kind.is_float:
            four = build.const(4, kind)
            calls = [Call(name, (a,), kind) for name in ("fabs", "floor", "round")]
            return self.pick([*calls, build.apply(Op.NEG, a), build.apply(Op.DIV, a, four)])
        op = self.pick([Op.DIV, Op.DIV, Op.REM, Op.SHL, Op.SHR, Op.AND, Op.OR, Op.XOR, Op.NEG])
        if op is Op.NEG:
            return build.apply(op, a)
        if op in (Op.SHL, Op.SHR):
            return build.apply(op, a, build.apply(Op.AND, b, build.const(7, kind)))
        if op in (Op.DIV, Op.REM) and self.chance(0.5):
            return build.apply(op, a, build.const(self.pick([3, 8, 100]), kind))
        zero = build.const(0, kind)
        return build.select(build.apply(Op.NE, b, zero), build.apply(op, a, b), zero)

    def arguments(self, program):
        rng = np.random.default_rng(self.rng.getrandbits(32))
        given = {size.atom.name: self.pick([-1, 0, 1, 2, 3, 3, 4, 5]) for size in SIZES}
        given |= {"inc": self.pick([-3, -1, 0, 1, 5]), "places": rng.integers(0, 6, LENGTH)}
        values = arguments(program, given, rng, LENGTH)
        for node in inputs(program):
            if isinstance(node, Array) and node is not PLACES and self.chance(0.4):
                data = values[node.name]
                if node.type.is_float:
                    data[rng.integers(0, LENGTH, 30)] = rng.choice([nan, inf, -inf], 30)
                else:
                    data[:] = rng.integers(node.type.lowest, node.type.highest, LENGTH, data.dtype)
        return values
