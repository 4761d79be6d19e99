"""Calling compiled C, and emitted Python, with the same arguments."""

from __future__ import annotations

import ctypes
import os
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from konrul.crosscheck.calling import Arguments, bind_c, bind_python
from konrul.crosscheck.layouts import interface, keywords, variables
from konrul.einsum.program import Program
from konrul.errors import InputError, Refusal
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
    function, parameters = names[program.signature.name], program.signature.parameters
    return partial(bind_python, function, parameters, keywords(program), wrap)


def compiled(
    kernel: Kernel, source: bytes, stem: Path, flags: Sequence[str], compiler: str = ""
) -> Runner:
    """The compiler is `$CC`, or else gcc."""
    listing, compiler = kernel.listing, compiler or os.environ.get("CC", "gcc")
    names = [kernel.name, *(each.variable.name for each in variables(listing))]
    exported = ", ".join(f"(void *)&{name}" for name in names)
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
    addresses = list((ctypes.c_size_t * len(names)).in_dll(handle, "konrul_exported"))

    def bind(arguments: Arguments) -> Callable[[], Any]:
        try:
            layouts = interface(listing, [*arguments.scalars, *arguments.arrays, *arguments.null])
        except Refusal as refusal:
            raise InputError(f"cannot time it: {refusal.reason}") from None
        return bind_c(layouts, addresses, arguments)

    return bind
