"""Running clang, for IR that no optimisation has touched."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from konrul.errors import InputError
from konrul.frontend import llvm
from konrul.frontend.flags import faithful

CPP_SUFFIXES = (".cc", ".cpp", ".cxx", ".C", ".hpp", ".hh")

_OPTIONS = (
    *("-c", "-emit-llvm", "-o", "-", "-g", "-fstandalone-debug", "-fno-caret-diagnostics"),
    *("-Oz", "-Xclang", "-disable-llvm-passes", "-Xclang", "-disable-lifetime-markers"),
    *("-ffp-contract=off", "-fno-math-errno", "-U_FORTIFY_SOURCE"),
    # Old C is welcome, and the one warning that is left names the functions that clang omits.
    *("-Wno-everything", "-Wunused-function", "-Wunneeded-internal-declaration"),
)
_OMISSIONS = ("warning: unused function '", "warning: function '")


@dataclass(frozen=True)
class Compiled:
    bitcode: bytes
    omitted: tuple[str, ...]  # static functions that nothing calls


def compile_file(path: Path, flags: Sequence[str], keep: Collection[str] = ()) -> Compiled:
    """`keep` names functions to emit even if nothing calls them."""
    command = _command(path, flags)
    with tempfile.TemporaryDirectory() as folder:
        if keep:
            command += ["-ivfsoverlay", str(_using(path, keep, Path(folder)))]
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    lines = done.stderr.decode(errors="replace").splitlines()
    if done.returncode:
        errors = [line for line in lines if "error: " in line]
        raise InputError(next(iter(errors + lines), f"{path}: clang failed"))
    omitted = (
        line.partition(omission)[2].partition("'")[0]
        for line in lines
        for omission in _OMISSIONS
        if omission in line
    )
    return Compiled(done.stdout, tuple(omitted))


def preprocess(path: Path, flags: Sequence[str]) -> bytes | None:
    """The text that `compile_file` would compile, unless that fails."""
    command = [*_command(path, flags), "-E"]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    return None if done.returncode else done.stdout


def _command(path: Path, flags: Sequence[str]) -> list[str]:
    language = (
        ["-x", "c++", "-std=gnu++20"]
        if path.suffix in CPP_SUFFIXES
        else ["-x", "c", "-fgnu89-inline"]
    )
    name = f"./{path}" if str(path).startswith("-") else str(path)
    return [str(llvm.tool("clang")), *language, *faithful(flags), *_OPTIONS, name]


def _using(path: Path, functions: Collection[str], folder: Path) -> Path:
    """An overlay, through which clang sees the file with a use of each function at its end."""
    uses = "".join(f"\n#undef {function}\n(void *){function}," for function in functions)
    extended, overlay = folder / "source", folder / "overlay.json"
    extended.write_bytes(path.read_bytes() + f"\n\nvoid *konrul_kept[] = {{{uses}}};\n".encode())
    root = {"type": "file", "name": os.path.abspath(path), "external-contents": str(extended)}
    layout = {"version": 0, "use-external-names": False, "roots": [root]}
    overlay.write_bytes(os.fsencode(json.dumps(layout, ensure_ascii=False)))
    return overlay
