"""A source file, and the functions in it."""

from __future__ import annotations

import difflib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from konrul.einsum import libm
from konrul.errors import InputError, Position
from konrul.frontend import llvm
from konrul.frontend.clang import CPP_SUFFIXES, compile_file
from konrul.frontend.listing import Listing, read_listing
from konrul.frontend.saved import Saved, read_saved

if TYPE_CHECKING:
    from konrul._native import Isolated, Module

MAX_FILE_BYTES = 32 << 20
IR_SUFFIXES = (".ll", ".bc")
_BUILTINS = {
    *libm.FUNCTIONS,
    *("fmax", "fmin", "nearbyint", "lrint", "llrint", "lround", "llround", "abs", "labs", "llabs"),
    *("creal", "cimag", "conj", "memcpy", "memmove", "memset", "bzero", "alloca"),
}


@dataclass(frozen=True)
class Kernel:
    """One function, with everything that later stages read of it."""

    module: Module
    symbol: str
    name: str
    position: Position
    has_loop: bool
    in_main_file: bool  # or, in a file that the plugin saved, one of the candidates

    @cached_property
    def _isolated(self) -> Isolated:
        return self.module.isolate(self.symbol)

    @cached_property
    def listing(self) -> Listing:
        return read_listing(self._isolated.listing(), self.name, self.position)

    def runnable(self) -> str:
        """IR that has this function, with the listing's arguments, and what it needs to run."""
        return self._isolated.runnable().decode()


def read_kernels(path: Path, names: Sequence[str] = (), flags: Sequence[str] = ()) -> list[Kernel]:
    """Every function that the file defines; and, of `names`, those that its headers define."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MB")
        contents = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if path.suffix in IR_SUFFIXES:
        kernels = _kernels(contents, path)
        if not kernels:
            raise InputError(f"{path}: no function has debug information: compile with -g")
        return kernels
    if saved := read_saved(path, contents):
        return _compiled(path, [*names, *saved.symbols], [*saved.flags, *flags], saved)
    return _compiled(path, names, flags, None)


def _compiled(
    path: Path, names: Sequence[str], flags: Sequence[str], saved: Saved | None
) -> list[Kernel]:
    compiled = compile_file(path, flags)
    kernels = _kernels(compiled.bitcode, path, saved)
    if (
        "-fno-builtin" not in flags
        and path.suffix not in CPP_SUFFIXES
        and any(
            kernel.name.removesuffix("f") in _BUILTINS or kernel.name in _BUILTINS
            for kernel in kernels
        )
    ):
        # The file has its own version of a library function, which clang would pass over.
        return _compiled(path, names, [*flags, "-fno-builtin"], saved)
    emitted = {name for kernel in kernels for name in (kernel.name, kernel.symbol)}
    wanted = [name for name in names if name.isidentifier() and name not in emitted]
    if names and not wanted:
        return kernels
    # A name may be no function of this file, and then it cannot be kept.
    for keep in filter(None, dict.fromkeys([(*compiled.omitted, *wanted), compiled.omitted])):
        try:
            return _kernels(compile_file(path, flags, keep).bitcode, path, saved)
        except InputError:
            continue
    return kernels


def choose(kernels: Sequence[Kernel], names: Sequence[str]) -> list[Kernel]:
    """The functions with these names or, given none, the files' own functions that have a loop."""
    if not names:
        return [kernel for kernel in kernels if kernel.in_main_file and kernel.has_loop]
    names = [name.rpartition("::")[2] for name in names]
    own = {kernel.name for kernel in kernels if kernel.in_main_file}
    kernels = [kernel for kernel in kernels if kernel.in_main_file or kernel.name not in own]
    known = [kernel.name for kernel in kernels]
    for name in names:
        if name not in known:
            hint = "".join(
                f": did you mean '{near}'?" for near in difflib.get_close_matches(name, known, 1)
            )
            raise InputError(f"no function named '{name}' is defined{hint}")
    return [kernel for name in dict.fromkeys(names) for kernel in kernels if kernel.name == name]


def _kernels(code: bytes, path: Path, saved: Saved | None = None) -> list[Kernel]:
    module = llvm.parse(code, str(path))
    kernels = []
    for row in json.loads(module.definitions()):
        if row["pointer_bits"] != 64:
            raise InputError(f"{path}: only 64-bit targets are supported")
        file, unit = (os.path.normpath(os.path.join(*row[key])) for key in ("file", "unit"))
        own = row["symbol"] in saved.symbols if saved else file == unit
        is_source = file == unit and not saved and path.suffix not in IR_SUFFIXES
        shown = str(path) if is_source else row["file"][1]
        position = Position(shown, row["line"], 0)
        kernels.append(Kernel(module, row["symbol"], row["name"], position, row["has_loop"], own))
    return sorted(kernels, key=lambda kernel: (not kernel.in_main_file, kernel.position.line))
