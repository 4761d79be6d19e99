"""Pointers, and the arrays, fields and constants that they lead to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from konrul.einsum import build
from konrul.einsum.expr import FALSE, TRUE, ZERO, Array, Expr, Load, NotNull, Poly, Scalar, Storage
from konrul.einsum.program import Table, Temporary
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.frontend.ctype import CType, Field, Kind, path
from konrul.frontend.listing import GlobalAddress, Listing, Variable, result_name
from konrul.summary import operations
from konrul.summary.control import Plan, Retry

VOID = CType(Kind.VOID)


class Owner(Enum):
    CALLER = auto()  # behind a pointer, which may be null
    VALUE = auto()  # a field or a global itself
    VECTOR = auto()  # the elements of a vector or a span
    FUNCTION = auto()  # on the stack or from malloc


@dataclass(frozen=True)
class Region:
    name: str
    type: CType
    owner: Owner
    row: Poly | None = None  # which row of a table of pointers, or which of several structs
    contents: bytes | None = None
    is_member: bool = False  # of a struct

    @property
    def is_field(self) -> bool:
        """Whether it has no array of its own: it is a number in a struct, or one of many's."""
        return self.is_member and (self.row is not None or self.type.kind is Kind.NUMBER)


@dataclass(frozen=True)
class Pointer:
    region: Region | None  # null
    offset: Poly = ZERO  # in bytes

    @property
    def is_valid(self) -> Expr:
        if self.region is None:
            return FALSE
        if self.region.row is not None:
            raise Refusal(f"it tests whether a row of {self.region.name} is null")
        return NotNull(self.region.name) if self.region.owner is Owner.CALLER else TRUE


Value = Expr | Pointer


