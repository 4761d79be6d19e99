"""Writing an einsum as a C function, in a style drawn at random."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random

from konrul.einsum.syntax import (
    RETURN,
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
    with_children,
)
from konrul.einsum.types import Type, promote
from konrul.guess.notation import COMPOUND
from konrul.guess.training.einsums import OUTPUT, ZERO, Einsum
from konrul.guess.training.loops import Array, Layout, Loop

PRELUDE = "#include <math.h>\n#include <stdint.h>\n#include <string.h>\n"
_CASTS = frozenset(Type)


@dataclass(frozen=True)
class Source:
    text: str
    depths: Mapping[str, int]  # of each index's loop
    extents: Mapping[str, str]  # of each index: a parameter or a literal
    arrays: Mapping[str, Array]


def write_c(einsum: Einsum, name: str, chance: Random) -> Source:
    writer = _Writer(einsum, chance)
    writer.statement()
    returns = _c_type(einsum.element) if einsum.equation.target == RETURN else "void"
    head = f"{returns} {name}({', '.join(writer.parameters())}) {{"
    text = "\n".join([head, *(f"  {line}" for line in writer.top), "}\n"])
    return Source(text, writer.depths, writer.extents, writer.arrays)


def _c_type(kind: Type) -> str:
    return {Type.F32: "float", Type.F64: "double"}.get(kind) or f"{kind.dtype}_t"


class _Writer:
    def __init__(self, einsum: Einsum, chance: Random) -> None:
        self.chance, self.element = chance, einsum.element
        self.target, self.value = einsum.equation.target, einsum.equation.value
        self.terms = [self.target, *subterms(self.value)]
        self.counter = chance.choice(("int", "int", "long"))
        self.walks, self.hoists = chance.choice((0, 0, 0.5, 1)), chance.choice((0, 0, 0.3))
        self.top: list[str] = []
        self.loops: list[Loop] = []
        self.depths: dict[str, int] = {}
        self.locals = 0
        tensors = dict.fromkeys(t for t in self.terms if isinstance(t, Tensor) and free_names(t))
        self.extents = self._extents(list(tensors))
        self.arrays = {tensor.name: self._array(tensor) for tensor in tensors}

    def often(self, probability: float) -> bool:
        return self.chance.random() < probability

    def _extents(self, tensors: Sequence[Tensor]) -> dict[str, str]:
        indices = dict.fromkeys(name for tensor in tensors for name in free_names(tensor))
        diagonal = any(len(set(t.subscripts)) < len(t.subscripts) for t in tensors)
        if diagonal or len({tensor.name for tensor in tensors}) < len(tensors):
            return dict.fromkeys(indices, "n")
        fixed = self.often(0.15)
        return {i: str(self.chance.randrange(3, 10)) if fixed else f"n_{i}" for i in indices}

    def _array(self, tensor: Tensor) -> Array:
        rank = len(tensor.subscripts)
        layouts = [Layout.FLAT] * 4 + [Layout.NESTED] + [Layout.PADDED] * (rank < 3)
        layout = self.chance.choice(layouts + [Layout.ROWS] * (rank == 2))
        extents = tuple(self.extents[index] for index in _indices(tensor))
        return Array(tensor.name, _c_type(self.element), extents, layout)

    def parameters(self) -> list[str]:
        element = _c_type(self.element)
        sizes = [f"{self.counter} {n}" for n in self.extents.values() if not n.isdigit()]
        names = (t for t in self.terms if isinstance(t, Name) and t != RETURN)
        data = [f"{element} {t.name}" for t in names if t.name not in self.extents]
        data += (parameter for array in self.arrays.values() for parameter in array.parameters)
        if self.target != RETURN and OUTPUT not in self.arrays:
            data.append(f"{element} *{OUTPUT}")
        self.chance.shuffle(data)
        return list(dict.fromkeys([*sizes, *data]))

    def emit(self, line: str) -> None:
        (self.loops[-1].body if self.loops else self.top).append(line)

    def local(self, prefix: str) -> str:
        self.locals += 1
        return f"{prefix}{self.locals}"

    @contextmanager
    def nest(self, indices: Sequence[str], main: bool = True) -> Iterator[None]:
        for index in indices:
            if main:
                self.depths[index] = len(self.loops)
            self.loops.append(Loop.draw(self.chance, index, self.extents[index], self.counter))
        yield
        for _ in indices:
            for line in self.loops.pop().lines():
                self.emit(line)

    def ordered(self, indices: Sequence[str]) -> list[str]:
        return self.chance.sample(indices, len(indices)) if self.often(0.45) else list(indices)

    def statement(self) -> None:
        free = free_names(self.target) if self.target != RETURN else []
        if (core := self._accumulated_in_place()) and self.often(0.5):
            self._in_place(core, free)
        elif self.target == RETURN:
            self.emit(f"return {self.expression(self.value)};")
        else:
            with self.nest(self.ordered(free)):
                self.assign(self.value)

    def assign(self, value: Term) -> None:
        match value:
            case Operation(op, (left, right)) if left == self.target and op in COMPOUND:
                text = self.expression(right)
                self.update(self.expression(left), op, text)
            case _:
                text = self.expression(value)
                self.emit(f"{self.expression(self.target)} = {text};")

    def update(self, place: str, op: str, text: str) -> None:
        spelt = f"{place} {op}= {text};" if self.often(0.7) else f"{place} = {place} {op} {text};"
        self.emit(spelt)

    def _accumulated_in_place(self) -> Term | None:
        """The sum, with its starting value, if the target itself can be the accumulator."""
        sums = [term for term in self.terms if isinstance(term, Reduction)]
        if not sums or self.target == RETURN or self._type(self.value) is not self.element:
            return None
        seeded = (t for t in self.terms if (parts := _seeded(t)) and parts[2] is sums[0])
        core = next(seeded, sums[0])
        rest = list(subterms(_replaced(self.value, core, ZERO)))
        return None if self.target in rest or any(isinstance(t, Reduction) for t in rest) else core

    def _in_place(self, core: Term, free: Sequence[str]) -> None:
        start, op, total = _seeded(core) or (ZERO, "+", core)
        assert isinstance(total, Reduction)
        order = self.ordered([*free, *(binder.name for binder in total.binders)])
        leading = next(at for at, index in enumerate(order) if index not in free)
        shared = leading if self.often(0.6) else self.chance.randint(0, leading)
        others = [index for index in free if index not in order[:shared]]
        with self.nest(order[:shared]):
            array = self.arrays.get(OUTPUT)
            whole = array and array.layout is Layout.FLAT and not shared
            if array and whole and start == ZERO and self.often(0.3):
                self.emit(f"memset({OUTPUT}, 0, sizeof *{OUTPUT} * {' * '.join(array.extents)});")
            elif start != self.target:
                with self.nest(others, main=False):
                    self.assign(start)
            with self.nest(order[shared:]):
                self.assign(Operation(op, (self.target, total.body)))
            if core is not self.value:
                with self.nest(others, main=False):
                    self.assign(_replaced(self.value, core, self.target))

    def _type(self, term: Term) -> Type:
        casts = (t.name for t in subterms(term) if isinstance(t, Function) and t.name in _CASTS)
        return max([promote(self.element), *map(Type, casts)], key=lambda kind: kind.bits)

    def expression(self, term: Term) -> str:
        if self.hoists and self.often(self.hoists) and (hoisted := self._hoisted(term)):
            return hoisted
        if (
            (parts := _seeded(term))
            and self._type(term) is self._type(parts[2])
            and self.often(0.4)
        ):
            return self._accumulator(*parts)
        match term:
            case Number(text):
                return text + "f" * (self.element is Type.F32 and "." in text)
            case Name(name):
                return name
            case Tensor():
                return self._element(term)
            case Reduction():
                return self._accumulator(ZERO, "+", term)
        operands = list(map(self.expression, term.operands))
        match term, operands:
            case Function(name), [operand] if name in _CASTS:
                return f"({_c_type(Type(name))}){operand}"
            case Function(name), _:
                return f"{name}({', '.join(operands)})"
            case Operation(symbol), [left, right]:
                return f"({left} {symbol} {right})"
            case _, [condition, then, otherwise]:
                return f"({condition} ? {then} : {otherwise})"
        return f"(-{operands[0]})"

    def _accumulator(self, start: Term, op: str, total: Reduction) -> str:
        name, kind = self.local("acc"), _c_type(self._type(total))
        self.emit(f"{kind} {name} = {self.expression(start)};")
        order = self.ordered([binder.name for binder in total.binders])
        cut = self.chance.randint(1, len(order)) if self.often(0.2) else len(order)
        rest = tuple(binder for binder in total.binders if binder.name in order[cut:])
        with self.nest(order[:cut]):
            text = self.expression(Reduction("sum", rest, total.body) if rest else total.body)
            if op == "+" and self.often(0.1):
                self.emit(f"{name} = {text} + {name};")
            else:
                self.update(name, op, text)
        return name

    def _hoisted(self, term: Term) -> str | None:
        """A local, set before the loops that do not change it."""
        parts, used = list(subterms(term)), free_names(term)
        depth = max((at + 1 for at, loop in enumerate(self.loops) if loop.index in used), default=0)
        fixed = self.target not in parts and not any(isinstance(t, Reduction) for t in parts)
        arithmetic = isinstance(term, Operation) and term.symbol in COMPOUND
        if depth == len(self.loops) or not fixed or not (arithmetic or isinstance(term, Tensor)):
            return None
        loops, self.loops = self.loops, self.loops[:depth]
        name, text = self.local("fixed"), self.expression(term)
        self.loops = loops
        loops[depth].before.append(f"{_c_type(self._type(term))} {name} = {text};")
        return name

    def _element(self, tensor: Tensor) -> str:
        if (array := self.arrays.get(tensor.name)) is None:
            return f"*{tensor.name}"
        if array.layout in (Layout.FLAT, Layout.PADDED) and self.often(self.walks):
            return array.walked(_indices(tensor), self.loops, self.local("p"))
        return array.indexed(_indices(tensor), horner=self.often(0.5))


def _indices(tensor: Tensor) -> list[str]:
    return [name for subscript in tensor.subscripts for name in free_names(subscript)]


def _seeded(term: Term) -> tuple[Term, str, Reduction] | None:
    """The parts of `start + sum(...)` or `start - sum(...)`."""
    match term:
        case Operation("+" | "-" as op, (start, Reduction() as total)):
            return start, op, total
    return None


def _replaced(term: Term, old: Term, new: Term) -> Term:
    if term is old:
        return new
    return with_children(term, [_replaced(child, old, new) for child in children(term)])
