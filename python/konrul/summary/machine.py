"""The state of a symbolic execution, and the effect of one instruction on it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from konrul.einsum import build
from konrul.einsum.expr import (
    FALSE,
    TRUE,
    ZERO,
    Apply,
    Array,
    Const,
    Expr,
    Index,
    Load,
    Op,
    Poly,
    Range,
    Scalar,
    Storage,
    walk,
)
from konrul.einsum.program import Accumulate, Assign, Write
from konrul.einsum.types import Type
from konrul.errors import Position, Refusal
from konrul.frontend.ctype import Kind
from konrul.frontend.listing import GlobalAddress, Instruction, Listing, Literal, Operand
from konrul.summary import operations
from konrul.summary.control import Plan, Retry, Split
from konrul.summary.facts import Assumptions, Carried, Facts
from konrul.summary.fuse import fuse_sums
from konrul.summary.integers import Exact, Sizes, Wrap, is_size
from konrul.summary.memory import Memory
from konrul.summary.pointers import VOID, Owner, Places, Pointer, Region, Value
from konrul.summary.simplify import simplify, simplify_poly

_IGNORED = (
    "llvm.lifetime",
    "llvm.dbg",
    "llvm.assume",
    "llvm.experimental.noalias",
    "llvm.prefetch",
)


@dataclass(frozen=True)
class Access:
    """A read or a write of the source, with the loops around it."""

    element: Load
    ranges: tuple[Range, ...]
    writes: bool
    position: Position | None


class Machine:
    def __init__(self, listing: Listing, plan: Plan, conditions: tuple[Expr, ...]) -> None:
        self.listing = listing
        self.places = Places(plan, listing.parameters)
        self.facts = Facts(Assumptions(), (), conditions)
        self.memory = Memory(self.facts)
        self.copies: set[str] = set()  # parameters whose elements are passed by value
        self.registers: dict[int, Value] = dict(
            enumerate(map(self._argument, range(len(listing.arguments))))
        )
        self.accesses: list[Access] = []
        self.names: dict[Expr, str] = {}  # the source's variables, for what they came to hold
        self.returned_length: Poly | None = None
        self.local_bytes: dict[str, Poly | None] = {}
        # While a loop is being sketched nothing is proved or recorded, but for what it writes.
        self.sketched: set[Array] | None = None
        self._locals: dict[int, str] = {}
        self._latest: dict[Load, tuple[tuple[Expr, ...], Expr]] = {}  # with what was known
        self._count = 0

    @contextmanager
    def under(self, facts: Facts, memory: Memory | None = None) -> Iterator[None]:
        saved = self.facts, self.memory
        self.facts = facts
        if memory:
            self.restart(memory)
        try:
            yield
        finally:
            self.facts = saved[0]
            if memory:
                self.restart(saved[1])

    def restart(self, memory: Memory) -> None:
        self.memory = memory
        self._latest.clear()

    def fresh(self, stem: str) -> str:
        self._count += 1
        return f"{stem}%{self._count}"

    def local_name(self, instruction: Instruction) -> str:
        """A name for memory that belongs to this instruction, from its variable's."""
        if instruction.register not in self._locals:
            taken = {*self._locals.values(), *(p.name for p in self.listing.parameters)}
            taken |= {g.variable.name for g in self.listing.globals}
            name = instruction.variable.name if instruction.variable else "saved"
            while name in taken:
                name += "_"
            self._locals[instruction.register] = name
        return self._locals[instruction.register]

    def sizes(self, wrap: Wrap = Wrap.FORBID) -> Sizes:
        return Sizes(self.facts, wrap if self.sketched is None else Wrap.IGNORE)

    def value(self, operand: Operand) -> Value:
        match operand:
            case int():
                return self.registers[operand]
            case Literal("ptr"):
                return Pointer(None)
            case Literal():
                return operations.literal(operand)
            case GlobalAddress():
                return self.places.of_global(operand)
        raise Refusal(f"it uses a constant of type {operand.type} that is not a plain number")

    def number(self, operand: Operand) -> Expr:
        if isinstance(value := self.value(operand), Pointer):
            raise Refusal("it passes a pointer to code whose effects are unknown")
        return value

    def pointer(self, operand: Operand) -> Pointer:
        value = self.value(operand)
        assert isinstance(value, Pointer)
        return value

    def decide(self, condition: Expr, wrap: Wrap, may_split: bool) -> Expr:
        """A branch's condition, settled if the facts allow.

        A loop whose body depends on a flag is summarised once for each value of that flag.
        """
        if self.sketched is None:
            return simplify(self.sizes(wrap).condition(condition), self.facts)
        for part in (
            _tests(Sizes(self.facts, Wrap.IGNORE).condition(condition)) if may_split else ()
        ):
            if self.facts.assumed.is_setting(part) and not isinstance(
                self.facts.decide(part), Const
            ):
                raise Split(part)
        condition = (
            self.sizes().condition(condition)
            if wrap is Wrap.FORBID or is_size(condition)
            else condition
        )
        return (
            simplify(condition, self.facts)
            if self.facts.assumed.is_setting(condition) or not may_split
            else _settled(condition, self.facts)
        )

    def choose(self, condition: Expr, then: Value, otherwise: Value) -> Value:
        if isinstance(condition, Const):
            return then if condition.value else otherwise
        if not isinstance(then, Pointer) and not isinstance(otherwise, Pointer):
            chosen = operations.choose(condition, then, otherwise)
            return chosen if self.sketched is not None else self._fused(chosen)
        assert isinstance(then, Pointer) and isinstance(otherwise, Pointer)
        condition = simplify(self.sizes(Wrap.KEEP).condition(condition), self.facts)
        if isinstance(condition, Const):
            return then if condition.value else otherwise
        if then.region == otherwise.region:
            unit = Poly.of(
                math.gcd(*(factor for _, factor in then.offset.terms + otherwise.offset.terms)) or 1
            )
            sides = (side.offset.divide(unit)[0] for side in (then, otherwise))
            return Pointer(then.region, Poly.of(build.select(condition, *sides)) * unit)
        if self.facts.assumed.is_setting(condition):
            raise Split(condition)
        raise Refusal("which array this pointer leads to depends on the data or on a counter")

    def step(self, instruction: Instruction, guard: Expr) -> None:
        """Execute an instruction that is no phi and no branch."""
        if instruction.volatile:
            raise Refusal("this access is volatile or atomic, so each one is an effect of its own")
        if instruction.fast_math:
            raise Refusal("the IR has fast-math flags, so it no longer says what the C means")
        if (result := self._execute(instruction, guard)) is not None:
            self.define(instruction, result)

    def define(self, instruction: Instruction, value: Value) -> None:
        variable = instruction.variable
        if (
            variable
            and isinstance(value, Expr)
            and self.sketched is None
            and not variable.name.startswith("__")
        ):
            self.names.setdefault(value, variable.name)
        typed = variable and variable.type.kind is Kind.POINTER and variable.type.of.uniform
        if (
            typed
            and isinstance(value, Pointer)
            and value.region
            and value.region.type.kind is Kind.VOID
        ):
            assert variable is not None
            self.places.suggest(value.region, variable.type.of)
        self.registers[instruction.register] = value

    def _execute(self, instruction: Instruction, guard: Expr) -> Value | None:
        operands = instruction.operands
        match instruction.op:
            case "getelementptr":
                return self._address(instruction)
            case "load":
                kind = None if instruction.type == "ptr" else operations.declared_type(instruction)
                place = self.place(self.pointer(operands[0]), kind)
                value = self.read(place, instruction) if isinstance(place, Load) else place
                return (
                    build.cast(value, Type.U8)
                    if isinstance(value, Expr) and value.type is Type.BOOL
                    else value
                )
            case "store":
                self._store(instruction, guard)
                return None
            case "alloca":
                count = self.sizes().exact(self.number(operands[0]))
                return self.allocate(instruction, count * instruction.scales[0])
            case "select":
                return self._select(*map(self.value, operands))
            case "sdiv" | "ashr" if whole := _divided(instruction.op, *map(self.value, operands)):
                return whole
            case "icmp" if isinstance(self.value(operands[0]), Pointer):
                return _compare_pointers(instruction.detail, *map(self.pointer, operands))
            case "ptrtoint":
                return self.pointer(operands[0])
            case "sub" if isinstance(self.value(operands[0]), Pointer):
                return Exact(Type.I64, _distance(*map(self.pointer, operands)))
            case "recurse":
                raise Refusal(
                    f"it calls {instruction.detail}, which is recursive or cannot be inlined"
                )
            case "call" if instruction.detail.startswith(_IGNORED):
                return None
            case "call" if not instruction.detail:
                raise Refusal("it calls through a function pointer, or has inline assembly")
            case "call" if instruction.type in ("void", "ptr") or "ptr" in map(
                self._kind, operands
            ):
                raise Refusal(f"it calls {instruction.detail}, whose effects are unknown")
        if "ptr" in map(self._kind, operands):
            raise Refusal("it does arithmetic on the bits of an address")
        result = operations.operate(instruction, [self.number(operand) for operand in operands])
        adds = isinstance(result, Apply) and result.op in (Op.ADD, Op.SUB) and self.sketched is None
        return self._fused(result) if adds else result

    def _fused(self, value: Expr) -> Expr:
        fused = fuse_sums(value, self.facts)
        return value if fused is value else self.regrouped(fused)

    def _kind(self, operand: Operand) -> str:
        return "ptr" if isinstance(self.value(operand), Pointer) else "number"

    def _argument(self, at: int) -> Value:
        name, ctype = self.listing.parameters[at].name, self.listing.parameters[at].type
        if ctype.kind is Kind.POINTER:
            return Pointer(Region(name, ctype.of, Owner.CALLER))
        if ctype.kind is Kind.VECTOR:
            self.copies.add(name)
        if (
            ctype.kind in (Kind.STRUCT, Kind.COMPLEX, Kind.VECTOR, Kind.SPAN)
            and self.listing.arguments[at] == "ptr"
        ):
            return Pointer(Region(name, ctype, Owner.VALUE))
        if ctype.kind is not Kind.NUMBER or ctype.number is None:
            raise Refusal(f"the type of the parameter {name} is not supported")
        passed = operations.machine_type(self.listing.arguments[at])
        return build.cast(Scalar(name, ctype.number), passed.with_sign(ctype.number.is_signed))

    def _select(self, condition: Value, then: Value, otherwise: Value) -> Value:
        assert isinstance(condition, Expr)
        if isinstance(then, Expr) and then.type is Type.BOOL:
            return self.choose(condition, then, otherwise)
        sizes = (
            isinstance(then, Expr)
            and isinstance(otherwise, Expr)
            and is_size(then)
            and is_size(otherwise)
        )
        decided = self.decide(condition, Wrap.KEEP, may_split=not sizes)
        return self.choose(
            condition if sizes and not isinstance(decided, Const) else decided, then, otherwise
        )

    def _address(self, instruction: Instruction) -> Pointer:
        base, *indices = instruction.operands
        pointer = self.pointer(base)
        for index, scale in zip(map(self.number, indices), instruction.scales, strict=True):
            wide = index if index.type.bits == 64 else build.cast(index, index.type.with_sign(True))
            # Addresses wrap as 64-bit integers do, and the one that is in bounds is the real one.
            step = self.sizes().residue(wide) if wide.type.bits == 64 else self.sizes().exact(wide)
            pointer = self.places.advance(pointer, step * scale)
        return pointer

    def place(self, pointer: Pointer, kind: Type | None) -> Value:
        if self.sketched is not None and pointer.region is None and kind:
            return Carried(self.fresh("nothing"), kind)  # the loop may turn out to be empty
        offset = self.settle(pointer.offset)
        if self.sketched is not None:  # a walking pointer is taken to stay aligned
            offset = offset.replace(
                {a: Poly.of(a) * 8 for a in offset.children if isinstance(a, Carried)}
            )
        if kind and kind.size > 1:
            offset = self._aligned(offset, kind.size)
        return self.places.resolve(replace(pointer, offset=offset), kind)

    def _aligned(self, offset: Poly, size: int) -> Poly:
        """A pitch in bytes is assumed to be a whole number of elements."""
        for monomial, _ in offset.divide(Poly.of(size))[1].terms:
            for atom in monomial:
                if isinstance(atom, Scalar) and sum(isinstance(a, Scalar) for a in monomial) == 1:
                    whole = build.floordiv(Poly.of(atom), size) * size
                    if self.sketched is not None or self.facts.assume(
                        build.is_zero(whole - Poly.of(atom))
                    ):
                        return offset.replace({atom: whole})
        return offset

    def settle(self, poly: Poly) -> Poly:
        """Simplify an address or a bound. A flag that picks a stride splits the execution."""
        if self.sketched is not None:
            return poly
        poly = simplify_poly(poly, self.facts)
        for monomial, _ in poly.terms:
            for atom in monomial if any(each.indices for each in monomial) else ():
                if (
                    isinstance(atom, Apply)
                    and atom.op is Op.SELECT
                    and self.facts.assumed.is_setting(atom.args[0])
                ):
                    raise Split(atom.args[0])
        return poly

    def read(self, element: Load, instruction: Instruction) -> Expr:
        if self.sketched is not None:
            known = not self.memory.touches(element.array) and element.array not in self.sketched
            return element if known else Carried(self.fresh("loaded"), element.type)
        self.accesses.append(Access(element, self.facts.ranges, False, instruction.position))
        value = self.memory.read(element, self.facts)
        self._latest[element] = (self.facts.conditions, value)
        return self.regrouped(value)

    def regrouped(self, value: Expr) -> Expr:
        """Note a term that was put together here, so its signed sums are not the source's."""
        self.facts.assumed.may_wrap.update(node for node in walk(value) if node.type.is_integer)
        return value

    def write(self, write: Write, instruction: Instruction) -> None:
        array = write.target.array
        if array.storage is Storage.TABLE:
            raise Refusal(f"it writes to the constant {array.name}")
        if array.name in self.copies:
            raise Refusal(f"it writes to its own copy of {array.name}")
        if self.sketched is not None:
            self.sketched.add(array)
            return
        ranges = (*self.facts.ranges, *write.ranges)
        self.accesses.append(Access(write.target, ranges, True, instruction.position))
        self.record([write])

    def record(self, writes: list[Write]) -> None:
        array = writes[0].target.array
        self._latest = {k: v for k, v in self._latest.items() if k.array is not array}
        self.memory.write(*writes)

    def _store(self, instruction: Instruction, guard: Expr) -> None:
        value = self.value(instruction.operands[0])
        if isinstance(value, Pointer):
            raise Refusal("it stores a pointer to memory")
        target = self.place(self.pointer(instruction.operands[1]), value.type)
        if isinstance(target, Carried):
            return
        if not isinstance(target, Load):
            name = target.name if isinstance(target, Scalar) else "a constant"
            raise Refusal(f"it assigns to {name}, a global or a field, which a drop-in cannot do")
        value = build.cast(value, target.type)
        known, current = self._latest.get(target, ((), None))
        current = current if set(known) <= set(self.facts.conditions) else None
        from_memory = current is not None and any(isinstance(node, Array) for node in current.free)
        addend = build.addend(value, current) if current and from_memory else None
        write = (
            Assign(target, value, (), guard)
            if addend is None
            else Accumulate(target, addend, (), guard)
        )
        self.write(write, instruction)

    def allocate(self, instruction: Instruction, size: Poly) -> Pointer:
        name = self.local_name(instruction)
        if self.sketched is None:
            self.local_bytes[name] = self.facts.upper_bound(simplify_poly(size, self.facts))
        if instruction.register == self.places.plan.returned and not self.facts.ranges:
            return Pointer(
                Region(returned_array(self.listing).name, self.listing.returns.of, Owner.VECTOR)
            )
        variable = instruction.variable
        declared = variable.type if variable and instruction.op == "alloca" else VOID
        return Pointer(Region(name, declared, Owner.FUNCTION))

    def hand_over(self, first: Pointer, last: Pointer, guard: Expr) -> None:
        """The function returns the vector that lies between these two."""
        plan, region = self.places.plan, first.region
        if guard is not TRUE and self.facts.assumed.is_setting(guard):
            raise Split(guard)
        owners = [r for r, name in self._locals.items() if region and name == region.name]
        if region and region.owner is Owner.FUNCTION and plan.returned is None:
            raise Retry(replace(plan, returned=owners[0]))
        array = returned_array(self.listing)
        if guard is not TRUE or first.offset is not ZERO or (region and region.name != array.name):
            raise Refusal("the vector that it returns is not one that it allocates once")
        self.returned_length = build.floordiv(self.settle(_distance(last, first)), array.type.size)

    def new_index(self) -> Index:
        return Index(self.fresh("i"))


