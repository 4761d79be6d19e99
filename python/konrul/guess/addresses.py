"""One spelling for an address, whether the C indexes, nests arrays or walks a pointer.

As in the paper, every size is the one placeholder DIM. It is a large number here, so an address is
just a step for each loop. Offsets, directions and bounds are lost: this is only fit for guessing.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from konrul.frontend.ctype import CType, Kind
from konrul.frontend.listing import Global, GlobalAddress, Instruction, Literal, Loop, Operand
from konrul.guess.flow import Flow, main_path, signed

DIM = 1 << 20
_HUGE = DIM**12  # repeated squaring stops here
_RESIZES = ("sext", "zext", "trunc", "ptrtoint")


@dataclass(frozen=True)
class Linear:
    start: int = 0
    steps: Mapping[int, int] = field(default_factory=dict)  # by the header of the loop

    def plus(self, other: Linear, times: int = 1) -> Linear:
        steps = dict(self.steps)
        for loop, step in other.steps.items():
            steps[loop] = steps.get(loop, 0) + times * step
        return Linear(self.start + times * other.start, steps)


@dataclass(frozen=True)
class Address:
    name: str  # dotted, for a field
    holds: CType
    offset: Linear = Linear()  # in bytes
    rows: tuple[Linear, ...] = ()  # the offsets in the tables of pointers that led here

    def member(self) -> Address:
        """The innermost field at this address."""
        holds = self.holds.element
        found = holds.field_at(self.offset.start % holds.size) if holds.size else None
        if found is None:
            return replace(self, holds=holds)
        name = f"{self.name}.{found.name}" if found.name else self.name
        offset = replace(self.offset, start=self.offset.start % holds.size - found.offset)
        return Address(name, found.type, offset, self.rows).member()


_UNKNOWN = Address("", CType(Kind.VOID))


class Addresses:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._numbers: dict[Operand, Linear] = {}
        self._addresses: dict[Operand, Address] = {}
        self._steps: dict[int, int] = {}

    def address(self, operand: Operand) -> Address:
        if operand not in self._addresses:
            self._addresses[operand] = self._address(operand)
        return self._addresses[operand]

    def _address(self, operand: Operand) -> Address:
        made = self._flow.definition(operand)
        match operand, made:
            case GlobalAddress(Global(variable=known), offset), _:
                return Address(known.name, known.type, Linear(offset))
            case int(), None:
                parameter = self._flow.listing.parameters[operand]
                return Address(parameter.name, _pointee(parameter.type))
            case _, Instruction(op="alloca", variable=local) as made if local:
                return Address(local.name, local.type)
            case _, Instruction(op="load", operands=(source,)):
                table = self.address(source).member()
                return Address(table.name, _pointee(table.holds), rows=(*table.rows, table.offset))
            case _, Instruction(op="getelementptr", operands=(source, *_)) as made:
                base = self.address(source)
                if any(scale < base.holds.element.size for scale in made.scales[1:]):
                    base = base.member()
                return replace(base, offset=base.offset.plus(self._displacement(made)))
            case _, Instruction(op="phi") as made:
                if loop := self._flow.carrier(made):
                    base = self.address(self._flow.first_and_next(made)[0])
                    return replace(base, offset=base.offset.plus(self._walk(made, loop)))
                return self.address(main_path(made))
        return _UNKNOWN

    def _displacement(self, made: Instruction) -> Linear:
        total = Linear()
        for index, scale in zip(made.operands[1:], made.scales, strict=True):
            total = total.plus(self._number(index), scale)
        return total

    def _number(self, operand: Operand) -> Linear:
        if isinstance(operand, Literal):
            return Linear(signed(operand))
        if operand not in self._numbers:
            made = self._flow.definition(operand)
            self._numbers[operand] = self._computed(made) if made else Linear(DIM)
        return self._numbers[operand]

    def _computed(self, made: Instruction) -> Linear:
        match made.op, made.operands:
            case op, (source,) if op in _RESIZES:
                return self._number(source)
            case "add" | "sub", (left, right):
                return self._number(left).plus(self._number(right), 1 if made.op == "add" else -1)
            case "mul", operands:
                fixed, other = sorted(map(self._number, operands), key=lambda n: len(n.steps))
                return Linear().plus(other, fixed.start if abs(fixed.start) < _HUGE else _HUGE)
            case "shl", (source, Literal(_, int(bits))):
                return Linear().plus(self._number(source), 1 << bits % 64)
            case "phi", _ if loop := self._flow.carrier(made):
                first, _ = self._flow.first_and_next(made)
                return self._number(first).plus(self._walk(made, loop))
        return Linear(DIM)

    def _walk(self, phi: Instruction, loop: Loop) -> Linear:
        return Linear(0, {loop.header: self._step(phi)})

    def _step(self, phi: Instruction) -> int:
        if phi.register not in self._steps:
            self._steps[phi.register] = 0  # for a step that depends on the phi itself
            self._steps[phi.register] = self._advance(self._flow.first_and_next(phi)[1], phi) or 0
        return self._steps[phi.register]

    def _advance(self, operand: Operand, phi: Instruction) -> int | None:
        """How far the operand is past the phi, if it is reached from there by additions."""
        made = self._flow.definition(operand)
        if made is None or made.register <= phi.register:
            return 0 if made is phi else None
        match made.op, made.operands:
            case op, (source,) if op in _RESIZES:
                amount = 0
            case "getelementptr", (source, *_):
                amount = self._displacement(made).start
            case "add" | "sub", (source, other):
                amount = self._number(other).start * (1 if made.op == "add" else -1)
            case "phi", _ if loop := self._flow.carrier(made):
                source, _ = self._flow.first_and_next(made)
                amount = self._step(made) * (self._trips(loop) - self._flow.tests_last(loop))
            case "phi", _:
                source, amount = main_path(made), 0
            case _:
                return None
        before = self._advance(source, phi)
        return None if before is None else before + amount

    def _trips(self, loop: Loop) -> int:
        """DIM, unless the loop counts between two literals."""
        match self._flow.exit_test(loop):
            case Instruction(op="icmp", operands=(counter, Literal() as bound)):
                gap = self._number(counter).plus(self._number(bound), -1)
                if 0 < abs(gap.start) < DIM // 2 and (step := gap.steps.get(loop.header)):
                    return abs(gap.start // step) + self._flow.tests_last(loop)
        return DIM


def _pointee(ctype: CType) -> CType:
    return ctype.of if ctype.kind is Kind.POINTER else ctype
