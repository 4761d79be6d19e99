"""Drawing random einsums."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from konrul.einsum.syntax import (
    RETURN,
    Binder,
    Equation,
    Function,
    Name,
    Number,
    Operation,
    Reduction,
    Tensor,
    Term,
    children,
    free_names,
    subterms,
)
from konrul.einsum.types import Type

OUTPUT = "out"
ZERO = Number("0")
_ELEMENTS = [Type.F32, Type.F64] * 4 + [Type.I32] + [kind for kind in Type if kind.is_integer]
_RANKS = (8, 36, 30, 14, 8, 4)  # how often the target has each rank
_LEAVES = (5, 14, 18, 16, 12, 9, 7, 5, 4, 3, 2, 2, 1, 1, 0.5, 0.5, 0.5, 0.5)
_SHIFTS = ("<<", ">>")
_FLOAT_OPERATORS = "+++--****/"
_INTEGER_OPERATORS = (*(_FLOAT_OPERATORS * 4), "%", "&", "|", "^", *_SHIFTS)


@dataclass(frozen=True)
class Einsum:
    """A plain assignment with explicit sums, on data of one type."""

    equation: Equation
    element: Type

    @property
    def family(self) -> str:
        """The same for einsums that differ only by renaming, commutation, constants or type."""
        free = free_names(self.equation.target)

        def shape(term: Term) -> str:
            if isinstance(term, Name):
                return str(free.index(term.name)) if term.name in free else "name"
            parts = list(map(shape, children(term)))
            head = term.symbol if isinstance(term, Operation) else type(term).__name__
            return f"{head}({','.join(sorted(parts) if head in ('+', '*') else parts)})"

        return f"{shape(self.equation.target)}={shape(self.equation.value)}"


def draw(chance: Random) -> Einsum:
    return _Drawer(chance).einsum()


class _Drawer:
    def __init__(self, chance: Random) -> None:
        self.chance, self.element = chance, chance.choice(_ELEMENTS)
        self.count = 0
        self.drawn: list[Term] = []  # terms that may appear again
        self.free = [f"i{n}" for n in range(self.weighted(_RANKS))]
        subscripts = tuple(map(Name, self.free)) or (ZERO,)
        returns = not self.free and self.often(0.7)
        self.target: Name | Tensor = RETURN if returns else Tensor(OUTPUT, subscripts)

    def often(self, probability: float) -> bool:
        return self.chance.random() < probability

    def weighted(self, weights: Sequence[float]) -> int:
        return self.chance.choices(range(len(weights)), weights)[0]

    def fresh(self, prefix: str) -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    def einsum(self) -> Einsum:
        if self.free and self.often(0.42):
            leaves = 1 + self.weighted(_LEAVES[: 24 // len(self.free)])
            value = self.expression(self.free, leaves, reads_target=True)
            if self.often(0.15):
                value = Operation(self.chance.choice("++-*/"), (self.target, value))
            elif self.often(0.01):
                value = ZERO
        else:
            value = self.around(self.total(self.free))
        return Einsum(Equation(self.target, value), self.element)

    def around(self, value: Term) -> Term:
        """What is done to a sum before it is stored."""
        for _ in range(self.weighted((42, 30, 20, 8))):
            if self.often(0.08) and self.element.is_float:
                value = self.call(value)
                continue
            other = (
                self.total(self.free)
                if self.often(0.05)
                else self.expression(self.free, 1 + self.weighted((7, 3, 1)), True, scalars=0.5)
            )
            value = self.combined(value, other, self.chance.choice("+++-***/"))
        if self.target != RETURN and self.often(0.2):
            value = Operation(self.chance.choice("+++-"), (self.target, value))
        return value

    def total(self, outer: Sequence[str], nested: bool = False) -> Term:
        count = 1 + self.weighted((1,) if nested or len(outer) > 4 else (68, 26, 6))
        summed = [self.fresh("k") for _ in range(count)]
        indices = [*outer, *summed]
        factors = [self.factor(axes) for axes in self.shares(outer, summed)]
        if self.often(0.08):
            factors.append(factors[-1])
        if self.often(0.15):
            factors.append(self.leaf([], False, 1))
        if not nested and len(indices) < 6 and self.often(0.1):
            factors.append(self.total(indices, nested=True))
        self.chance.shuffle(factors)
        body = factors[0]
        for factor in factors[1:]:
            body = self.combined(body, factor, "*" if self.often(0.88) else self.operator())
        return Reduction("sum", tuple(map(Binder, summed)), body)

    def shares(self, outer: Sequence[str], summed: Sequence[str]) -> list[list[str]]:
        """The indices of each factor of a contraction."""
        shares: list[list[str]] = [[] for _ in range(1 + self.weighted((20, 62, 15, 3)))]
        for index in (*outer, *summed):
            uses = self.weighted((0, 2, 7, 1) if index in summed else (1, 16, 3))
            for share in self.chance.sample(shares, min(uses, len(shares))):
                share.append(index)
        return [share for share in shares if share]

    def factor(self, indices: Sequence[str]) -> Term:
        factor: Term = self.tensor(indices)
        if self.often(0.12):
            other = self.expression(indices, 1 + self.weighted((4, 1)), False)
            factor = self.combined(factor, other, self.operator())
        return self.call(factor) if self.element.is_float and self.often(0.04) else factor

    def combined(self, one: Term, other: Term, symbol: str) -> Term:
        if symbol in _SHIFTS:  # a shift by data is seldom defined
            symbol = "*"
        return Operation(symbol, (one, other) if self.often(0.6) else (other, one))

    def operator(self) -> str:
        return self.chance.choice(_FLOAT_OPERATORS if self.element.is_float else _INTEGER_OPERATORS)

    def expression(
        self, indices: Sequence[str], leaves: int, reads_target: bool, scalars: float = 0.35
    ) -> Term:
        if leaves == 1:
            term = self.leaf(indices, reads_target, scalars)
        else:
            split = leaves - 1 if self.often(0.4) else self.chance.randrange(1, leaves)
            left = self.expression(indices, split, reads_target, scalars)
            right = self.expression(indices, leaves - split, reads_target, scalars)
            if leaves < 5 and self.often(0.06):
                right = left
            if isinstance(left, Number) and isinstance(right, Number):  # clang would fold them
                right = Name(self.fresh("s"))
            term = self.joined(left, right)
            if leaves == 2 and reads_target:
                self.drawn.append(term)
        if isinstance(term, Number) or not self.often(0.07):
            return term
        return (
            self.call(term)
            if self.element.is_float and self.often(0.6)
            else Operation("-", (term,))
        )

    def joined(self, left: Term, right: Term) -> Term:
        kind, plain = self.element, isinstance(left, Tensor) and isinstance(right, Tensor | Name)
        if plain and left != right and self.often(0.05):
            right = ZERO if self.often(0.4) else right
            test = Operation(self.chance.choice(("<", ">", "<=", ">=")), (left, right))
            return Operation("?", (test, *self.chance.sample((left, right), 2)))
        if plain and kind.is_float and self.often(0.05):
            return Function(self.libm("pow", "atan2", "hypot"), (left, right))
        if plain and kind.is_signed and kind.bits < 64 and self.often(0.05):
            left = Function(Type.F64 if kind.is_float else Type.I64, (left,))
        elif kind.bits < 32 and isinstance(left, Operation) and self.often(0.1):
            left = Function(kind, (left,))
        symbol = self.operator()
        if symbol in _SHIFTS:
            left, right = right if isinstance(left, Number) else left, Number("3")
        return Operation(symbol, (left, right))

    def libm(self, *names: str) -> str:
        return self.chance.choice(names) + "f" * (self.element is Type.F32)

    def call(self, operand: Term) -> Term:
        if any(isinstance(t, Function) and t.name == Type.F64 for t in subterms(operand)):
            return operand
        return Function(self.libm("sqrt", "exp", "log", "tanh", "sin", "cos"), (operand,))

    def leaf(self, indices: Sequence[str], reads_target: bool, scalars: float) -> Term:
        if reads_target and self.drawn and self.often(min(0.6, 0.07 * len(self.drawn))):
            return self.chance.choice(self.drawn)
        if reads_target and self.target != RETURN and self.often(0.12):
            return self.target
        leaf: Term
        if indices and not self.often(scalars):
            some = self.chance.randint(1, len(indices)) if self.often(0.4) else len(indices)
            leaf = self.tensor(self.chance.sample(indices, some))
        elif self.often(0.5):
            leaf = Name(self.fresh("s"))
        else:
            value = self.chance.randrange(1, 100)
            leaf = Number(repr(value / 4 if self.element.is_float else value))
        self.drawn += [leaf] * reads_target
        return leaf

    def tensor(self, indices: Sequence[str]) -> Tensor:
        axes = self.chance.sample(indices, len(indices)) if self.often(0.6) else sorted(indices)
        subscripts: list[Term] = list(map(Name, axes))
        if len(axes) == 1 and self.often(0.03):
            subscripts *= 2  # a diagonal
        return Tensor(self.name_for(len(subscripts)), tuple(subscripts))

    def name_for(self, rank: int) -> str:
        """Now and then a tensor appears again, with other subscripts."""
        name = f"t{self.count}r{rank}"
        return name if self.often(0.1) else f"{self.fresh('t')}r{rank}"
