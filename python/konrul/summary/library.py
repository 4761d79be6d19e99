"""The C library's functions on memory."""

from __future__ import annotations

from collections.abc import Callable

from konrul.einsum import build
from konrul.einsum.expr import ZERO, Const, Expr, Load, Poly, Range
from konrul.einsum.program import Assign
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.frontend.listing import Instruction
from konrul.summary.machine import Machine
from konrul.summary.pointers import Owner, Pointer

Function = Callable[[Machine, Instruction, Expr], None]

_MAX_COPIED_ONE_BY_ONE = 4


def lookup(instruction: Instruction) -> Function | None:
    known = instruction.op == "call"
    return _FUNCTIONS.get(instruction.detail.removeprefix("llvm.")) if known else None


def _allocate(machine: Machine, call: Instruction, guard: Expr) -> None:
    """Allocation is taken to succeed."""
    sizes = [machine.sizes().exact(machine.number(operand)) for operand in call.operands]
    size = sizes[0] * sizes[1] if call.detail == "calloc" else sizes[-1]
    pointer = machine.allocate(call, size)
    machine.define(call, pointer)
    if call.detail == "calloc":
        _fill(machine, call, guard, pointer, size, lambda kind, _: build.const(0, kind))


def _free(machine: Machine, call: Instruction, _: Expr) -> None:
    region = machine.pointer(call.operands[0]).region
    if region is not None and region.owner is not Owner.FUNCTION:
        raise Refusal(f"it frees {region.name}, which belongs to the caller")


def _hand_over(machine: Machine, call: Instruction, guard: Expr) -> None:
    first, last = map(machine.pointer, call.operands)
    machine.hand_over(first, last, guard)


def _stack(machine: Machine, call: Instruction, _: Expr) -> None:
    machine.define(call, Pointer(None))


def _memset(machine: Machine, call: Instruction, guard: Expr) -> None:
    byte = build.cast(machine.number(call.operands[1]), Type.U8)

    def value(kind: Type, _: Poly) -> Expr:
        if kind.size == 1 and kind is not Type.BOOL:
            return build.cast(byte, kind)
        if isinstance(byte, Const) and (kind.is_integer or not byte.value):
            return build.const(int.from_bytes(bytes([int(byte.value)] * kind.size)), kind)
        raise Refusal("memset fills numbers with a byte other than zero")

    _block(machine, call, guard, value)


def _memcpy(machine: Machine, call: Instruction, guard: Expr) -> None:
    destination, source = map(machine.pointer, call.operands[:2])
    if destination.region and (known := machine.places.element_type(source)):
        machine.places.suggested.setdefault(destination.region.name, known)

    def value(kind: Type, offset: Poly) -> Expr:
        place = machine.place(_moved(machine, source, offset), kind)
        assert isinstance(place, Expr)
        return build.cast(machine.read(place, call) if isinstance(place, Load) else place, kind)

    _block(machine, call, guard, value, source)


def _block(
    machine: Machine,
    call: Instruction,
    guard: Expr,
    value: Callable[[Type, Poly], Expr],
    source: Pointer | None = None,
) -> None:
    pointer = machine.pointer(call.operands[0])
    size = machine.sizes().exact(machine.number(call.operands[2]))
    _fill(machine, call, guard, pointer, size, value, source)
    machine.define(call, pointer)


def _fill(
    machine: Machine,
    call: Instruction,
    guard: Expr,
    pointer: Pointer,
    size: Poly,
    value: Callable[[Type, Poly], Expr],
    source: Pointer | None = None,
) -> None:
    """Assign `value(type, offset in bytes)` to each element in `size` bytes."""
    size, structs, base = machine.settle(size), tuple[Range, ...](), ZERO
    if (each := machine.places.mixed_size(pointer)) and (size.value is None or size.value > each):
        many, rest = size.divide(Poly.of(each))
        if rest is ZERO:
            structs = (Range(machine.new_index(), ZERO, many),)
            size, base = Poly.of(each), Poly.of(structs[0].index) * each
    runs = [(base, size, machine.places.element_type(pointer))]
    if size.value and (members := machine.places.members(pointer, size.value)):
        runs = [(base + m.offset, Poly.of(m.type.size), m.type.uniform) for m in members]
    elif size.value and source:  # a run may not leave a member that it reads, either
        members = machine.places.members(source, size.value) or []
        if sum(m.type.size for m in members) == size.value:
            runs = [(base + m.offset, Poly.of(m.type.size), runs[0][2]) for m in members]
    writes = []
    for start, length, kind in runs:
        count, rest = length.divide(Poly.of(kind.size if kind else 1))
        if kind is None or rest is not ZERO:
            raise Refusal(f"{call.detail} covers memory that is not whole numbers of one type")
        index = machine.new_index()
        few = count.value is not None and count.value <= _MAX_COPIED_ONE_BY_ONE
        ranges = structs if few else (*structs, Range(index, ZERO, count))
        with machine.under(machine.facts.inside(ranges)):
            for at in map(Poly.of, range(count.constant) if few else [index]):
                offset = start + at * kind.size
                if target := machine.target(_moved(machine, pointer, offset), kind):
                    writes.append(Assign(target, value(kind, offset), ranges, guard))
    for write in writes:
        machine.write(write, call)


def _moved(machine: Machine, pointer: Pointer, offset: Poly) -> Pointer:
    """The constant and the longest step first, since they tell which member the rest moves in."""
    for term in sorted(offset.terms, key=lambda term: (bool(term[0]), -abs(term[1]))):
        pointer = machine.places.advance(pointer, Poly((term,)))
    return pointer


_FUNCTIONS: dict[str, Function] = {
    **dict.fromkeys(["malloc", "calloc", "aligned_alloc", "_Znwm", "_Znam"], _allocate),  # and new
    **dict.fromkeys(["stacksave", "stackrestore"], _stack),
    **dict.fromkeys(["memcpy", "memmove"], _memcpy),
    "memset": _memset,
    **dict.fromkeys(["free", "_ZdlPv", "_ZdlPvm", "_ZdaPv", "_ZdaPvm"], _free),  # and delete
    "konrul.result": _hand_over,
}
