"""The words that the model reads and writes, and einsum in those words.

Operators come before their operands, so there are no brackets to balance:
`C[i,j] = alpha * sum(k, A[i,k] * B[k,j])` is `= A[ i, j] * B sum:k * C[ i, k] D[ k, j]`.
"""

from __future__ import annotations

import itertools
import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import reduce

from konrul.einsum import libm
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
    free_names,
)

WINDOW = 160  # the most tokens that the model reads or writes
INDICES = "ijklmnopqr"  # by the depth of the loop
COMPOUND = ("+", "-", "*", "/")
_BINARY = (*COMPOUND, "%", "<<", ">>", "&", "|", "^", "<", "<=", ">", ">=", "==", "!=")


class UnspeakableError(Exception):
    """The words cannot express this function, or these words are no einsum."""


class Role(Enum):
    """What a placeholder stands for, and the placeholders that there are."""

    VARIABLE = tuple(string.ascii_uppercase)
    LOCAL = tuple("stuvwxyz")
    CONSTANT = tuple(f"CONS{n}" for n in range(10))
    UNARY = tuple(f"FUN{n}" for n in range(6))  # a libm function or a conversion
    BINARY = tuple(f"BIN{n}" for n in range(3))


@dataclass
class Legend:
    """The paper's canonical renaming: placeholders are given out in order of appearance."""

    words: dict[tuple[Role, str], str] = field(default_factory=dict)

    def word(self, role: Role, meaning: str) -> str:
        if (role, meaning) not in self.words:
            used = sum(other is role for other, _ in self.words)
            if used == len(role.value):
                raise UnspeakableError(f"more than {used} of role {role.name}")
            self.words[role, meaning] = role.value[used]
        return self.words[role, meaning]

    def constant(self, text: str) -> str:
        return self.word(Role.CONSTANT, text) if float(text) else "0"

    def function(self, name: str, arity: int) -> str:
        """`expf` is `exp`: in einsum, the operands decide the precision."""
        plain = name.removesuffix("f") if name.removesuffix("f") in libm.FUNCTIONS else name
        return self.word(Role.UNARY if arity == 1 else Role.BINARY, plain)

    def meaning(self, word: str) -> tuple[Role, str]:
        for meaning, known in self.words.items():
            if known == word:
                return meaning
        raise UnspeakableError(f"{word} stands for nothing")


def assignment(target: Sequence[str], value: Sequence[str]) -> list[str]:
    """`= x + x y` is shortened to `+= x y`."""
    if value[0] in COMPOUND and value[1 : len(target) + 1] == target:
        return [f"{value[0]}=", *value[1:]]
    return ["=", *target, *value]


def write(equation: Equation, legend: Legend, depths: Mapping[str, int]) -> str:
    """A plain assignment with explicit sums. `depths` are those of the indices' loops."""

    def words(term: Term) -> list[str]:
        match term:
            case Number(text):
                return [legend.constant(text)]
            case Tensor(name, subscripts) if free_names(term):
                axes = (sorted(INDICES[depths[n]] for n in free_names(s)) for s in subscripts)
                text = ", ".join("+ ".join(axis) for axis in axes)
                return f"{legend.word(Role.VARIABLE, name)}[ {text}]".split()
            case Name(name) | Tensor(name):
                return ["return" if term == RETURN else legend.word(Role.VARIABLE, name)]
            case Reduction(name, binders, body):
                return [*sorted(f"{name}:{INDICES[depths[b.name]]}" for b in binders), *words(body)]
            case Function(name, operands):
                head = legend.function(name, len(operands))
            case Operation(symbol, operands):
                head = "neg" if len(operands) == 1 else symbol
        return [head, *itertools.chain.from_iterable(map(words, operands))]

    return " ".join(assignment(words(equation.target), words(equation.value)))


def read(text: str, legend: Legend, letters: Iterator[str]) -> Equation:
    """The inverse of `write`, with each index named by the next of `letters`."""
    reader = _Reader(iter(text.split()), legend, letters)
    symbol, target = reader.take(), reader.term({}, binds=True)
    value = reader.term(reader.free)
    if symbol not in ("=", *(f"{each}=" for each in COMPOUND)) or next(reader.words, None):
        raise UnspeakableError("it is not one assignment")
    if not isinstance(target, Name | Tensor):
        raise UnspeakableError("its target is no variable")
    return Equation(target, value if symbol == "=" else Operation(symbol[0], (target, value)))


@dataclass
class _Reader:
    words: Iterator[str]
    legend: Legend
    letters: Iterator[str]
    free: dict[str, str] = field(default_factory=dict)  # the target's indices

    def take(self) -> str:
        if (word := next(self.words, None)) is None:
            raise UnspeakableError("it ends too soon")
        return word

    def term(self, indices: Mapping[str, str], binds: bool = False) -> Term:
        word = self.take()

        def operands(count: int) -> tuple[Term, ...]:
            return tuple(self.term(indices) for _ in range(count))

        if word in ("0", "return"):
            return Number(word) if word == "0" else RETURN
        if word == "neg":
            return Operation("-", operands(1))
        if word in (*_BINARY, "?"):
            return Operation(word, operands(3 if word == "?" else 2))
        if word.startswith("sum:"):
            binder = Binder(next(self.letters))
            match self.term({**indices, word.removeprefix("sum:"): binder.name}):
                case Reduction("sum", inner, body):
                    return Reduction("sum", (binder, *inner), body)
                case body:
                    return Reduction("sum", (binder,), body)
        match self.legend.meaning(word.removesuffix("[")):
            case Role.VARIABLE, name if word.endswith("["):
                return Tensor(name, self.subscripts(self.free if binds else indices, binds))
            case Role.VARIABLE, name:
                return Name(name)
            case Role.CONSTANT, text:
                return Number(text)
            case Role.UNARY | Role.BINARY as role, name:
                return Function(name, operands(1 if role is Role.UNARY else 2))
        raise UnspeakableError(f"{word} is a local variable")

    def subscripts(self, indices: Mapping[str, str], binds: bool) -> tuple[Term, ...]:
        axes: list[list[Term]] = [[]]
        while True:
            word = self.take()
            index, mark = word[:-1], word[-1]
            if binds and index not in self.free:
                self.free[index] = next(self.letters)
            if index not in indices or mark not in ",+]":
                raise UnspeakableError(f"{word} is no bound index")
            axes[-1].append(Name(indices[index]))
            if mark == "]":
                return tuple(reduce(lambda a, b: Operation("+", (a, b)), axis) for axis in axes)
            if mark == ",":
                axes.append([])