def returned_array(listing: Listing) -> Array:
    name = "result"
    while name in {
        variable.name for variable in (*listing.parameters, *(g.variable for g in listing.globals))
    }:
        name += "_"
    assert listing.returns.of.number is not None
    return Array(name, listing.returns.of.number, Storage.POINTER)


def _tests(condition: Expr) -> Iterator[Expr]:
    if isinstance(condition, Apply) and condition.op in (Op.AND, Op.OR, Op.NOT):
        for operand in condition.args:
            yield from _tests(operand)
    elif not isinstance(condition, Const):
        yield condition


def _settled(condition: Expr, facts: Facts) -> Expr:
    """With each test of the arguments alone replaced by its outcome."""
    if isinstance(condition, Apply) and condition.op in (Op.AND, Op.OR, Op.NOT):
        return build.apply(condition.op, *(_settled(operand, facts) for operand in condition.args))
    return facts.decide(condition) if facts.assumed.is_setting(condition) else condition


def _divided(op: str, distance: Value, by: Value) -> Expr | None:
    """A distance in bytes, as one in elements."""
    if isinstance(distance, Exact) and isinstance(by, Const) and 0 < by.value < 63:
        whole, rest = distance.value.divide(
            Poly.of(int(by.value) if op == "sdiv" else 1 << int(by.value))
        )
        return Exact(distance.type, whole) if rest is ZERO and distance.type.is_signed else None
    return None


def _distance(left: Pointer, right: Pointer) -> Poly:
    if left.region != right.region:
        raise Refusal("it compares pointers into different arrays")
    return left.offset - right.offset


def _compare_pointers(predicate: str, left: Pointer, right: Pointer) -> Expr:
    if predicate not in ("eq", "ne"):
        return operations.order(predicate[1:], _distance(left, right), ZERO)
    if left.region is None or right.region is None:
        other = right if left.region is None else left
        equal = build.negate(other.is_valid)
    elif left.region != right.region and Owner.FUNCTION in (left.region.owner, right.region.owner):
        equal = FALSE
    else:
        equal = build.is_zero(_distance(left, right))
    return equal if predicate == "eq" else build.negate(equal)