class Places:
    """Resolves pointers, and sees to it that each piece of memory goes by one name and one type."""

    def __init__(self, plan: Plan, parameters: tuple[Variable, ...]) -> None:
        self.plan = plan
        self.parameters = {parameter.name for parameter in parameters}
        self.arrays: dict[str, Array] = {}
        self.tables: dict[Array, Table] = {}
        self.suggested: dict[str, Type] = {}
        self.member_bytes: dict[str, Poly] = {}  # of local structs

    def suggest(self, region: Region, ctype: CType) -> None:
        """What a `void *` points to is taken from the first typed pointer that it becomes."""
        if region.type.kind is Kind.VOID and ctype.uniform is not None:
            self.suggested.setdefault(region.name, ctype.uniform)

    def of_global(self, address: GlobalAddress) -> Pointer:
        base, variable = address.base, address.base.variable
        name = variable.name or base.symbol.replace(".", "_")
        if base.is_static_local and base.contents is None:
            raise Refusal(f"the static variable {name} keeps its value from one call to the next")
        if name in self.parameters or base.is_static_local:
            name = base.symbol.replace(".", "_") + "_" * (base.symbol in self.parameters)
        region = Region(name, variable.type, Owner.VALUE, None, base.contents)
        return Pointer(region, Poly.of(address.offset))

    def advance(self, pointer: Pointer, step: Poly) -> Pointer:
        """A step that is not constant moves within an array, so it settles which array that is."""
        region = pointer.region
        while step.value is None and region and self._is_record(region):
            field = region.type.field_at(pointer.offset.constant)
            whole = region.type.size and step.divide(Poly.of(region.type.size))[1] is ZERO
            if whole or field is None or field.type.kind not in (Kind.ARRAY, Kind.STRUCT):
                raise self._many_structs(region)
            pointer = self._field(region, pointer.offset.constant)
            region = pointer.region
        if region and self.is_mixed(region) and step.divide(Poly.of(region.type.size))[1].children:
            pointer = self.member_of_many(region, pointer.offset)
        return Pointer(pointer.region, pointer.offset + step)

    def resolve(self, pointer: Pointer, kind: Type | None) -> Value:
        """What a load of this type, or with None of a pointer, reads: a `Load` if it is memory."""
        if (region := pointer.region) is None:
            raise Refusal("it reads or writes through a null pointer")
        if self._is_record(region):
            if pointer.offset.value is None:
                raise self._many_structs(region)
            return self.resolve(self._field(region, pointer.offset.constant), kind)
        if self.is_mixed(region):
            return self.resolve(self.member_of_many(region, pointer.offset), kind)
        if region.is_field and region.type.element.kind not in (Kind.NUMBER, Kind.STRUCT):
            raise Refusal(f"{region.name}, in an array of structs, is not plain numbers")
        if region.type.kind in (Kind.VECTOR, Kind.SPAN) and region.owner is not Owner.FUNCTION:
            return _end_of(region, pointer.offset, kind)
        element = region.type.element
        if kind is None:
            return self._pointer_in(region, pointer.offset)
        if region.contents is not None and element.uniform is None:  # such as an initialiser
            at = pointer.offset.value
            if at is not None and 0 <= at <= len(region.contents) - kind.size:
                return build.const(kind.unpack(region.contents[at:]), kind)
        declared = element.uniform or (
            self._untyped(region, kind) if element.kind is Kind.VOID else None
        )
        if declared is None or (declared.is_float, declared.size) != (kind.is_float, kind.size):
            raise Refusal(f"{region.name} is accessed as a type other than its own")
        place, rest = pointer.offset.divide(Poly.of(kind.size))
        if rest is not ZERO:
            raise Refusal(f"{region.name} is accessed at offsets that may not be whole elements")
        if region.contents is not None:
            return self._constant(region, region.contents, declared, place)
        if region.owner is Owner.VALUE and region.type.kind is Kind.NUMBER:
            if place is not ZERO:
                raise Refusal(f"{region.name} is one number, but is indexed as an array")
            if not region.is_member or (region.row is None and not self._is_written(region.name)):
                return Scalar(region.name, declared)
        if region.is_field:
            before = (region.row or ZERO) * (region.type.size // declared.size)
            return Load(self._array(region, declared), (before + place,))
        subscripts = (place,) if region.row is None else (region.row, place)
        return Load(self._array(region, declared), subscripts)

    def writable(self, pointer: Pointer, place: Value) -> Load:
        """The element that a store sets, where the pointer resolves to `place`.

        Once a member is written, each member of that name is memory and no longer a scalar, since
        two pointers may lead to one struct.
        """
        match place:
            case Load(Array(storage=storage)) if storage is not Storage.FIELD:
                return place
            case Scalar(name) | Load(Array(name)):
                region = pointer.region
                if region and region.owner is not Owner.CALLER and region.row is None:
                    raise Refusal(f"it assigns to the global {name}, which a drop-in cannot do")
                if not self._is_written(name):
                    members = self.plan.members | {name.rpartition(".")[2]}
                    raise Retry(replace(self.plan, members=members))
                if isinstance(place, Load):
                    return place
                raise Refusal(f"it assigns to {name}, which is a part of a member")
        raise Refusal("it writes to a constant")

    def members(self, pointer: Pointer, size: int) -> list[Field] | None:
        """Those that these bytes of one struct cover, at offsets from the first byte."""
        region = pointer.region
        if region is None or not (self._is_record(region) or self.is_mixed(region)):
            return None
        start = pointer.offset.constant % (region.type.size or 1)
        found = [replace(member, offset=member.offset - start) for member in region.type.members()]
        found = [m for m in found if -m.type.size < m.offset < size]
        whole = all(0 <= m.offset <= size - m.type.size for m in found)
        return found if whole and start + size <= region.type.size else None

    def mixed_size(self, pointer: Pointer) -> int:
        """The size of the caller's struct that it starts, if the members differ in type."""
        region = pointer.region
        if region and region.owner is Owner.CALLER and region.type.kind is Kind.STRUCT:
            starts = region.type.size and not pointer.offset.constant % region.type.size
            return region.type.size if starts and region.type.uniform is None else 0
        return 0

    def is_mixed(self, region: Region) -> bool:
        """Whether it is several structs whose members differ in type. Each member is an array."""
        many = region.name in self.plan.struct_arrays and region.row is None
        return many and region.type.kind is Kind.STRUCT and region.type.uniform is None

    def element_type(self, pointer: Pointer) -> Type | None:
        """The type of the elements that it points to, as far as is known."""
        if (region := pointer.region) is None:
            return None
        if self._is_record(region):
            return self.element_type(self._field(region, pointer.offset.constant))
        return region.type.element.uniform or self.suggested.get(region.name)

    def member_of_many(self, region: Region, offset: Poly) -> Pointer:
        number, rest = offset.divide(Poly.of(region.type.size))
        carry, start = divmod(rest.constant, region.type.size)
        for member in region.type.members():
            if member.name and 0 <= start - member.offset < member.type.size:
                name = path(region.name, member.name)
                inside = Region(name, member.type, Owner.VALUE, number + carry, is_member=True)
                return Pointer(inside, rest - rest.constant + start - member.offset)
        raise Refusal(f"it uses a bit-field or the padding of {region.name}")

    def _is_written(self, name: str) -> bool:
        return name.rpartition(".")[2] in self.plan.members

    def _is_record(self, region: Region) -> bool:
        one = region.name not in self.plan.struct_arrays and region.row is None
        flat = region.contents is not None or (
            region.owner is Owner.FUNCTION and region.type.uniform is not None
        )
        by_value = region.type.kind is Kind.COMPLEX and region.owner is Owner.VALUE
        return (region.type.kind is Kind.STRUCT or by_value) and one and not flat

    def _many_structs(self, region: Region) -> Exception:
        if region.owner is not Owner.CALLER or not region.type.size:
            return Refusal(f"{region.name} is one struct, but is indexed as an array")
        return Retry(replace(self.plan, struct_arrays=self.plan.struct_arrays | {region.name}))

    def _field(self, region: Region, offset: int) -> Pointer:
        if (field := region.type.field_at(offset)) is None:
            if 0 <= offset < region.type.size:
                raise Refusal(f"it uses a bit-field or the padding of {region.name}")
            raise self._many_structs(region)
        name, is_member = path(region.name, field.name), region.type.kind is Kind.STRUCT
        inside = Region(name, field.type, Owner.VALUE, is_member=is_member)
        if region.owner is Owner.FUNCTION:  # each member of a local struct is a temporary
            inside = Region(name, field.type, Owner.FUNCTION)
            self.member_bytes[name] = Poly.of(field.type.size)
        return Pointer(inside, Poly.of(offset - field.offset))

    def _pointer_in(self, region: Region, offset: Poly) -> Pointer:
        element = region.type.element
        row, rest = offset.divide(Poly.of(8))
        if element.kind is Kind.POINTER and region.contents is None and region.row is None:
            if region.owner is Owner.VALUE and region.type is element and offset is ZERO:
                return Pointer(Region(region.name, element.of, Owner.CALLER))
            if (
                region.owner is not Owner.FUNCTION
                and element.of.kind is Kind.NUMBER
                and rest is ZERO
            ):
                return Pointer(Region(region.name, element.of, Owner.CALLER, row))
        raise Refusal(f"{region.name} holds pointers, and is not a table of rows of numbers")

    def _untyped(self, region: Region, kind: Type) -> Type:
        return self.suggested.setdefault(region.name, kind)

    def _array(self, region: Region, kind: Type) -> Array:
        storage = Storage.POINTER
        if region.contents is not None:
            storage = Storage.TABLE
        elif region.owner is Owner.FUNCTION:
            storage = Storage.TEMPORARY
        elif region.is_field:
            storage = Storage.FIELD
        elif region.row is not None:
            storage = Storage.ROWS
        elif region.type.element.kind is Kind.COMPLEX:
            storage = Storage.COMPLEX
        array = Array(region.name, kind, storage)
        if self.arrays.setdefault(region.name, array) is not array:
            raise Refusal(f"{region.name} is accessed as more than one type")
        return array

    def _constant(self, region: Region, contents: bytes, kind: Type, place: Poly) -> Expr:
        values = tuple(kind.unpack(contents, at) for at in range(len(contents) // kind.size))
        if place.value is not None and 0 <= place.value < len(values):
            return build.const(values[place.value], kind)
        array = self._array(region, kind)
        self.tables[array] = Table(array, values)
        return Load(array, (place,))


def _end_of(region: Region, offset: Poly, kind: Type | None) -> Value:
    """A vector holds its start and then its end. A span holds its start and then its length."""
    elements = Region(region.name, region.type.of, Owner.VECTOR)
    length = Scalar(f"{region.name}.size", Type.U64)
    match offset.value, region.type.kind, kind:
        case 0, _, None:
            return Pointer(elements)
        case 8, Kind.VECTOR, None:
            return Pointer(elements, Poly.of(length) * region.type.of.size)
        case 8, Kind.SPAN, Type.I64 | Type.U64:
            return length
    raise Refusal(f"it uses the capacity of {region.name}, or changes its length")


def distance(left: Pointer, right: Pointer) -> Poly:
    if left.region != right.region:
        raise Refusal("it compares pointers into different arrays")
    return left.offset - right.offset


def compare(predicate: str, left: Pointer, right: Pointer) -> Expr:
    if predicate not in ("eq", "ne"):
        return operations.order(predicate[1:], distance(left, right), ZERO)
    if left.region is None or right.region is None:
        other = right if left.region is None else left
        equal = build.negate(other.is_valid)
    elif left.region != right.region and Owner.FUNCTION in (left.region.owner, right.region.owner):
        equal = FALSE
    else:
        equal = build.is_zero(distance(left, right))
    return equal if predicate == "eq" else build.negate(equal)


def returned_array(listing: Listing) -> Array:
    variables = (*listing.parameters, *(g.variable for g in listing.globals))
    assert listing.returns.of.number is not None
    return Array(
        result_name({v.name for v in variables}), listing.returns.of.number, Storage.POINTER
    )


def returned_members(listing: Listing) -> Iterator[Temporary]:
    for member in listing.returns.members() if listing.record else ():
        assert listing.record is not None
        name, kind = path(listing.record.name, member.name), member.type.uniform
        if kind is None or member.type.element.kind is Kind.COMPLEX:
            raise Refusal("it returns a struct that holds more than plain numbers")
        if member.type.kind is Kind.NUMBER:
            yield Temporary(Array(name, kind, Storage.FIELD), ())
        else:
            length = Poly.of(member.type.size // kind.size)
            yield Temporary(Array(name, kind, Storage.POINTER), (length,))
