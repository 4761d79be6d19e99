"""The edit rules: the paper's a to m, and n, which regroups. None of them keeps the meaning."""

from __future__ import annotations

from dataclasses import dataclass, replace

from konrul.edit.trees import Leaf, Path, at, replaced
from konrul.einsum.syntax import Equation, Name, Number, Operation, Tensor, Term, children

RULES = {
    "a": "replace a name",
    "b": "replace a constant or a tensor",
    "c": "add a tensor",
    "d": "add a constant",
    "e": "remove a tensor",
    "f": "remove a constant",
    "g": "replace an operator",
    "h": "negate",
    "i": "remove a negation",
    "j": "add an index",
    "k": "index a scalar",
    "l": "remove an index",
    "m": "replace an index",
    "n": "regroup",
}


@dataclass(frozen=True)
class Edit:
    rule: str
    result: Equation


def _with(rule: str, equation: Equation, path: Path, new: Term) -> Edit:
    return Edit(rule, replace(equation, value=replaced(equation.value, path, new)))


def replace_operand(equation: Equation, path: Path, new: Leaf) -> Edit:
    renames = not isinstance(new, Number) and children(at(equation.value, path)) == children(new)
    renames &= not isinstance(at(equation.value, path), Number)
    return _with("a" if renames else "b", equation, path, new)


def add_operand(equation: Equation, path: Path, symbol: str, new: Leaf, first: bool) -> Edit:
    old = at(equation.value, path)
    joined = Operation(symbol, (new, old) if first else (old, new))
    return _with("d" if isinstance(new, Number) else "c", equation, path, joined)


def remove_operand(equation: Equation, path: Path) -> Edit | None:
    rule = "f" if isinstance(at(equation.value, path), Number) else "e"
    while path:
        siblings = children(at(equation.value, path[:-1]))
        if len(siblings) > 1:
            return _with(rule, equation, path[:-1], siblings[path[-1] - 1])
        path = path[:-1]
    return None


def replace_operator(equation: Equation, path: Path, symbol: str) -> Edit:
    return _with("g", equation, path, Operation(symbol, children(at(equation.value, path))))


def flip_sign(equation: Equation, path: Path) -> Edit:
    match at(equation.value, path):
        case Operation("-", (operand,)):
            return _with("i", equation, path, operand)
        case operand:
            return _with("h", equation, path, Operation("-", (operand,)))


def set_indices(equation: Equation, path: Path | None, subscripts: tuple[Term, ...]) -> Edit:
    """A path of None is the target."""
    old = equation.target if path is None else at(equation.value, path)
    assert isinstance(old, Name | Tensor)
    new = Tensor(old.name, subscripts) if subscripts else Name(old.name)
    rank = len(children(old))
    rule = (
        "m" if rank == len(subscripts) else "l" if rank > len(subscripts) else "j" if rank else "k"
    )
    return (
        Edit(rule, replace(equation, target=new))
        if path is None
        else _with(rule, equation, path, new)
    )


def regroup(equation: Equation, path: Path, grouped: Term) -> Edit:
    """The same operands, in other brackets, sums and calls."""
    return _with("n", equation, path, grouped)
