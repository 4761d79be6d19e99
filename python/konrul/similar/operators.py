"""A program's operators on whole columns of numbers. None of them fails.

Every float is a double here, so that the order of a sum hardly shows in its value.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

from konrul.einsum.expr import Op
from konrul.einsum.types import Type

Column: TypeAlias = NDArray[Any]

UFUNCS: dict[Op, np.ufunc] = {
    Op.ADD: np.add,
    Op.SUB: np.subtract,
    Op.MUL: np.multiply,
    Op.DIV: np.divide,
    Op.REM: np.fmod,
    Op.FLOORDIV: np.floor_divide,
    Op.NEG: np.negative,
    Op.SHL: np.left_shift,
    Op.SHR: np.right_shift,
    Op.AND: np.bitwise_and,
    Op.OR: np.bitwise_or,
    Op.XOR: np.bitwise_xor,
    Op.NOT: np.invert,
    Op.MIN: np.fmin,
    Op.MAX: np.fmax,
    Op.LT: np.less,
    Op.LE: np.less_equal,
    Op.EQ: np.equal,
    Op.NE: np.not_equal,
}
# NumPy has each of the others under C's name.
_LIBM: dict[str, Callable[..., Column]] = {
    "erf": special.erf,
    "erfc": special.erfc,
    "round": lambda a: np.trunc(a + np.copysign(0.5, a)),
    "fma": lambda a, b, c: a * b + c,
}
_LARGEST = float(1 << 62)


def convert(values: Column, kind: Type) -> Column:
    if values.dtype.kind == "f" and not kind.is_float and kind is not Type.BOOL:
        values = np.nan_to_num(values).clip(-_LARGEST, _LARGEST).astype(np.int64)
    return values.astype(np.float64 if kind.is_float else kind.dtype, copy=False)


def operate(op: Op, kind: Type, *args: Column) -> Column:
    """An integer that is divided by zero gives zero."""
    if op is Op.CAST:
        return convert(args[0], kind)
    if op is Op.SELECT:
        return np.where(*args)
    if op is Op.DIV and not kind.is_float:
        return convert((args[0] - np.fmod(*args)) // args[1], kind)
    return convert(UFUNCS[op](*args), kind)


def call(function: str, kind: Type, *args: Column) -> Column:
    return convert((_LIBM.get(function) or getattr(np, function))(*args), kind)
