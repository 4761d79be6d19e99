"""gcc's build of many kernels, with every call that has undefined behaviour reported as such."""

import ctypes
import signal
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from fuzz.calls import LENGTH, Outcome
from fuzz.source import DTYPES, PRELUDE, file_of

_TRAPS = ("-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error")
_CHEAPER = ("-O0", "-pipe", "-w", "-fno-sanitize=alignment,null,pointer-overflow")
_FENCED_HEAP = [f"-D{name}=fenced_{name}" for name in ("malloc", "calloc", "free")]
# The emitted fast path takes every call that it may, however small.
_EVERY_CALL = ("-DKONRUL_MIN_WORK=-1e99", "-DKONRUL_GRAIN=1e99", "-DKONRUL_GRAIN_BESIDE_BLAS=1e99")


class UndefinedError(Exception):
    """The call trapped, faulted, aborted or did not end."""


class BuildError(Exception):
    pass


def _gcc(text, *flags, mode=ctypes.RTLD_LOCAL):
    with tempfile.TemporaryDirectory() as folder:
        command = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", f"{folder}/built.so", *flags]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        if done.returncode:
            raise BuildError(done.stderr)
        return ctypes.CDLL(f"{folder}/built.so", mode)


@cache
def guard():
    library = _gcc(Path(__file__).with_name("guard.c").read_text(), mode=ctypes.RTLD_GLOBAL)
    library.fenced.restype = ctypes.c_void_p
    return library


def compiling(sources):
    """Those that are valid C."""
    command = ["gcc", "-fsyntax-only", "-std=gnu17", "-pedantic-errors", "-w", "-x", "c", "-"]
    errors = subprocess.run(command, input=file_of(sources), capture_output=True, text=True).stderr
    lines = {line.split(":")[1] for line in errors.splitlines() if ": error: " in line}
    return [s for at, s in enumerate(sources, PRELUDE.count("\n") + 1) if str(at) not in lines]


def _thunk(source):
    passed = (f"*({p.type} {'*' * p.stars}*)a[{at}]" for at, p in enumerate(source.parameters))
    result = "" if source.returns == "void" else f"*({source.returns} *)r = "
    call = f"{source.name}({', '.join(passed)})"
    return f"void call_{source.name}(void **a, void *r) {{ {result}{call}; }}\n"


@cache
def _fenced(_slot, dtype, length):
    size = length * dtype.itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(guard().fenced(size)), dtype)


class Library:
    """`rewritten` is the c target's text for the sources, to build in their place."""

    def __init__(self, sources, rewritten=None):
        guard()
        flags = [*_EVERY_CALL, "-fopenmp", "-lopenblas"] if rewritten else _FENCED_HEAP
        text = (rewritten or file_of(sources)) + "".join(map(_thunk, sources))
        self.built = _gcc(text, *_TRAPS, *_CHEAPER, *flags, "-lm")
        self.microseconds = 900_000 if rewritten else 8_000

    def run(self, source, call):
        outcome = self._once(source, call)
        if "malloc" in source.text and self._once(source, call).difference(outcome, 0):
            raise UndefinedError("it reads memory that it never wrote")
        return outcome

    def _once(self, source, call):
        buffers = {}
        for slot, (name, contents) in enumerate(call.buffers.items()):
            buffers[name] = _fenced(slot, contents.dtype, LENGTH)
            buffers[name][:] = contents
        cells = []
        for parameter, value in zip(source.parameters, call.arguments(buffers), strict=True):
            if parameter.stars == 2:
                table = _fenced(parameter.name, np.dtype("u8"), 512)
                table[:] = 0
                table[: len(value)] = value.ctypes.data + np.arange(len(value)) * value.strides[0]
                value = table
            if parameter.stars:
                cells.append(np.array(0 if value is None else value.ctypes.data, "u8"))
            else:
                cells.append(np.array(value, parameter.dtype))
        arguments = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
        result = np.zeros((), DTYPES.get(source.returns, "i4"))
        thunk, place = self.built[f"call_{source.name}"], ctypes.c_void_p(result.ctypes.data)
        if ended := guard().guarded(thunk, arguments, place, self.microseconds):
            raise UndefinedError(signal.Signals(ended).name)
        buffers = {name: contents.copy() for name, contents in buffers.items()}
        return Outcome(buffers, None if source.returns == "void" else result.item())
