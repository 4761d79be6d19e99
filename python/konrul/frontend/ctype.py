"""C types, as debug information gives them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from konrul.einsum.types import Type


class Kind(Enum):
    VOID = auto()
    NUMBER = auto()
    COMPLEX = auto()
    POINTER = auto()
    ARRAY = auto()
    STRUCT = auto()
    VECTOR = auto()
    SPAN = auto()
    OPAQUE = auto()  # functions, long double and the like


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    type: CType


@dataclass(eq=False)
class CType:
    """It can refer to itself, so `read_types` links it up after making it."""

    kind: Kind
    size: int = 0
    number: Type | None = None  # of a NUMBER, or of a COMPLEX one's parts
    of: CType = field(init=False, repr=False)  # what a POINTER, ARRAY, VECTOR or SPAN holds
    fields: tuple[Field, ...] = field(default=(), repr=False)
    has_others: bool = False  # bit-fields or base classes, which `fields` leaves out

    @property
    def element(self) -> CType:
        return self.of.element if self.kind is Kind.ARRAY else self

    @property
    def uniform(self) -> Type | None:
        """The one numeric type that fills it, if there is one."""
        if self.kind is not Kind.STRUCT:
            return self.of.uniform if self.kind is Kind.ARRAY else self.number
        kinds = {member.type.uniform for member in self.fields}
        dense = sum(member.type.size for member in self.fields) == self.size
        return kinds.pop() if len(kinds) == 1 and dense else None

    def members(self) -> Iterator[Field]:
        """Everything in it but nested structs and padding, each named by its dotted path."""
        if self.kind is not Kind.STRUCT or self.has_others:
            yield Field("", 0, self)
            return
        for outer in self.fields:
            for inner in outer.type.members():
                yield Field(path(outer.name, inner.name), outer.offset + inner.offset, inner.type)

    def field_at(self, offset: int) -> Field | None:
        for member in reversed(self.fields):
            flexible = member.type.kind is Kind.ARRAY and not member.type.size
            if member.offset <= offset and (flexible or offset < member.offset + member.type.size):
                return member
        return None


def path(*names: str) -> str:
    """An anonymous member adds nothing to it."""
    return ".".join(filter(None, names))


_LETTERS = {
    "DW_ATE_signed": "i",
    "DW_ATE_signed_char": "i",
    "DW_ATE_unsigned": "u",
    "DW_ATE_unsigned_char": "u",
    "DW_ATE_float": "f",
}


def number_type(letter: str, bits: int) -> Type | None:
    return next((kind for kind in Type if kind == f"{letter}{bits}"), None)


def read_types(rows: Sequence[Any]) -> list[CType]:
    types = [_unlinked(row["kind"], row.get("size", 0)) for row in rows]
    for ctype, row in zip(types, rows, strict=True):
        ctype.has_others = "has_others" in row
        if "of" in row:
            ctype.of = types[row["of"]]
        ctype.fields += tuple(Field(name, at, types[of]) for name, at, of in row.get("fields", ()))
    return types


def _unlinked(kind: str, size: int) -> CType:
    if kind == "DW_ATE_boolean":
        return CType(Kind.NUMBER, size, Type.BOOL)
    if kind == "DW_ATE_complex_float" and (part := number_type("f", 4 * size)):
        real = CType(Kind.NUMBER, part.size, part)
        return CType(
            Kind.COMPLEX, size, part, (Field("real", 0, real), Field("imag", part.size, real))
        )
    if not kind and (part := number_type("i", 4 * size)):  # a complex integer, to DWARF unnamed
        pair = CType(Kind.ARRAY, size)
        pair.of = CType(Kind.NUMBER, part.size, part)
        return pair
    if kind in _LETTERS and (number := number_type(_LETTERS[kind], 8 * size)):
        return CType(Kind.NUMBER, size, number)
    return CType(Kind.__members__.get(kind.upper(), Kind.OPAQUE), size)
