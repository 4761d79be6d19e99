"""Clang's view of a function, printed back as the short text that the model reads.

Its loops, stores and accumulators stay as the source has them. Other locals are substituted away,
and names, constants and sizes become placeholders. A matrix-vector product reads
`for:i = s 0 for:j += s * A[ i*DIM+ j] B[ j] end = C[ i] s end`.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from konrul.einsum.types import Type
from konrul.frontend.listing import Instruction, Listing, Literal, Loop, Operand
from konrul.guess.addresses import DIM, Addresses, Linear
from konrul.guess.flow import Flow, bits_of, main_path, signed
from konrul.guess.notation import INDICES, WINDOW, Legend, Role, UnspeakableError, assignment

_MAX_INSTRUCTIONS = 2000
_SPELLINGS = {  # LLVM's opcodes and predicates for each operator
    "+": "add fadd",
    "-": "sub fsub",
    "*": "mul fmul",
    "/": "sdiv udiv fdiv",
    "%": "srem urem",
    "<<": "shl",
    ">>": "ashr lshr",
    "&": "and",
    "|": "or",
    "^": "xor",
    "==": "eq oeq",
    "!=": "ne une",
    "<": "slt ult olt",
    "<=": "sle ule ole",
    ">": "sgt ugt ogt",
    ">=": "sge uge oge",
}
_OPERATORS = {name: symbol for symbol, names in _SPELLINGS.items() for name in names.split()}
_INTRINSICS = {"llvm.maxnum": "fmax", "llvm.minnum": "fmin"}
_WIDENING = ("sext", "zext", "fpext", "sitofp", "uitofp")
_NARROWING = ("trunc", "fptrunc", "fptosi", "fptoui")


@dataclass(frozen=True)
class Normalised:
    text: str
    legend: Legend


def normalise(listing: Listing) -> Normalised:
    """Raises `UnspeakableError` for what the model has no words or no room for."""
    printer = _Printer(Flow(listing))
    words = printer.region(None) if sum(map(len, listing.blocks)) <= _MAX_INSTRUCTIONS else []
    if not 0 < len(words) <= WINDOW:
        raise UnspeakableError("it is empty, or does not fit the model's window")
    return Normalised(" ".join(words), printer.legend)


class _Printer:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.listing, self.addresses = flow, flow.listing, Addresses(flow)
        self.legend = Legend()
        self.accumulators = self._accumulators()

    def _accumulators(self) -> list[Instruction]:
        """The values that loops carry and that reach a store or the result as data."""
        effects = (i for block in self.listing.blocks for i in block if i.op in ("store", "ret"))
        waiting, reached = [o for effect in effects for o in effect.operands[:1]], {}
        while waiting:
            made = self.flow.definition(waiting.pop())
            if made and made.register not in reached and made.op != "load":
                reached[made.register] = made
                waiting += made.operands
        return [made for _, made in sorted(reached.items()) if self.flow.carrier(made)]

    def region(self, loop: Loop | None) -> list[str]:
        """The statements of a loop's body, or of the whole function."""
        words: list[str] = []
        depth = len(self.flow.loops_around(loop.header)) if loop else 0
        for block in sorted(loop.blocks) if loop else range(len(self.listing.blocks)):
            around = self.flow.loops_around(block)
            if len(around) == depth and block not in self.listing.doomed:
                words += (w for i in self.listing.blocks[block] for w in self._statement(i, block))
            elif len(around) == depth + 1 and around[-1].header == block:
                words += self._loop(around[-1], depth)
        return words

    def _loop(self, loop: Loop, depth: int) -> Iterator[str]:
        if depth == len(INDICES):
            raise UnspeakableError("its loops nest too deeply")
        carried = [phi for phi in self.accumulators if self.flow.block(phi) == loop.header]
        for phi in carried:
            yield from self._update(phi, self.flow.first_and_next(phi)[0])
        body = self.region(loop)
        for phi in carried:
            body += self._update(phi, self.flow.first_and_next(phi)[1])
        yield from (f"for:{INDICES[depth]}", *body, "end") if body else ()

    def _update(self, phi: Instruction, value: Operand) -> list[str]:
        local, words = [self._local(phi)], self._assigned(value, self.flow.block(phi))
        return [] if words == local else assignment(local, words)

    def _local(self, phi: Instruction) -> str:
        """An accumulator that goes on through an inner loop keeps its name there."""
        outer = self.flow.definition(self.flow.first_and_next(phi)[0])
        if outer and outer in self.accumulators:
            return self._local(outer)
        return self.legend.word(Role.LOCAL, str(phi.register))

    def _statement(self, made: Instruction, block: int) -> list[str]:
        match made.op, made.operands:
            case "store", (value, address):
                size = bits_of(self.flow.type(value)) // 8
                return assignment(self._element(address, size, block), self._assigned(value, block))
            case "ret", (value,) if not isinstance(value, Literal):
                return assignment(["return"], self._assigned(value, block))
            case "call", (address, Literal(_, 0), *_) if "memset" in made.detail:
                return assignment(self._element(address, 1, block), ["0"])
        return []

    def _assigned(self, operand: Operand, block: int) -> list[str]:
        """Without the conversion that assignment makes anyway."""
        made = self.flow.definition(operand)
        return self._value(made.operands[0] if made and made.op in _NARROWING else operand, block)

    def _value(self, operand: Operand, block: int) -> list[str]:
        """An operand, as the statements of this block see it."""
        if isinstance(operand, Literal):
            return self._constant(operand)
        if not isinstance(operand, int):
            raise UnspeakableError("it uses an address as data")
        if (made := self.flow.definition(operand)) is None:
            return [self.legend.word(Role.VARIABLE, self.listing.parameters[operand].name)]
        for phi in self.accumulators:
            finished = block not in self.listing.loops[self.flow.block(phi)].blocks
            if made is phi or (finished and operand == self.flow.first_and_next(phi)[1]):
                return [self._local(phi)]
        words = self._expression(made, block)
        if len(words) > WINDOW:  # shared values can double the text at each step
            raise UnspeakableError("it does not fit the model's window")
        return words

    def _expression(self, made: Instruction, block: int) -> list[str]:
        def applied(head: str, *operands: Operand) -> list[str]:
            return [head, *(word for each in operands for word in self._value(each, block))]

        match made.op, made.operands:
            case "load", (address,):
                return self._element(address, bits_of(made.type) // 8, self.flow.block(made))
            case ("fneg", (operand,)) | ("sub", (Literal(_, 0), operand)):
                return applied("neg", operand)
            case "select", operands:
                return applied("?", *operands)
            case "phi", _ if not self.flow.carrier(made):
                choice = self.flow.choice(made)
                return applied("?", *choice) if choice else self._value(main_path(made), block)
            case op, (operand,) if op in _WIDENING:
                inner = self.flow.definition(operand)
                if op in ("zext", "uitofp") and inner and inner.op in _NARROWING:
                    return applied(self._conversion(inner, "u"), *inner.operands)
                return self._value(operand, block)
            case op, (operand,) if op in _NARROWING:
                return applied(self._conversion(made), operand)
            case "call", (_,) | (_, _):
                name = _INTRINSICS.get(made.detail, made.detail.removeprefix("llvm."))
                return self._widened(self.legend.function(name, len(made.operands)), made, block)
            case op, (_, _) if symbol := _OPERATORS.get(made.detail or op):
                return self._widened(symbol, made, block)
        raise UnspeakableError(f"there is no word for {made.op}")

    def _widened(self, head: str, made: Instruction, block: int) -> list[str]:
        """A widening shows only if no other operand, nor promotion to int, would bring it about."""
        sources = [self.flow.definition(o) for o in made.operands if not isinstance(o, Literal)]
        casts = [s for s in sources if s and s.op in _WIDENING and s.type != "i32"]
        shown = casts[0] if casts and len(casts) == len(sources) else None
        words = [head]
        for operand in made.operands:
            if shown and operand == shown.register:
                words.append(self._conversion(shown))
            words += self._value(operand, block)
        return words

    def _conversion(self, cast: Instruction, letter: str = "i") -> str:
        letter = letter if cast.type.startswith("i") else "f"
        return self.legend.function(f"{letter}{bits_of(cast.type)}", 1)

    def _constant(self, literal: Literal) -> list[str]:
        value: float = signed(literal)
        if literal.type == "float":
            (value,) = struct.unpack("f", struct.pack("i", value))
            short = float(f"{value:.6g}")
            value = short if Type.F32.convert(short) == value else value
        elif literal.type == "double":
            (value,) = struct.unpack("d", struct.pack("q", value))
        return ["neg"] * (value < 0) + [self.legend.constant(repr(abs(value)))]

    def _element(self, operand: Operand, size: int, block: int) -> list[str]:
        address = self.addresses.address(operand).member()
        name = self.legend.word(Role.VARIABLE, address.name)
        terms = [term for row in address.rows for term in self._terms(row, 0, block)]
        terms += self._terms(address.offset, size, block)
        return f"{name}[ {'+ '.join(terms)}]".split() if terms else [name]

    def _terms(self, offset: Linear, unit: int, block: int) -> list[str]:
        """The counters that move an address, by falling step. Equal steps share one factor."""
        steps: list[tuple[int, str]] = []
        for loop, index in zip(self.flow.loops_around(block), INDICES, strict=False):
            step = abs(offset.steps.get(loop.header, 0))
            parts = (DIM * unit, unit) if step == (DIM + 1) * unit else (step,)
            steps += ((part, index) for part in parts if part)
        steps.sort(key=lambda pair: -pair[0])
        following = [step for step, _ in steps[1:]] + [0]
        return [
            index if step in (unit, after) else f"{index}*DIM"
            for (step, index), after in zip(steps, following, strict=False)
        ]
