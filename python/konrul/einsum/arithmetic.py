"""What each operator does to numbers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from konrul.einsum.expr import Op
from konrul.einsum.types import Number, Type


def _divide(a: Number, b: Number) -> Number:
    if isinstance(a, int) and isinstance(b, int):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return a / b if b else a * math.copysign(math.inf, b)


_OPERATORS: dict[Op, Callable[..., Any]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.DIV: _divide,
    Op.REM: lambda a, b: a - b * _divide(a, b),
    Op.FLOORDIV: operator.floordiv,
    Op.NEG: operator.neg,
    Op.SHL: lambda a, b: a << (b & 63),
    Op.SHR: lambda a, b: a >> (b & 63),
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.NOT: operator.not_,
    Op.MIN: lambda a, b: b if b < a or math.isnan(a) else a,
    Op.MAX: lambda a, b: b if b > a or math.isnan(a) else a,
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.EQ: operator.eq,
    Op.NE: operator.ne,
    Op.SELECT: lambda condition, then, otherwise: then if condition else otherwise,
    Op.CAST: lambda a: a,
}


def compute(op: Op, kind: Type, *args: Number) -> Number:
    """The result of type `kind`. Raises ZeroDivisionError where an integer is divided by zero."""
    return kind.convert(_OPERATORS[op](*args))
