"""Building emitted C, with an original that only reports that it ran."""

import ctypes
import subprocess

import numpy as np
from export.oracle import assert_close, assert_same, copied, inputs, interpret
from konrul.einsum.expr import Scalar, Storage
from konrul.export.c import Access, Options, Site, in_one_file, patch
from konrul.export.c.syntax import TYPES

EVERY_PATH = ["-DKONRUL_MIN_WORK=-1e99", "-DKONRUL_GRAIN=40", "-DKONRUL_GRAIN_BESIDE_BLAS=40"]


def spelling(kind):
    return TYPES[kind].replace("konrul_i64", "long").replace("konrul_u64", "unsigned long")


def source_of(programs, options):
    source, sites = b"int declined;\n", []
    for program in programs:
        parameters = {
            node.name: spelling(node.type)
            + ("" if isinstance(node, Scalar) else "**" if node.storage is Storage.ROWS else "*")
            for node in inputs(program)
        }
        signature = program.signature
        listed = ", ".join(f"{parameters[name]} {name}" for name in signature.parameters)
        returns = spelling(signature.returns) if signature.returns else "void"
        source += f"{returns} {signature.name}({listed}) {{".encode()
        sites.append(Site(program, len(source), Access))
        source += f" declined = 1; return {'0' * bool(signature.returns)}; }}\n".encode()
    return in_one_file(source, [patch(site, options) for site in sites])


def build(source, folder, *flags, compiler="gcc"):
    (folder / "fast.c").write_bytes(source)
    command = [compiler, "-shared", "-fPIC", "-fopenmp", *flags, "fast.c", "-o", "fast.so"]
    subprocess.run([*command, "-lopenblas", "-lm"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "fast.so"))


def library(programs, folder, *flags, options=None):
    source = source_of(programs, options or Options())
    return build(source, folder, *(flags or ["-O1", "-Wall", "-Werror=pointer-arith"]), *EVERY_PATH)


def scalar_type(kind):
    return np.ctypeslib.as_ctypes_type(np.dtype(kind.dtype))


def call(built, program, values):
    """Whether the fast path took the call, and the result."""
    args, kinds = [], {node.name: node.type for node in inputs(program)}
    for name in program.signature.parameters:
        value = values[name]
        if not isinstance(value, np.ndarray):
            args.append(None if value is None else scalar_type(kinds[name])(value))
        elif value.ndim == 2:
            args.append((ctypes.c_void_p * len(value))(*(row.ctypes.data for row in value)))
        else:
            args.append(ctypes.c_void_p(value.ctypes.data))
    function, returns = getattr(built, program.signature.name), program.signature.returns
    function.restype = scalar_type(returns) if returns else None
    declined = ctypes.c_int.in_dll(built, "declined")
    declined.value = 0
    result = function(*args)
    return not declined.value, result


def check(built, program, values):
    """The fast path agrees with the interpreter, or declines with nothing written."""
    want, got = copied(values), copied(values)
    try:
        expected = interpret(program, want)
    except IndexError:
        return False
    taken, result = call(built, program, got)
    assert_same(got, want if taken else values)
    if taken and expected is not None:
        assert_close(result, expected)
    return taken


def taken(built, program, values):
    return call(built, program, values)[0]
