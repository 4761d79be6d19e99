"""Calling compiled C, and Python that was lifted from it, with the same arguments.

This file needs only NumPy, because it is also copied into the tests of a ported project.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

IN_REGISTERS = 32  # bytes. How a larger struct is passed does not depend on its fields


@dataclass(frozen=True)
class Arguments:
    """By their paths in C. A table of rows is a 2-D array."""

    scalars: dict[str, int | float]
    arrays: dict[str, np.ndarray]
    null: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.scalars.items())

    def copy(self) -> Arguments:
        return replace(self, arrays={name: data.copy() for name, data in self.arrays.items()})

    def restore(self, saved: Arguments) -> None:
        for name, data in self.arrays.items():
            data[...] = saved.arrays[name]


class Layout(NamedTuple):
    """A C value in memory. Its parts are a block's fields, or what a pointer points to."""

    path: str
    kind: str  # number, pointer or block
    size: int
    dtype: str | None = None  # of a number, or of an array's elements
    offset: int = 0
    parts: Sequence[Any] = ()

    @property
    def inner(self) -> list[Layout]:
        return list(map(Layout._make, self.parts))  # JSON has turned them into lists


class Interface(NamedTuple):
    returns: str | None
    parameters: Sequence[Layout]
    variables: Sequence[Layout]


def bind_c(
    interface: Interface, addresses: Sequence[int], arguments: Arguments
) -> Callable[[], Any]:
    """`addresses` are the function's, and then each variable's."""
    memory, (entry, *places) = _Memory(arguments), addresses
    for variable, place in zip(interface.variables, places, strict=True):
        memory.fill(variable, place)
    args = [ctype_of(parameter)() for parameter in interface.parameters]
    for parameter, arg in zip(interface.parameters, args, strict=True):
        memory.fill(parameter, ctypes.addressof(arg))
    returns = _number(interface.returns) if interface.returns else None
    function = ctypes.CFUNCTYPE(returns, *map(type, args))(entry)

    def call() -> Any:
        result = function(*args)
        for data, place, size in memory.in_place:
            ctypes.memmove(data.ctypes.data, place, size)
        return result

    return call


def bind_python(
    function: Callable[..., Any],
    parameters: Sequence[str],
    keywords: Mapping[str, str],
    wrap: Callable[[np.ndarray], Any],
    arguments: Arguments,
) -> Callable[[], Any]:
    """`keywords` gives Python's name for each global. `wrap` makes the framework's array."""
    roots = SimpleNamespace()
    arrays = {name: wrap(data) for name, data in arguments.arrays.items()}
    for path, value in (arguments.scalars | arrays | dict.fromkeys(arguments.null)).items():
        holder, (*fields, last) = roots, path.split(".")
        for field in fields:
            holder = holder and vars(holder).setdefault(field, SimpleNamespace())
        if holder:
            setattr(holder, last, value)
    named = {spelling: vars(roots).get(name, 0) for name, spelling in keywords.items()}
    return partial(function, *(vars(roots).get(name, 0) for name in parameters), **named)


def ctype_of(layout: Layout) -> Any:
    """The type under which it is passed by value. Raises `ValueError` if there is none."""
    if layout.kind != "block":
        return _number(layout.dtype) if layout.dtype else ctypes.c_void_p
    if layout.size > IN_REGISTERS:
        types = [ctypes.c_char * layout.size]
    elif layout.dtype:
        types = [_number(layout.dtype) * (layout.size // np.dtype(layout.dtype).itemsize)]
    else:
        types = list(map(ctype_of, layout.inner))
    fields = [(f"f{at}", each) for at, each in enumerate(types)]
    struct: Any = type("Struct", (ctypes.Structure,), {"_fields_": fields})
    if ctypes.sizeof(struct) != layout.size:
        raise ValueError(f"{layout.path} is passed by value, and is not a plain struct")
    return struct


def _number(dtype: str) -> Any:
    return np.ctypeslib.as_ctypes_type(np.dtype(dtype))


class _Memory:
    """Arguments as C expects them."""

    def __init__(self, arguments: Arguments) -> None:
        self.arguments = arguments
        self.kept: list[Any] = []
        self.in_place: list[tuple[np.ndarray, int, int]] = []

    def fill(self, layout: Layout, address: int) -> None:
        data = self.arguments.arrays.get(layout.path)
        if layout.kind == "pointer":
            ctypes.c_void_p.from_address(address).value = self._target(layout, data)
        elif data is not None:
            size = min(layout.size or data.nbytes, data.nbytes)
            ctypes.memmove(address, data.ctypes.data, size)
            self.in_place.append((data, address, size))
        elif layout.kind == "number" and layout.dtype:
            value = self.arguments.scalars.get(layout.path, 0)
            _number(layout.dtype).from_address(address).value = value
        else:
            for part in layout.inner:
                self.fill(part, address + part.offset)

    def _target(self, layout: Layout, data: np.ndarray | None) -> int | None:
        if layout.path in self.arguments.null:
            return None
        if data is not None and data.ndim == 1:
            return data.ctypes.data
        target: Any
        if data is not None:
            target = (ctypes.c_void_p * len(data))(*(row.ctypes.data for row in data))
        else:
            target = ctypes.create_string_buffer(sum(part.size for part in layout.inner) + 1)
            for part in layout.inner:
                self.fill(part, ctypes.addressof(target))
        self.kept.append(target)
        return ctypes.addressof(target)
