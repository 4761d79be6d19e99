"""The libm functions that a program may call. A row here is all that a new one needs."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Function:
    """`name` is C's, for doubles. The others are the same function's names in each framework.

    Where a framework has none, or one that is wrong at the edges, the exporter has a helper.
    """

    name: str
    numpy: str | None
    torch: str | None
    arity: int = 1


def _same(name: str, arity: int = 1) -> Function:
    return Function(name, name, name, arity)


FUNCTIONS = {
    function.name: function
    for function in (
        *map(_same, ["sqrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"]),
        *map(_same, ["sin", "cos", "tan", "tanh", "floor", "ceil", "trunc"]),
        *(Function(f"a{f}", f"arc{f}", f"a{f}") for f in ["sin", "cos", "tan"]),
        *(Function(f"a{f}h", f"arc{f}h", f"a{f}h") for f in ["sin", "cos", "tan"]),
        *(_same(name, 2) for name in ["hypot", "copysign"]),
        Function("fabs", "abs", "abs"),
        Function("rint", "rint", "round"),
        Function("atan2", "arctan2", "atan2", 2),
        Function("pow", None, "pow", 2),
        Function("fmod", "fmod", None, 2),
        *(Function(name, name, None) for name in ["sinh", "cosh"]),
        Function("cbrt", "cbrt", None),
        Function("erf", None, "erf"),
        Function("erfc", None, "erfc"),
        Function("round", None, None),
        Function("fma", None, None, 3),
    )
}
