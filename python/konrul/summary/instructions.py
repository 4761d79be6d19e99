"""The effect of one instruction that is no phi and no branch."""

from __future__ import annotations

from konrul.einsum import build
from konrul.einsum.expr import (
    ZERO,
    Apply,
    Const,
    Expr,
    Load,
    Op,
    Poly,
)
from konrul.einsum.program import Accumulate, Assign
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.frontend.listing import Instruction
from konrul.summary import bits, library, operations
from konrul.summary.integers import Exact, Wrap, is_size
from konrul.summary.machine import Machine
from konrul.summary.pointers import Pointer, Value, compare, distance

_IGNORED = (
    "llvm.lifetime",
    "llvm.dbg",
    "llvm.assume",
    "llvm.experimental.noalias",
    "llvm.prefetch",
)


def step(machine: Machine, instruction: Instruction, guard: Expr) -> None:
    if instruction.volatile:
        raise Refusal("this access is volatile or atomic, so each one is an effect of its own")
    if instruction.fast_math:
        raise Refusal("the IR has fast-math flags, so it no longer says what the C means")
    if function := library.lookup(instruction):
        function(machine, instruction, guard)
    elif instruction.op == "store":
        _store(machine, instruction, guard)
    elif not instruction.detail.startswith(_IGNORED):
        machine.define(instruction, _result(machine, instruction))


def _result(machine: Machine, instruction: Instruction) -> Value:
    callee = instruction.detail
    match instruction.op, [machine.value(operand) for operand in instruction.operands]:
        case "getelementptr", [Pointer() as base, *_]:
            return _address(machine, instruction, base)
        case "load", [Pointer() as pointer]:
            return _load(machine, instruction, pointer)
        case "alloca", [Expr() as count]:
            return machine.allocate(
                instruction, machine.sizes().exact(count) * instruction.scales[0]
            )
        case "select", [Expr() as condition, then, otherwise]:
            return _select(machine, condition, then, otherwise)
        case "icmp", [Pointer() as left, Pointer() as right]:
            return compare(instruction.detail, left, right)
        case "ptrtoint", [Pointer() as pointer]:
            return pointer
        case "sub", [Pointer() as left, Pointer() as right]:
            return Exact(Type.I64, distance(left, right))
        case "sdiv" | "ashr" as op, [left, right] if whole := _divided(op, left, right):
            return whole
        case "recurse", _:
            raise Refusal(f"it calls {callee}, which is recursive or cannot be inlined")
        case "call", _ if not callee:
            raise Refusal("it calls through a function pointer, or has inline assembly")
        case op, values:
            numbers = [value for value in values if isinstance(value, Expr)]
            on_memory = len(numbers) < len(values) or instruction.type in ("void", "ptr")
            if on_memory and op == "call":
                raise Refusal(f"it calls {callee}, whose effects are unknown")
            if on_memory:
                raise Refusal("it does arithmetic on the bits of an address")
    result = operations.operate(instruction, numbers)
    adds = isinstance(result, Apply) and result.op in (Op.ADD, Op.SUB)
    return machine.fused(result) if adds else result


def _address(machine: Machine, instruction: Instruction, pointer: Pointer) -> Pointer:
    indices, sizes = map(machine.number, instruction.operands[1:]), machine.sizes()
    for index, scale in zip(indices, instruction.scales, strict=True):
        if index.type.bits == 64:  # addresses wrap too, and the one in bounds is the real one
            steps = sizes.residue(index)
        else:
            steps = sizes.exact(build.cast(index, index.type.with_sign(True)))
        pointer = machine.places.advance(pointer, steps * scale)
    return pointer


def _load(machine: Machine, instruction: Instruction, pointer: Pointer) -> Value:
    kind = None if instruction.type == "ptr" else operations.declared_type(instruction)
    if kind and (parts := _parts(machine, pointer, kind)):
        return bits.packed([_element(machine, instruction, *part) for part in parts], kind)
    return _element(machine, instruction, pointer, kind) if kind else machine.place(pointer, None)


def _parts(machine: Machine, pointer: Pointer, kind: Type) -> list[tuple[Pointer, Type]]:
    """The narrower integers that an access covers, as when a small struct is passed in a word."""
    own = machine.places.element_type(pointer)
    if not (own and own.is_integer and kind.is_integer and own.size < kind.size):
        return []
    starts = range(0, kind.size, own.size)
    return [(machine.places.advance(pointer, Poly.of(start)), own) for start in starts]


def _element(machine: Machine, instruction: Instruction, pointer: Pointer, kind: Type) -> Expr:
    place = machine.place(pointer, kind)
    assert isinstance(place, Expr)
    value = machine.read(place, instruction) if isinstance(place, Load) else place
    return build.cast(value, Type.U8) if value.type is Type.BOOL else value


def _store(machine: Machine, instruction: Instruction, guard: Expr) -> None:
    value, pointer = (
        machine.value(instruction.operands[0]),
        machine.pointer(instruction.operands[1]),
    )
    if isinstance(value, Pointer):
        raise Refusal("it stores a pointer to memory")
    parts = _parts(machine, pointer, value.type)
    lanes = [(to, bits.lane(value, at * kind.bits, kind)) for at, (to, kind) in enumerate(parts)]
    for to, part in lanes or [(pointer, value)]:
        if not (target := machine.target(to, part.type)):
            continue
        value, current = build.cast(part, target.type), machine.last_read(target)
        if current and (addend := build.addend(value, current)):
            machine.write(Accumulate(target, addend, (), guard), instruction)
        else:
            machine.write(Assign(target, value, (), guard), instruction)


def _select(machine: Machine, condition: Expr, *sides: Value) -> Value:
    numbers = [side for side in sides if isinstance(side, Expr)]
    if not numbers or numbers[0].type is not Type.BOOL:
        # A choice between sizes keeps the source's own test, which may make it a min or a max.
        of_sizes = bool(numbers) and all(map(is_size, numbers))
        decided = machine.decide(condition, Wrap.KEEP, may_split=not of_sizes)
        condition = condition if of_sizes and not isinstance(decided, Const) else decided
    return machine.choose(condition, *sides)


def _divided(op: str, gap: Value, by: Value) -> Expr | None:
    """A distance in bytes, as one in elements."""
    match gap, by:
        case Exact(kind, value), Const(int(number)) if kind.is_signed and 0 < number < 63:
            whole, rest = value.divide(Poly.of(number if op == "sdiv" else 1 << number))
            return Exact(kind, whole) if rest is ZERO else None
    return None
