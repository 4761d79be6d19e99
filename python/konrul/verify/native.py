"""Running the compiled original. It has a summary, so it is known to have no other effect."""

from __future__ import annotations

import ctypes
from collections.abc import Collection, Mapping
from typing import Any

from llvmlite import binding

from konrul.einsum.evaluate import Cells
from konrul.einsum.expr import Array, Storage
from konrul.einsum.types import Number, Type
from konrul.frontend.ctype import CType, Kind, path
from konrul.frontend.source import Kernel
from konrul.summary.operations import machine_type
from konrul.summary.pointers import returned_array

Element = tuple[int, ...]

_MARGIN = 8  # elements on each side that are compared too
_MAX_ELEMENTS = 200_000


class Unfit(Exception):  # noqa: N818
    """The input is one on which C is undefined, or one too large to try."""


def _ctype(kind: Type) -> Any:
    names = {Type.F32: "float", Type.F64: "double"}
    return getattr(ctypes, f"c_{names.get(kind, kind.dtype)}")


class Native:
    def __init__(self, kernel: Kernel) -> None:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        binding.load_library_permanently("libstdc++.so.6")
        machine = binding.Target.from_default_triple().create_target_machine(opt=0)
        self.engine = binding.create_mcjit_compiler(
            binding.parse_assembly(kernel.runnable()), machine
        )
        self.engine.finalize_object()
        self.listing = listing = kernel.listing
        arguments = (
            ctypes.c_void_p if a == "ptr" else _ctype(machine_type(a)) for a in listing.arguments
        )
        returns: Any = listing.returns.number and _ctype(listing.returns.number)
        returns = ctypes.c_void_p if listing.returns.kind is Kind.VECTOR else returns
        self.function = ctypes.CFUNCTYPE(returns, *arguments)(
            self.engine.get_function_address(kernel.symbol)
        )

    def run(
        self,
        scalars: Mapping[str, Number],
        arrays: Mapping[str, tuple[Array, Cells]],
        null: Collection[str],
    ) -> tuple[Number | None, dict[str, dict[Element, Number]]]:
        """The result, and the elements in and around those that `arrays` already has."""
        memory = _Memory(scalars, arrays, null)
        used = {path.partition(".")[0] for path in (*scalars, *arrays)}
        for variable in self.listing.globals:
            if variable.contents is None and variable.variable.name in used:
                address = self.engine.get_global_value_address(variable.symbol)
                memory.fill(variable.variable.name, variable.variable.type, address)
        arguments = [
            scalars.get(p.name, 1)
            if p.type.kind is Kind.NUMBER
            else memory.allocate(p.name, p.type.of if p.type.kind is Kind.POINTER else p.type)
            for p in self.listing.parameters
        ]
        result = self.function(*arguments)
        if (
            self.listing.returns.kind is Kind.VECTOR
            and (vector := returned_array(self.listing)).name in arrays
        ):
            elements = _ctype(vector.type).from_address
            memory.slots[vector.name] = {
                e: elements(result + e[0] * vector.type.size) for e in arrays[vector.name][1]
            }
        contents = {
            name: {at: slot.value for at, slot in slots.items()}
            for name, slots in memory.slots.items()
        }
        return (int(result) if isinstance(result, bool) else result), contents


class _Memory:
    """An input, laid out as C expects it."""

    def __init__(
        self,
        scalars: Mapping[str, Number],
        arrays: Mapping[str, tuple[Array, Cells]],
        null: Collection[str],
    ) -> None:
        self.scalars, self.arrays, self.null = scalars, arrays, null
        self.buffers: list[Any] = []
        self.slots: dict[str, dict[Element, Any]] = {name: {} for name in arrays}

    def block(self, size: int) -> int:
        self.buffers.append(ctypes.create_string_buffer(size + 64))
        return -(-ctypes.addressof(self.buffers[-1]) // 64) * 64

    def allocate(self, name: str, ctype: CType) -> int | None:
        """What the pointer with this name points to."""
        if name in self.null:
            return None
        if ctype.kind in (Kind.VECTOR, Kind.SPAN):
            self.fill(name, ctype, address := self.block(ctype.size))
            return address
        elements = list(self.arrays[name][1]) if name in self.arrays else []
        if not elements:
            inner = [n for n in (*self.scalars, *self.arrays) if n.startswith(f"{name}.")]
            fields = (cells for n, (a, cells) in self.arrays.items() if n in inner and _is_field(a))
            structs = _span(at for cells in fields for (at,) in cells)
            address = self.block(max(ctype.size * len(structs), 4096)) - ctype.size * structs.start
            if ctype.fields and inner:
                self.fill(name, ctype, address, ctype.size)
            return address
        columns = _span(element[-1] for element in elements)
        if len(elements[0]) == 1:
            return self.row(name, (), columns)
        rows = _span(element[0] for element in elements)
        table = self.block(8 * len(rows)) - 8 * rows.start
        for row in rows:
            ctypes.c_void_p.from_address(table + 8 * row).value = self.row(name, (row,), columns)
        return table

    def row(self, name: str, row: Element, columns: range) -> int:
        size = self.arrays[name][0].type.size
        base = self.block(size * len(columns)) - size * columns.start
        self.lay(name, base, [(*row, column) for column in columns])
        return base

    def lay(
        self, name: str, base: int, elements: list[Element], run: int = 1, gap: int = 0
    ) -> None:
        """`gap` bytes of something else follow every `run` elements."""
        kind, cells = self.arrays[name][0].type, self.arrays[name][1]
        if len(self.slots[name]) + len(elements) > _MAX_ELEMENTS:
            raise Unfit
        for element in elements:
            slot = self.slots[name][element] = _ctype(kind).from_address(
                base + element[-1] * kind.size + element[-1] // run * gap
            )
            slot.value = cells[element]

    def fill(self, name: str, ctype: CType, address: int, pitch: int = 0) -> None:
        """Store the value with this name. The structs that it is a member of are `pitch` apart."""
        array, cells = self.arrays.get(name, (None, dict[Element, Number]()))
        if array and _is_field(array):
            run = ctype.size // array.type.size
            self.lay(name, address, list(cells), run, pitch - ctype.size)
        elif ctype.kind is Kind.NUMBER and ctype.number:
            _ctype(ctype.number).from_address(address).value = self.scalars.get(name, 1)
        elif ctype.kind is Kind.POINTER:
            ctypes.c_void_p.from_address(address).value = self.allocate(name, ctype.of)
        elif ctype.kind in (Kind.VECTOR, Kind.SPAN):
            start, length = (
                self.allocate(name, ctype.of) or 0,
                int(self.scalars.get(f"{name}.size", 1)),
            )
            end = length if ctype.kind is Kind.SPAN else start + length * ctype.of.size
            (ctypes.c_uint64 * 2).from_address(address)[:] = [start, end]
        elif ctype.fields:
            for member in ctype.fields:
                self.fill(path(name, member.name), member.type, address + member.offset, pitch)
        elif array:
            if any(len(e) > 1 or not 0 <= e[0] * array.type.size < ctype.size for e in cells):
                raise Unfit
            self.lay(name, address, list(cells))


def _is_field(array: Array) -> bool:
    return array.storage is Storage.FIELD


def _span(places: Any) -> range:
    places = [0, *places]
    span = range(min(places) - _MARGIN, max(places) + 1 + _MARGIN)
    if span.stop - span.start > _MAX_ELEMENTS:
        raise Unfit
    return span
