"""Compiling each file of a project, unless the cache has it."""

from __future__ import annotations

import hashlib
import json
import os
import pickle
import tempfile
import time
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache, partial
from pathlib import Path

from konrul.cache import Entry, entry_for, stamp
from konrul.containment import Failure, run_contained
from konrul.errors import InputError, Position
from konrul.frontend import llvm
from konrul.frontend.clang import first_error
from konrul.frontend.source import Kernel, read_kernels
from konrul.project import inputs
from konrul.project.results import Unread
from konrul.project.units import Unit
from konrul.project.workers import Progress, Workers, prepare
from konrul.results import TIMEOUT


class Linkage(StrEnum):
    PRIVATE = "private"  # static or inline: each file that uses it has its own
    EXPORTED = "exported"
    REPLACEABLE = "replaceable"  # weak, common, or an alias


@dataclass(frozen=True)
class Symbol:
    name: str
    linkage: Linkage
    is_function: bool
    calls: tuple[str, ...]
    last_line: int


@dataclass(frozen=True)
class Function:
    symbol: str
    name: str
    position: Position
    has_loop: bool
    in_main_file: bool


@dataclass(frozen=True, eq=False)
class Source:
    """A compiled file. Only workers unpack its kernels."""

    unit: Unit
    symbols: Mapping[str, Symbol]
    functions: Mapping[str, Function]
    packed: bytes = field(repr=False)
    digest: bytes


def read_sources(
    units: Sequence[Unit], workers: Workers, progress: Progress
) -> tuple[list[Source], list[Unread]]:
    setting = stamp(llvm.tool("clang")), [os.environ.get(name) for name in inputs.ENVIRONMENT]
    entries, disk = [entry_for(unit, setting) for unit in units], inputs.Disk()
    outcomes: list[Source | Unread | None] = [_recall(entry, disk) for entry in entries]
    stale = [number for number, outcome in enumerate(outcomes) if not outcome]
    results = workers.run(partial(_read, units[number], os.getcwd()) for number in stale)
    for done, (at, result) in enumerate(results, 1):
        number = stale[at]
        if isinstance(result, Failure):
            outcomes[number] = Unread(str(units[number].path), result.reason)
        else:
            outcomes[number] = result[0]
            if result[1] and (entry := entries[number]):
                entry.write(pickle.dumps(result))
        progress(done, len(stale))
    unread = dict.fromkeys(each for each in outcomes if isinstance(each, Unread))
    return [each for each in outcomes if isinstance(each, Source)], list(unread)


def _recall(entry: Entry | None, disk: inputs.Disk) -> Source | None:
    if not (known := entry and entry.read()):
        return None
    source, used = pickle.loads(known)
    return source if disk.still_has(used) else None


def _read(unit: Unit, base: str) -> tuple[Source, inputs.Inputs | None] | Failure:
    prepare()
    _try_switches(tuple(f for f in unit.flags if f.startswith(("-f", "-m"))))
    with tempfile.TemporaryDirectory() as folder:
        listing, start = Path(folder, "inputs"), time.time_ns()
        try:
            ((_, source),) = run_contained([partial(_compile, unit, base, listing)], TIMEOUT, 1)
        except InputError as error:
            return Failure(str(error))
        if isinstance(source, Failure):
            return source
        return source, inputs.record(unit, base, listing, start)


@lru_cache(maxsize=256)
def _try_switches(flags: tuple[str, ...]) -> None:
    """The front end remembers which are gcc's alone. In a fork, it would learn that every time."""
    if flags:
        first_error(Path(os.devnull), flags)


def _compile(unit: Unit, base: str, listing: Path) -> Source:
    os.chdir(base)  # a cluster's worker starts elsewhere
    kernels = read_kernels(unit.path, (), [*inputs.listing_flags(listing), *unit.flags])
    symbols = symbols_of(kernels[0]) if kernels else []
    packed = pack(kernels)
    return Source(
        unit,
        {symbol.name: symbol for symbol in symbols},
        {
            k.symbol: Function(k.symbol, k.name, k.position, k.has_loop, k.in_main_file)
            for k in kernels
        },
        packed,
        hashlib.sha256(packed).digest(),
    )


def symbols_of(kernel: Kernel) -> list[Symbol]:
    """All that the kernel's file defines."""
    return [
        Symbol(**row | {"linkage": Linkage(row["linkage"]), "calls": tuple(row["calls"])})
        for row in json.loads(kernel.module.symbols())
    ]


def pack(kernels: Sequence[Kernel]) -> bytes:
    return zlib.compress(pickle.dumps({kernel.symbol: kernel for kernel in kernels}), 1)


def unpack(packed: bytes) -> dict[str, Kernel]:
    kernels: dict[str, Kernel] = pickle.loads(zlib.decompress(packed))
    return kernels
