"""Running clang, for IR that no optimisation has touched."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from konrul.errors import InputError
from konrul.frontend import llvm
from konrul.frontend.flags import faithful, is_tuning

CPP_SUFFIXES = (".cc", ".cpp", ".cxx", ".C", ".hpp", ".hh")

_OPTIONS = (
    *("-g", "-fstandalone-debug", "-fno-caret-diagnostics", "-fno-color-diagnostics"),
    *("-Oz", "-Xclang", "-disable-llvm-passes", "-Xclang", "-disable-lifetime-markers"),
    *("-ffp-contract=off", "-fno-math-errno", "-U_FORTIFY_SOURCE"),
    # Old C is welcome, and the one warning that is left names the functions that clang omits.
    *("-Wno-everything", "-Wunused-function", "-Wunneeded-internal-declaration"),
)
_REJECTION = re.compile(r"(?m)^clang\S*: error: (?:unknown argument|unsupported option):? '(\S+)'")
_foreign: set[str] = set()  # gcc's switches, as clang turns them down
_PATIENCE = 120  # seconds
_OMISSIONS = ("warning: unused function '", "warning: function '")


@dataclass(frozen=True)
class Compiled:
    bitcode: bytes
    omitted: tuple[str, ...]  # static functions that nothing calls


def compile_file(path: Path, flags: Sequence[str], keep: Collection[str] = ()) -> Compiled:
    """`keep` names functions to emit even if nothing calls them."""
    if keep:
        uses = "".join(f"\n#undef {function}\n(void *){function}," for function in keep)
        contents = path.read_bytes() + f"\n\nvoid *konrul_kept[] = {{{uses}}};\n".encode()
        with replaced(path, contents) as overlay:
            return compile_file(path, [*flags, *overlay])
    done = _run(path, flags, "-c", "-emit-llvm", "-o", "-")
    if error := complaint(done):
        hint = ": name its folder after the other arguments, as in -- -Iinclude"
        raise InputError(error + hint * error.endswith("file not found"))
    omitted = (
        line.partition(omission)[2].partition("'")[0]
        for line in done.stderr.decode(errors="replace").splitlines()
        for omission in _OMISSIONS
        if omission in line
    )
    return Compiled(done.stdout, tuple(omitted))


def dump_ast(path: Path, flags: Sequence[str], name: str) -> str:
    """As JSON, one after another, the declarations that have `name` in their names."""
    options = ("-Xclang", "-ast-dump=json", "-Xclang", f"-ast-dump-filter={name}")
    return _run(path, flags, "-fsyntax-only", *options).stdout.decode(errors="replace")


def first_error(path: Path, flags: Sequence[str]) -> str | None:
    return complaint(_run(path, flags, "-fsyntax-only"))


@contextmanager
def replaced(path: Path, contents: bytes) -> Iterator[list[str]]:
    """Flags under which clang sees these contents in the file."""
    with tempfile.TemporaryDirectory() as folder:
        other, overlay = Path(folder, "source"), Path(folder, "overlay.json")
        other.write_bytes(contents)
        root = {"type": "file", "name": os.path.abspath(path), "external-contents": str(other)}
        layout = {"version": 0, "use-external-names": False, "roots": [root]}
        overlay.write_bytes(os.fsencode(json.dumps(layout, ensure_ascii=False)))
        yield ["-ivfsoverlay", str(overlay)]


def _run(path: Path, flags: Sequence[str], *action: str) -> subprocess.CompletedProcess[bytes]:
    is_cpp = path.suffix in CPP_SUFFIXES
    language = ["-x", "c++", "-std=gnu++20"] if is_cpp else ["-x", "c", "-fgnu89-inline"]
    name = f"./{path}" if str(path).startswith("-") else str(path)
    known = [flag for flag in faithful(flags) if flag not in _foreign]
    command = [str(llvm.tool("clang")), *language, *known, *_OPTIONS, *action, name]
    try:
        done = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, timeout=_PATIENCE
        )
    except subprocess.TimeoutExpired:
        cause = f"{path}: clang gave no answer in {_PATIENCE} s"
        return subprocess.CompletedProcess(command, 1, b"", os.fsencode(cause))
    rejected = _REJECTION.findall(done.stderr.decode(errors="replace"))
    if harmless := {flag for flag in rejected if flag in known and is_tuning(flag)}:
        _foreign.update(harmless)
        return _run(path, flags, *action)
    return done


def complaint(done: subprocess.CompletedProcess[bytes]) -> str | None:
    """A compiler's first error, if it failed."""
    lines = done.stderr.decode(errors="replace").splitlines()
    errors = [line for line in lines if "error: " in line]
    return next(iter(errors + lines), f"{done.args[0]} failed") if done.returncode else None
