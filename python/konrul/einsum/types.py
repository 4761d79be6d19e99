"""The types of values, and C's rules for converting between them."""

from __future__ import annotations

import ctypes
import math
import struct
from enum import StrEnum
from functools import cached_property

Number = int | float


class Type(StrEnum):
    BOOL = "bool"
    I8 = "i8"
    I16 = "i16"
    I32 = "i32"
    I64 = "i64"
    U8 = "u8"
    U16 = "u16"
    U32 = "u32"
    U64 = "u64"
    F32 = "f32"
    F64 = "f64"
    INT = "int"  # unbounded: sizes, indices and subscripts

    @cached_property
    def is_float(self) -> bool:
        return self[0] == "f"

    @cached_property
    def is_integer(self) -> bool:
        """Whether this is one of the machine's integer types, which wrap."""
        return self[0] in "iu" and self is not Type.INT

    @cached_property
    def is_signed(self) -> bool:
        return self[0] in "if"

    @cached_property
    def bits(self) -> int:
        return 1 if self is Type.BOOL else 64 if self is Type.INT else int(self[1:])

    @cached_property
    def size(self) -> int:
        """Bytes in memory."""
        return (self.bits + 7) // 8

    @cached_property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.is_signed else 0

    @cached_property
    def highest(self) -> int:
        return self.lowest + (1 << self.bits) - 1

    @cached_property
    def dtype(self) -> str:
        """The name that NumPy, PyTorch and JAX share."""
        kind = {"b": "bool", "i": "int", "u": "uint", "f": "float"}[self[0]]
        return kind if self is Type.BOOL else f"{kind}{self.bits}"

    def with_sign(self, signed: bool) -> Type:
        return Type(f"{'i' if signed else 'u'}{self.bits}") if self.is_integer else self

    def holds(self, other: Type) -> bool:
        """Whether every value of the integer type `other` is a value of this one."""
        if self.is_float or other.is_float or other is Type.INT:
            return self is other
        return self is Type.INT or (self.lowest <= other.lowest and other.highest <= self.highest)

    def pack(self, value: Number) -> bytes:
        return struct.pack(self._format, value)

    def unpack(self, contents: bytes, at: int = 0) -> Number:
        """The element with this number."""
        value: Number = struct.unpack_from(self._format, contents, at * self.size)[0]
        return value

    @cached_property
    def _format(self) -> str:
        letter = ("..fd" if self.is_float else "bhiq")[self.size.bit_length() - 1]
        return f"<{letter if self.is_signed else letter.upper()}"

    def convert(self, value: Number) -> Number:
        """Convert as C does: round to a float, or truncate and wrap to an integer."""
        if self.is_float and isinstance(value, int) and value.bit_length() > 1000:
            return math.inf if value > 0 else -math.inf
        if self is Type.F64:
            return float(value)
        if self is Type.F32:
            return ctypes.c_float(value if isinstance(value, float) else _sticky(value)).value
        if self is Type.BOOL:
            return int(value != 0)
        whole = int(value) if isinstance(value, int) or math.isfinite(value) else 0
        return whole if self is Type.INT else (whole - self.lowest) % (1 << self.bits) + self.lowest


def _sticky(value: int) -> float:
    """The double that rounds to the same float as `value`, which a plain `float()` may not be."""
    spare = max(abs(value).bit_length() - 53, 0)
    kept, lost = divmod(abs(value), 1 << spare)
    return math.copysign((kept | bool(lost)) << spare, value)


def promote(kind: Type) -> Type:
    """C's integer promotion."""
    return Type.I32 if kind.bits < 32 else kind


def common(left: Type, right: Type) -> Type:
    """C's usual arithmetic conversions. An unbounded integer takes the other side's type."""
    kinds = [promote(kind) for kind in (left, right) if kind is not Type.INT]
    return max(kinds, key=lambda t: (t.is_float, t.bits, not t.is_signed), default=Type.INT)
