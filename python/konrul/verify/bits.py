"""Equality of integer expressions, by Z3's bit-vectors. Loads and reductions are unknowns."""

from __future__ import annotations

import operator
from functools import cache
from typing import Any

from konrul.einsum.expr import COMPARISONS, Apply, Const, Expr, Op
from konrul.einsum.types import Type
from konrul.summary import smt
from konrul.summary.normal import normal


def same_bits(left: Expr, right: Expr) -> bool:
    import z3

    signed: dict[Op, Any] = {
        Op.ADD: operator.add,
        Op.SUB: operator.sub,
        Op.MUL: operator.mul,
        Op.NEG: operator.neg,
        Op.AND: operator.and_,
        Op.OR: operator.or_,
        Op.XOR: operator.xor,
        Op.SHL: operator.lshift,
        Op.SHR: operator.rshift,
        Op.DIV: operator.truediv,
        Op.REM: z3.SRem,
        Op.LT: operator.lt,
        Op.LE: operator.le,
        Op.EQ: operator.eq,
        Op.NE: operator.ne,
    }
    unsigned = signed | {
        Op.SHR: z3.LShR,
        Op.DIV: z3.UDiv,
        Op.REM: z3.URem,
        Op.LT: z3.ULT,
        Op.LE: z3.ULE,
    }
    unknowns: dict[Expr, Any] = {}

    @cache
    def bits(expr: Expr) -> Any:
        """A condition is one bit."""
        width = expr.type.bits
        if isinstance(expr, Const):
            return z3.BitVecVal(expr.value, width)
        if not isinstance(expr, Apply) or not all(_is_bits(arg.type) for arg in expr.args):
            return unknowns.setdefault(normal(expr), z3.BitVec(f"x{len(unknowns)}", width))
        args, source = list(map(bits, expr.args)), expr.args[-1].type
        table = signed if source.is_signed else unsigned
        match expr.op:
            case Op.CAST if width <= source.bits:
                return z3.Extract(width - 1, 0, args[0])
            case Op.CAST:
                return (z3.SignExt if source.is_signed else z3.ZeroExt)(
                    width - source.bits, args[0]
                )
            case Op.NOT:
                return ~args[0]
            case Op.SELECT:
                return z3.If(args[0] == 1, *args[1:])
            case Op.MIN | Op.MAX:
                return z3.If(table[Op.LT](*args), *(args if expr.op is Op.MIN else args[::-1]))
            case op if op in COMPARISONS:
                return z3.If(table[op](*args), z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))
            # Z3 gives these a value where C gives none, and no proof may lean on it.
            case Op.DIV | Op.REM | Op.SHL | Op.SHR as op:
                fine = args[1] != 0 if op in (Op.DIV, Op.REM) else z3.ULT(args[1], width)
                arbitrary = unknowns.setdefault(normal(expr), z3.BitVec(f"x{len(unknowns)}", width))
                return z3.If(fine, table[op](*args), arbitrary)
        return table[expr.op](*args)

    solver = z3.SolverFor("QF_BV")
    solver.set(rlimit=smt.EFFORT)
    solver.add(bits(left) != bits(right))
    return bool(solver.check() == z3.unsat)


def _is_bits(kind: Type) -> bool:
    return kind.is_integer or kind is Type.BOOL
