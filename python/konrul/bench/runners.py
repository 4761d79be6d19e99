"""Calling compiled C, and emitted Python, with the same arguments."""

from __future__ import annotations

import ctypes
import os
import subprocess
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from konrul.bench.arguments import Arguments
from konrul.einsum.program import Program
from konrul.errors import InputError
from konrul.frontend.ctype import CType, Kind
from konrul.frontend.source import Kernel

Runner = Callable[[Arguments], Callable[[], Any]]  # binds first, so that timing leaves that out

ORIGINAL = ("-O3", "-march=native")
REWRITTEN = (*ORIGINAL, "-fopenmp", "-lopenblas")


def emitted(program: Program, source: str, target: str) -> Runner:
    names: dict[str, Any] = {}
    try:
        exec(compile(source, f"<{target}>", "exec"), names)
    except ImportError as error:
        raise InputError(f"cannot time {target}: {error}") from None
    wrap = import_module("torch").from_numpy if target == "torch" else np.asarray

    def bind(arguments: Arguments) -> Callable[[], Any]:
        roots = SimpleNamespace()
        arrays = {name: wrap(data) for name, data in arguments.arrays.items()}
        for path, value in (arguments.scalars | arrays | dict.fromkeys(arguments.null)).items():
            holder, (*fields, last) = roots, path.split(".")
            for field in fields:
                holder = vars(holder).setdefault(field, SimpleNamespace())
            setattr(holder, last, value)
        args = [vars(roots).pop(name, 0) for name in program.signature.parameters]
        return partial(names[program.signature.name], *args, **vars(roots))

    return bind


def compiled(
    kernel: Kernel, source: bytes, stem: Path, flags: Sequence[str], compiler: str = ""
) -> Runner:
    """The compiler is `$CC`, or else gcc."""
    listing, compiler = kernel.listing, compiler or os.environ.get("CC", "gcc")
    variables = [g.variable for g in listing.globals if g.variable and g.contents is None]
    exported = ", ".join(f"(void *)&{name}" for name in (kernel.name, *(v.name for v in variables)))
    file, library = stem.with_suffix(".c"), stem.with_suffix(".so")
    file.write_bytes(source + f"\nvoid *konrul_exported[] = {{{exported}}};\n".encode())
    command = [compiler, "-shared", "-fPIC", "-fgnu89-inline", "-w", "-Wl,-Bsymbolic", str(file)]
    try:
        subprocess.run(
            [*command, "-o", str(library), *flags, "-lm"], capture_output=True, check=True
        )
        handle = ctypes.CDLL(str(library), os.RTLD_LAZY)
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InputError(f"{compiler} cannot build it: {cause}") from None
    except OSError as error:
        raise InputError(f"cannot build or load it: {error}") from None
    entry, *addresses = (ctypes.c_size_t * (1 + len(variables))).in_dll(handle, "konrul_exported")
    returns = _ctype(listing.returns) if listing.returns.number else None
    function = ctypes.CFUNCTYPE(returns, *(_ctype(p.type) for p in listing.parameters))(entry)

    def bind(arguments: Arguments) -> Callable[[], Any]:
        memory = _Memory(arguments)
        for variable, address in zip(variables, addresses, strict=True):
            value = memory.value(variable.name, variable.type)
            ctypes.memmove(address, ctypes.byref(value), ctypes.sizeof(value))
        args = [memory.value(p.name, p.type) for p in listing.parameters]
        return lambda: (function(*args), memory)[0]  # which keeps the memory alive

    return bind


@cache
def _ctype(ctype: CType) -> Any:
    if ctype.kind is Kind.NUMBER and ctype.number:
        return np.ctypeslib.as_ctypes_type(np.dtype(ctype.number.dtype))
    if ctype.kind is Kind.POINTER:
        return ctypes.c_void_p
    if not ctype.fields:
        return ctypes.c_char * ctype.size
    fields = [(f"f{at}", _ctype(field.type)) for at, field in enumerate(ctype.fields)]
    struct = type("Struct", (ctypes.Structure,), {"_fields_": fields})
    if any(
        getattr(struct, name).offset != f.offset
        for (name, _), f in zip(fields, ctype.fields, strict=True)
    ):
        raise InputError("cannot time a function that takes a packed struct")
    return struct


class _Memory:
    """Arguments as C expects them."""

    def __init__(self, arguments: Arguments) -> None:
        self.arguments, self.kept = arguments, list[Any]()

    def value(self, path: str, ctype: CType) -> Any:
        arrays, names = self.arguments.arrays, [*self.arguments.scalars, *self.arguments.arrays]
        if ctype.kind is Kind.NUMBER:
            return _ctype(ctype)(self.arguments.scalars.get(path, 0))
        if ctype.fields and path not in arrays:
            paths = (".".join(filter(None, [path, field.name])) for field in ctype.fields)
            return _ctype(ctype)(*map(self.value, paths, (field.type for field in ctype.fields)))
        if ctype.kind is not Kind.POINTER:
            if path in arrays:
                raise InputError(
                    f"cannot time a function that uses an array in place, as {path} is"
                )
            return b""
        if path in self.arguments.null:
            return ctypes.c_void_p()
        if path in arrays and arrays[path].ndim == 1:
            return ctypes.c_void_p(arrays[path].ctypes.data)
        if path in arrays:
            target: Any = (ctypes.c_void_p * len(arrays[path]))(
                *(r.ctypes.data for r in arrays[path])
            )
        elif any(name.startswith(f"{path}.") for name in names):
            target = self.value(path, ctype.of)
        else:
            target = ctypes.create_string_buffer(max(ctype.of.size, 1))
        self.kept.append(target)
        return ctypes.c_void_p(ctypes.addressof(target))
