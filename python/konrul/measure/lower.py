"""Lowering one statement to a loop nest in LLVM IR, for the pass to measure. It is never run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

from llvmlite import ir

from konrul.einsum import build
from konrul.einsum.expr import (
    COMPARISONS,
    Apply,
    Array,
    Call,
    Const,
    Expr,
    Load,
    NotNull,
    Op,
    Poly,
    Range,
    Reduce,
    Scalar,
    Storage,
)
from konrul.einsum.program import Accumulate, Return, Write, expressions
from konrul.einsum.types import Type
from konrul.frontend import llvm
from konrul.measure.features import Features, read_features

_NAME = "candidate"
_SIZE = ir.IntType(64)
_FLOAT = {Op.ADD: "fadd", Op.SUB: "fsub", Op.MUL: "fmul", Op.DIV: "fdiv", Op.NEG: "fneg"}
_UNSIGNED = {
    Op.ADD: "add",
    Op.SUB: "sub",
    Op.MUL: "mul",
    Op.DIV: "udiv",
    Op.REM: "urem",
    Op.NEG: "neg",
    Op.SHL: "shl",
    Op.SHR: "lshr",
    Op.NOT: "not_",
    Op.AND: "and_",
    Op.OR: "or_",
    Op.XOR: "xor",
}
_SIGNED = _UNSIGNED | {Op.DIV: "sdiv", Op.FLOORDIV: "sdiv", Op.REM: "srem", Op.SHR: "ashr"}


def measure(statement: Write | Return) -> Features | None:
    """None if optimisation leaves nothing of it."""
    module = llvm.parse(lower(statement).encode(), _NAME)
    return next(iter(read_features(module.measure(_NAME))), None)


def lower(statement: Write | Return) -> str:
    free = {node for expr in expressions(statement) for node in expr.free}
    inputs = sorted(
        (n for n in free if isinstance(n, Array | Scalar | NotNull)), key=lambda n: n.order
    )
    returns = _type(statement.value.type) if isinstance(statement, Return) else ir.VoidType()
    kinds = [_pointer(node) if isinstance(node, Array) else _type(node.type) for node in inputs]
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(returns, kinds), _NAME)
    for argument, node in zip(function.args, inputs, strict=True):
        argument.name = node.name
    lowering = _Lowering(function, dict(zip(inputs, function.args, strict=True)))
    lowering.statement(statement)
    return str(module)


def _type(kind: Type) -> Any:
    if kind.is_float:
        return ir.FloatType() if kind is Type.F32 else ir.DoubleType()
    return ir.IntType(kind.bits)


def _pointer(array: Array) -> Any:
    row = _type(array.type).as_pointer()
    return row.as_pointer() if array.storage is Storage.ROWS else row


class _Lowering:
    def __init__(self, function: Any, values: dict[object, Any]) -> None:
        self.function = function
        self.code = ir.IRBuilder(function.append_basic_block())
        self.values = values

    def statement(self, statement: Write | Return) -> None:
        if isinstance(statement, Return):
            self.code.ret(self.value(statement.value))
            return
        target, value = statement.target, statement.value
        if isinstance(statement, Accumulate):
            value = Apply(Op.ADD, (target, value), value.type)
        with self.loops(statement.ranges), self.code.if_then(self.value(statement.guard)):
            self.code.store(self.value(value), self.address(target))
        self.code.ret_void()

    @contextmanager
    def loops(self, ranges: Sequence[Range]) -> Iterator[None]:
        if not ranges:
            yield
            return
        code, first = self.code, ranges[0]
        start, stop, before = self.value(first.start), self.value(first.stop), code.block
        header, body, after = (self.function.append_basic_block() for _ in range(3))
        code.branch(header)
        code.position_at_end(header)
        index = self.values[first.index] = code.phi(_SIZE)
        index.add_incoming(start, before)
        code.cbranch(code.icmp_signed("<", index, stop), body, after)
        code.position_at_end(body)
        with self.loops(ranges[1:]):
            yield
        index.add_incoming(code.add(index, _SIZE(1), flags=["nsw"]), code.block)
        code.branch(header)
        code.position_at_end(after)

    def address(self, load: Load) -> Any:
        pointer = self.values[load.array]
        if load.array.storage is Storage.ROWS:
            pointer = self.code.load(
                self.code.gep(pointer, [self.value(load.subscripts[0])], inbounds=True)
            )
        return self.code.gep(pointer, [self.value(s) for s in load.subscripts[-1:]], inbounds=True)

    def value(self, expr: Expr) -> Any:
        code = self.code
        match expr:
            case Const(number, kind):
                return _type(kind)(number)
            case Poly(terms):
                products = (
                    reduce(
                        lambda a, b: code.mul(a, b, flags=["nsw"]),
                        map(self.size, atoms),
                        _SIZE(factor),
                    )
                    for atoms, factor in terms
                )
                return reduce(lambda a, b: code.add(a, b, flags=["nsw"]), products, _SIZE(0))
            case Load():
                return code.load(self.address(expr))
            case Call(function, args, kind):
                name = function + "f" * (kind is Type.F32)
                signature = ir.FunctionType(_type(kind), [_type(kind)] * len(args))
                callee = code.module.globals.get(name) or ir.Function(code.module, signature, name)
                return code.call(callee, list(map(self.value, args)))
            case Apply(Op.CAST, (inner,), kind):
                return self.convert(self.value(inner), inner.type, kind)
            case Apply(op, args):
                return self.operate(op, args[-1].type, *map(self.value, args))
            case Reduce(op, ranges, body):
                with code.goto_entry_block():
                    total = code.alloca(_type(body.type))
                code.store(self.value(build.identity(op, body.type)), total)
                with self.loops(ranges):
                    term = self.value(body)
                    code.store(self.operate(op, body.type, code.load(total), term), total)
                return code.load(total)
        return self.values[expr]

    def size(self, atom: Expr) -> Any:
        return self.convert(self.value(atom), atom.type, Type.INT)

    def operate(self, op: Op, kind: Type, *args: Any) -> Any:
        code = self.code
        compare = (
            code.fcmp_ordered
            if kind.is_float
            else code.icmp_signed
            if kind.is_signed
            else code.icmp_unsigned
        )
        if op is Op.SELECT:
            return code.select(*args)
        if op in COMPARISONS:
            return compare(op.value, *args)
        if op in (Op.MIN, Op.MAX):
            return code.select(compare("<" if op is Op.MIN else ">", *args), *args)
        return getattr(
            code, (_FLOAT if kind.is_float else _SIGNED if kind.is_signed else _UNSIGNED)[op]
        )(*args)

    def convert(self, value: Any, source: Type, kind: Type) -> Any:
        if source.is_float and kind.is_float:
            name = "fpext" if kind.bits > source.bits else "fptrunc"
        elif source.is_float:
            name = "fptosi" if kind.is_signed else "fptoui"
        elif kind.is_float:
            name = "sitofp" if source.is_signed else "uitofp"
        else:
            name = "trunc" if kind.bits <= source.bits else "sext" if source.is_signed else "zext"
        return getattr(self.code, name)(value, _type(kind))
