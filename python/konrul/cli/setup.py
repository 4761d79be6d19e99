"""`konrul plugin`, `cmake` and `doctor`: what is installed, and where."""

from __future__ import annotations

import argparse
import ctypes.util
import shutil
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import konrul
from konrul.errors import InputError
from konrul.frontend import llvm

if TYPE_CHECKING:
    from konrul.cli import Commands

_PROBE = "float dot(float *x, int n) { float s = 0; while (n-- > 0) s += x[n] * x[n]; return s; }"


def register(commands: Commands) -> None:
    for run, summary in (
        (plugin, "print the path of the LLVM pass plugin"),
        (cmake, "print the folder of the CMake package"),
        (doctor, "check the installation"),
    ):
        commands.add_parser(run.__name__, help=summary).set_defaults(run=run)


def cmake(_: argparse.Namespace) -> int:
    print(Path(konrul.__file__).with_name("cmake"))
    return 0


def plugin(_: argparse.Namespace) -> int:
    print(konrul.plugin())
    return 0


def doctor(_: argparse.Namespace) -> int:
    needed: dict[str, Callable[[], object]] = {
        "LLVM": llvm.version,
        "clang": lambda: llvm.tool("clang"),
        "plugin": konrul.plugin,
        "a test lift": _test_lift,
    }
    optional: dict[str, Callable[[], object]] = {
        "opt": lambda: llvm.tool("opt"),
        "gcc": lambda: _program("gcc"),
        "OpenBLAS": _openblas,
        "PyTorch": lambda: _package("torch"),
        "JAX": lambda: _package("jax"),
    }
    healthy = True
    for name, probe in (needed | optional).items():
        try:
            print(f"found     {name}: {probe()}")
        except InputError as error:
            print(f"{'MISSING' if name in needed else 'optional':10}{name}: {error}")
            healthy &= name not in needed
    return 0 if healthy else 1


def _package(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        raise InputError(f"needed only to run that target's output: pip install {name}") from None


def _openblas() -> str:
    if name := ctypes.util.find_library("openblas"):
        return name
    raise InputError("it makes the c target and konrul cc faster: apt-get install libopenblas-dev")


def _program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise InputError(
        f"needed only by konrul bench, and for threads under konrul cc: apt-get install {name}"
    )


def _test_lift() -> str:
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "dot.c")).write_text(_PROBE)
        (result,) = konrul.lift(source).functions
    if result.reason:
        raise InputError(f"{result.reason}: reinstall konrul")
    return result.einsum[0]
