"""The state of a symbolic execution, and the ways in which instructions use it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from konrul.einsum import build
from konrul.einsum.expr import (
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
from konrul.einsum.program import Write
from konrul.einsum.types import Type
from konrul.errors import Position, Refusal
from konrul.frontend.ctype import Kind
from konrul.frontend.listing import GlobalAddress, Instruction, Listing, Literal, Operand
from konrul.summary import operations
from konrul.summary.control import Plan, Retry, Split
from konrul.summary.facts import Assumptions, Carried, Facts
from konrul.summary.fuse import fuse_sums
from konrul.summary.integers import Sizes, Wrap, is_size
from konrul.summary.memory import Memory
from konrul.summary.pointers import (
    VOID,
    Owner,
    Places,
    Pointer,
    Region,
    Value,
    distance,
    returned_array,
)
from konrul.summary.simplify import simplify, simplify_poly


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
        facts, may_split = self.facts, may_split and self.places.plan.splits_on_flags
        if self.sketched is None:
            return simplify(self.sizes(wrap).condition(condition), facts)
        of_sizes = self.sizes().condition(condition)
        for flag in filter(facts.assumed.is_setting, _tests(of_sizes)):
            if may_split and not isinstance(facts.decide(flag), Const):
                raise Split(flag)
        if wrap is Wrap.FORBID or is_size(condition):
            condition = of_sizes
        if facts.assumed.is_setting(condition) or not may_split:
            return simplify(condition, facts)
        return _settled(condition, facts)

    def choose(self, condition: Expr, then: Value, otherwise: Value) -> Value:
        if isinstance(condition, Const):
            return then if condition.value else otherwise
        if not isinstance(then, Pointer) and not isinstance(otherwise, Pointer):
            chosen = operations.choose(condition, then, otherwise)
            return self.fused(chosen)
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

    def define(self, instruction: Instruction, value: Value) -> None:
        self.registers[instruction.register] = value
        if (variable := instruction.variable) is None:
            return
        if isinstance(value, Pointer):
            if value.region and variable.type.kind is Kind.POINTER:
                self.places.suggest(value.region, variable.type.of)
        elif self.sketched is None and not variable.name.startswith("__"):
            self.names.setdefault(value, variable.name)

    def fused(self, value: Expr) -> Expr:
        fused = value if self.sketched is not None else fuse_sums(value, self.facts)
        return value if fused is value else self.regrouped(fused)

    def last_read(self, element: Load) -> Expr | None:
        """What it holds, if it has just been read and that came from memory."""
        known, value = self._latest.get(element, ((), None))
        valid = set(known) <= set(self.facts.conditions)
        return value if value and valid and any(isinstance(v, Array) for v in value.free) else None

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

    def place(self, pointer: Pointer, kind: Type | None) -> Value:
        if self.sketched is not None and pointer.region is None and kind:
            return Carried(self.fresh("nothing"), kind)  # the loop may turn out to be empty
        offset, region = self.settle(pointer.offset), pointer.region
        if self.sketched is None and region and self.places.is_mixed(region):
            return self.place(self.places.member_of_many(region, offset), kind)
        if self.sketched is not None:  # a walking pointer is taken to stay aligned
            unit = region.type.size if region and self.places.is_mixed(region) else 8
            offset = offset.replace(
                {a: Poly.of(a) * unit for a in offset.children if isinstance(a, Carried)}
            )
        elif region and (region.is_field or region.name in self.places.member_bytes):
            # In C another member lies beyond its end, but here each is an array of its own.
            inside = self.facts.sufficient([offset, -offset + region.type.size - 1], scan=True)
            if inside is None or not self.facts.assume(inside):
                raise Refusal(f"a subscript of {region.name} may lie outside that member")
        if kind and kind.size > 1:
            offset = self._aligned(offset, kind.size)
        return self.places.resolve(replace(pointer, offset=offset), kind)

    def target(self, pointer: Pointer, kind: Type) -> Load | None:
        """The element that a store sets. In a sketch it may have none."""
        place = self.place(pointer, kind)
        return None if isinstance(place, Carried) else self.places.writable(pointer, place)

    def _aligned(self, offset: Poly, size: int) -> Poly:
        """A pitch in bytes is assumed to be a whole number of elements."""
        for monomial, _ in offset.divide(Poly.of(size))[1].terms:
            match [atom for atom in monomial if isinstance(atom, Scalar)]:
                case [pitch]:
                    whole = build.floordiv(Poly.of(pitch), size) * size
                    divides = build.is_zero(whole - Poly.of(pitch))
                    if self.sketched is not None or self.facts.assume(divides):
                        return offset.replace({pitch: whole})
        return offset

    def settle(self, poly: Poly) -> Poly:
        """Simplify an address or a bound. A flag that picks a stride splits the execution."""
        if self.sketched is not None:
            return poly
        poly = simplify_poly(poly, self.facts)
        moving = (monomial for monomial, _ in poly.terms if any(a.indices for a in monomial))
        for atom in itertools.chain(*moving):
            match atom:
                case Apply(Op.SELECT, (flag, _, _)) if self.facts.assumed.is_setting(flag):
                    raise Split(flag)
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
        self.returned_length = build.floordiv(self.settle(distance(last, first)), array.type.size)

    def new_index(self) -> Index:
        return Index(self.fresh("i"))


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
