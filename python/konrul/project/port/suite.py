"""The generated tests of one module."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from konrul.frontend import llvm
from konrul.frontend.clang import CPP_SUFFIXES
from konrul.frontend.flags import faithful
from konrul.frontend.saved import read_saved
from konrul.project.port.checks import Check, Storage
from konrul.project.results import Finding
from konrul.project.units import FOLDER, Unit

_GCC_SPELLINGS = {"-cl-single-precision-constant": "-fsingle-precision-constant"}


def test_file(module: str, functions: Sequence[Finding]) -> str:
    """A function that has no check is a skipped test, so that it is not forgotten."""
    parts = ["from harness import compare"]
    for function in functions:
        assert function.translation
        body = f"compare({json.dumps(module)}, {json.dumps(function.name)})"
        if not function.translation.check:
            parts[0] = "import pytest\nfrom harness import compare"
            body = f"pytest.skip({function.translation.problem!r})"
        parts.append(f"def test_{function.name}():\n    {body}")
    return "\n\n\n".join(parts) + "\n"


def cases(module: Path, target: str, functions: Sequence[Finding], tests: Path) -> str:
    """JSON with a line for each call. Functions that need the same files share a build."""
    groups = defaultdict[tuple[Unit, ...], list[tuple[str, Check]]](list)
    for function in functions:
        if function.translation and (check := function.translation.check):
            groups[function.units].append((function.name, check))
    builds = [json.dumps(_build(units, checks, tests)) for units, checks in groups.items()]
    rows = [
        f'{json.dumps(name)}: {check.interface[:-1]}, "build": {build}, '
        f'"table": "konrul_{table}", "calls": [\n{_lines(check.calls)}]}}'
        for build, checks in enumerate(groups.values())
        for table, (name, check) in enumerate(checks)
    ]
    head = f'"module": {json.dumps(str(module))}, "target": "{target}"'
    return f'{{{head},\n"builds": [\n{_lines(builds)}],\n"functions": {{\n{_lines(rows)}}}}}\n'


def _lines(items: Sequence[str]) -> str:
    return ",\n".join(items)


def _build(units: Sequence[Unit], checks: Sequence[tuple[str, Check]], tests: Path) -> Any:
    """A table of addresses for each function, in a wrapper around its file.

    The glue defines the public variables anew, as the file that has them may not be linked.
    """
    needed = [each for _, check in checks for each in check.addresses]
    public = {each.symbol: each for each in sorted(needed, key=_size) if not each.is_private}
    aliases = {symbol: f"konrul_symbol{number}" for number, symbol in enumerate(public)}
    glue = [
        f"char {aliases[symbol]}[{each.size}] __asm__({json.dumps(symbol)})"
        " __attribute__((aligned(64))) = {0};"
        for symbol, each in public.items()
        if each.size
    ]
    wrapper = [f"#undef {each.name}" for each in dict.fromkeys(needed) if each.is_private]
    wrapper += (f"extern char {a}[] __asm__({json.dumps(s)});" for s, a in aliases.items())
    for table, (_, check) in enumerate(checks):
        names = (each.name if each.is_private else aliases[each.symbol] for each in check.addresses)
        items = ", ".join(f"(void *)&{name}" for name in names)
        wrapper.append(
            f'__attribute__((visibility("default"))) void *konrul_{table}[] = {{{items}}};'
        )
    return {
        "units": [_unit(unit, tests) for unit in units],
        "wrapper": "".join(f"{line}\n" for line in wrapper),
        "glue": "".join(f"{line}\n" for line in glue),
    }


def _size(storage: Storage) -> int:
    return storage.size or 0


def _unit(unit: Unit, tests: Path) -> Any:
    """Its place is relative to the tests, so that both can move together."""
    folder = os.path.realpath(unit.folder or os.curdir)
    flags = [_GCC_SPELLINGS.get(f, f) for f in faithful(unit.flags) if not f.startswith(FOLDER)]
    saved = read_saved(unit.path, unit.path.read_bytes()) if unit.path.is_file() else None
    return {
        "compiler": str(llvm.tool("clang")) if saved else None,  # which preprocessed it
        "folder": os.path.relpath(folder, os.path.realpath(tests)),
        "file": os.path.relpath(Path(os.path.realpath(unit.path.parent), unit.path.name), folder),
        "flags": [*saved.flags, *flags] if saved else flags,
        "cpp": unit.path.suffix in CPP_SUFFIXES,
    }
