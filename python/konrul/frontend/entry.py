"""Where a function's body begins in its file, and how C spells the paths that start there."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from konrul.errors import Refusal
from konrul.frontend import llvm
from konrul.frontend.ctype import CType, Kind
from konrul.frontend.flags import faithful
from konrul.frontend.listing import Listing


def body_offset(path: Path, name: str, flags: Sequence[str]) -> int:
    """The offset in the file just after the brace that opens the function's body."""
    dump = _clang(path, flags, "-ast-dump=json", f"-ast-dump-filter={name}").stdout
    for declaration in _documents(dump.decode(errors="replace")):
        if (declaration.get("kind"), declaration.get("name")) == ("FunctionDecl", name):
            for part in declaration.get("inner", ()):
                brace = part["range"]["begin"] if part.get("kind") == "CompoundStmt" else {}
                if "offset" in brace and "includedFrom" not in brace:
                    return int(brace["offset"] + brace["tokLen"])
    raise Refusal("its body comes from a macro or a header, so this file cannot be rewritten")


def first_error(path: Path, contents: bytes, flags: Sequence[str]) -> str | None:
    """What clang would say against the file if it had these contents."""
    with tempfile.NamedTemporaryFile(suffix=".c") as replacement:
        replacement.write(contents)
        replacement.flush()
        done = _clang(path, flags, "-remap-file", f"{path.resolve()};{replacement.name}")
    errors = (
        line for line in done.stderr.decode(errors="replace").splitlines() if "error: " in line
    )
    return next(errors, "clang failed").partition("error: ")[2] if done.returncode else None


def _clang(path: Path, flags: Sequence[str], *options: str) -> subprocess.CompletedProcess[bytes]:
    command = [str(llvm.tool("clang")), "-x", "c", "-fgnu89-inline", *faithful(flags)]
    command += ["-fsyntax-only", "-Wno-everything", str(path.resolve())]
    command += [word for option in options for word in ("-Xclang", option)]
    return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)


def _documents(text: str) -> Iterator[Any]:
    decoder, at = json.JSONDecoder(), 0
    while (at := text.find("{", at)) >= 0:
        document, at = decoder.raw_decode(text, at)
        yield document


def steps(listing: Listing, path: str) -> list[tuple[str, CType, bool]]:
    """Each prefix of a path: its C spelling, its type, and whether a pointer could reach it."""
    root, *fields = path.split(".")
    variables = {g.variable.name: (g.variable.type, True) for g in listing.globals if g.variable}
    variables |= {parameter.name: (parameter.type, False) for parameter in listing.parameters}
    if root not in variables:
        raise Refusal(f"the global {root} cannot be named at the start of the function")
    found = [(root, *variables[root])]
    for name in fields:
        spelling, ctype, reachable = found[-1]
        indirect = ctype.kind in (Kind.POINTER, Kind.ARRAY)
        member = _member(ctype.of if indirect else ctype, name)
        if member is None:
            raise Refusal(f"{path} cannot be named at the start of the function")
        reachable |= ctype.kind is Kind.POINTER
        found.append((f"{spelling}{'->' if indirect else '.'}{name}", member, reachable))
    return found


def _member(struct: CType, name: str) -> CType | None:
    for field in struct.fields:
        if (
            found := field.type
            if field.name == name
            else not field.name and _member(field.type, name)
        ):
            return found
    return None
